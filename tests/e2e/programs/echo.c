/* Serves echo.nm. With -DSTALE, DROP uses a block after freeing it. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void drop(void)
{
    char *volatile note = malloc(24);
    free(note);
#ifdef STALE
    note[3] = 'x';
#endif
}

int main(void)
{
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        char line[128];
        for (ssize_t size; (size = read(client, line, sizeof line)) > 0;) {
            if (size >= 4 && memcmp(line, "DROP", 4) == 0)
                drop();
            send(client, "200 ok\r\n", 8, MSG_NOSIGNAL);
        }
        close(client);
    }
}
