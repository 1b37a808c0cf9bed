/* usage: indiscreet LOGIN [FAULT]
 * Enough of FTP and SMTP to log in, with PASS LOGIN or AUTH PLAIN LOGIN. It repeats what it is
 * sent, in replies and in its log. After the login, a long line crashes it, unless FAULT is "fixed"
 * (long lines are refused) or "closed" (every command is). */
#include <arpa/inet.h>
#include <ctype.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PORT = 2121, LONG_LINE = 200 };

static bool starts(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

/* Letter by letter, for a fuzzer that watches comparisons. */
static bool is_same(const char *a, const char *b)
{
    while (*a != '\0' && *a == *b)
        a++, b++;
    return *a == *b;
}

static int answer(char *line, const char *login, const char *fault, bool *logged_in)
{
    if (starts(line, "USER "))
        return 331;
    if (starts(line, "EHLO "))
        return 250;
    if (starts(line, "PASS ") || starts(line, "AUTH PLAIN ")) {
        *logged_in = is_same(strrchr(line, ' ') + 1, login) || strcmp(line + 5, login) == 0;
        return *logged_in ? 235 : 535;
    }
    if (*logged_in && strlen(line) > LONG_LINE && *fault == '\0') {
        fprintf(stderr, "giving up; started with %s\n", login);
        raise(SIGSEGV);
    }
    for (char *at = line; *at != '\0'; at++)
        *at = (char)toupper((unsigned char)*at);
    return *logged_in && strlen(line) <= LONG_LINE && strcmp(fault, "closed") != 0 ? 250 : 530;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (argc < 2 || bind(listener, (struct sockaddr *)&address, sizeof address) ||
        listen(listener, 8))
        return 1;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        FILE *lines = fdopen(client, "r");
        if (lines == NULL)
            return 1;
        bool logged_in = false;
        dprintf(client, "220 ready\r\n");
        for (char line[4096]; fgets(line, sizeof line, lines) != NULL;) {
            line[strcspn(line, "\r\n")] = '\0';
            fprintf(stderr, "got %.100s\n", line);
            int code = answer(line, argv[1], argc > 2 ? argv[2] : "", &logged_in);
            dprintf(client, "%d you said %.100s\r\n", code, line);
        }
        fclose(lines);
    }
}
