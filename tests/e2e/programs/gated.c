/* Serves gated.nm. Most of its code lies behind a setting, a flag, or a value that is hard to hit.
 * Its arguments are the settings that are on. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define STEP(n)                                                                                    \
    if (line[(n) % 7] & 1)                                                                         \
        note(n);
#define FIVE_STEPS(n) STEP(n) STEP((n) + 1) STEP((n) + 2) STEP((n) + 3) STEP((n) + 4)

static char **settings;
int tracing_level;
unsigned pin;

APART static void note(int number)
{
    (void)number;
}

APART const char *look_up(const char *name)
{
    for (char **setting = settings; *setting != NULL; setting++)
        if (strlen(*setting) == strlen(name))
            return *setting;
    return NULL;
}

APART static void archive(const char *line){
    FIVE_STEPS(0) FIVE_STEPS(5) FIVE_STEPS(10) FIVE_STEPS(15) /* the <b>archive</b> */
}

APART static void trace(const char *line){ FIVE_STEPS(20) FIVE_STEPS(25) }

APART static void unlock(const char *line){ FIVE_STEPS(30) }

APART static void give_up(const char *line){ FIVE_STEPS(35) FIVE_STEPS(40) FIVE_STEPS(45)
                                                 FIVE_STEPS(50) FIVE_STEPS(55) }

APART static void serve(const char *line)
{
    char *volatile copy = malloc(16);
    if (copy == NULL)
        give_up(line);
    free(copy);
    if (look_up("KeepArchive") != NULL)
        archive(line);
    note(0);
    if (look_up("KeepArchive") != NULL)
        archive(line + 1);
    if (tracing_level > 3)
        trace(line);
    if (strlen(line) == pin)
        unlock(line);
    if (line[0] == 2 && line[1] == 0)
        abort();
}

int main(int count, char **arguments)
{
    settings = arguments + 1;
    tracing_level = count;
    pin = 48151623 + count - 1;
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        for (char line[128] = ""; read(client, line, sizeof line - 1) > 0;) {
            serve(line);
            send(client, "200 ok\r\n", 8, MSG_NOSIGNAL);
        }
        close(client);
    }
}
