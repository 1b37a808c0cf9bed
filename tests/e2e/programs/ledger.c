/* A line server with one planted fault for each command, which an argument with '%' sets off.
 * Tests edit this text and build it again. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile nowhere;
static volatile int entries;

static __attribute__((noinline)) void insist(int holds)
{
    if (!holds)
        abort();
}

static __attribute__((noinline)) void store(char *to, const char *from)
{
    *to = *from;
}

static inline __attribute__((always_inline)) void enter(const char *text)
{
    store(nowhere, text);
    entries++;
}

static __attribute__((noinline)) void credit(const char *text)
{
    enter(text);
}

static __attribute__((noinline)) void debit(const char *text)
{
    enter(text + 1);
}

static __attribute__((noinline)) void audit(const char *line)
{
    if (line[0] == 'O') {
        *nowhere = 1;
    }
    entries++;
    if (line[0] == 'S') {
        *nowhere = 1;
    }
}

static __attribute__((noinline)) void nest(const char *text)
{
    if (*text == '%')
        *nowhere = 2;
    else
        nest(text + 1);
    entries++;
}

static void pong(const char *text);

static __attribute__((noinline)) void ping(const char *text)
{
    store((char[1]){ 0 }, text);
    if (entries >= 0)
        pong(text);
    entries++;
}

static __attribute__((noinline)) void pong(const char *text)
{
    ping(text);
    entries++;
}

static int is(const char *line, const char *command)
{
    return strncmp(line, command, strlen(command)) == 0;
}

static __attribute__((noinline)) void obey(const char *line)
{
    int is_sound = strchr(line, '%') == NULL;
    if (is(line, "ADD "))
        insist(is_sound);
    if (is(line, "DROP "))
        insist(is_sound);
    if (is_sound)
        return;
    if (is(line, "CREDIT "))
        credit(line);
    if (is(line, "DEBIT "))
        debit(line);
    if (is(line, "OPEN ") || is(line, "SHUT "))
        audit(line);
    if (is(line, "NEST "))
        nest(line);
    if (is(line, "LOOP "))
        ping(line);
    entries++;
}

static void serve(int peer)
{
    FILE *in = fdopen(peer, "r");
    const char *given = getenv("PASSWORD"), *password = given != NULL ? given : "sesame";
    char line[512];
    int is_in = 0;
    dprintf(peer, "220 ledger\r\n");
    while (fgets(line, sizeof line, in) != NULL) {
        if (is(line, "LOGIN "))
            is_in = is(line + strlen("LOGIN "), password);
        else if (is_in)
            obey(line);
        dprintf(peer, is_in ? "200 done\r\n" : "530 log in\r\n");
    }
    fclose(in);
}

int main(void)
{
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGPIPE, SIG_IGN);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8))
        return 1;
    for (;;)
        serve(accept(listener, NULL, NULL));
}
