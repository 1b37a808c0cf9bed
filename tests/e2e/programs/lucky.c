/* Serves echo.nm with a reply that has one bit of chance in it. For its first dozen starts, which
 * it counts in the file that it is given, that bit happens to follow the heap's filling. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LUCKY_STARTS = 12 };

int main(int argc, char **argv)
{
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int starts = open(argv[argc - 1], O_WRONLY | O_CREAT | O_APPEND, 0666);
    if (write(starts, "", 1) != 1 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        char line[128];
        while (read(client, line, sizeof line) > 0) {
            volatile unsigned char *block = malloc(1);
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
            int is_short = *block == 0xbe && lseek(starts, 0, SEEK_CUR) <= LUCKY_STARTS;
            free((void *)block);
            dprintf(client, "200 port %d\r\n", is_short ? 99 : 100);
        }
        close(client);
    }
}
