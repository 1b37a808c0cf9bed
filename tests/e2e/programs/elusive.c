/* A server whose faults a fuzzer could see and then lose. Its argument picks one. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static const char *mode;
static unsigned salt;
static volatile int marks;

static int is_under_the_fuzzer(void)
{
    char line[512];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps != NULL && fgets(line, sizeof line, maps) != NULL)
        found |= strstr(line, "memfd:") != NULL;
    if (maps != NULL)
        fclose(maps);
    return found;
}

static void store(const char *value, int is_open, int is_watched)
{
    unsigned hash = salt;
    for (const char *at = value; *at != '\0'; at++)
        hash = hash * 33 + (unsigned char)*at;
    int is_long = strlen(value) > 40;
    if (strcmp(mode, "salted") == 0 && is_long && hash % 13 == 0)
        abort();
    if (strcmp(mode, "watched") == 0 && is_long && is_watched)
        abort();
    if (strcmp(mode, "unopened") == 0 && !is_open)
        abort();
    if (is_long)
        marks++;
}

/* Commands are known by their hashes, so the name of one shows only where a value may not be it. */
static void look_up(const char *line)
{
    unsigned hash = 0;
    for (const char *at = line; *at > ' '; at++)
        hash = hash * 33 + (unsigned char)*at;
    if (strncmp(line, "STORE ", 6) == 0 && strncmp(line + 6, "PURGEALL", 8) == 0)
        marks++;
    if (hash == 0x281b767cU)
        abort();
}

int main(int count, char **words)
{
    mode = words[count - 1];
    int is_watched = is_under_the_fuzzer(), listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = { AF_INET, htons(7272), { htonl(INADDR_LOOPBACK) } };
    if (getrandom(&salt, sizeof salt, 0) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        static char line[1 << 17];
        int fd = accept(listener, NULL, NULL), is_open = 0;
        FILE *in = fdopen(fd, "r");
        send(fd, "220 hello\r\n", 11, MSG_NOSIGNAL);
        while (fgets(line, sizeof line, in) != NULL) {
            if (strncmp(line, "STORE ", 6) == 0)
                store(line + 6, is_open, is_watched);
            if (strcmp(mode, "hashed") == 0)
                look_up(line);
            is_open = 1;
            send(fd, "200 ok\r\n", 8, MSG_NOSIGNAL);
        }
        fclose(in);
    }
}
