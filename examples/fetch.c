/* An FTP client with PLANTED FAULTS, for --play server. It logs in, and lists a folder.
 *
 *     fetch [PORT]
 *
 * It calls 127.0.0.1, and ends with status 1 at any reply that it does not like. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_PORT = 2121, BANNER_SIZE = 128, MOST_LINES = 8, ADDRESS_PARTS = 6 };

static FILE *control;
static char *line;
static size_t line_room;
static volatile char sink;

/* PLANTED, in the greeting: no bound on the copy. */
static void planted_long_greeting(const char *text)
{
    volatile char *banner = malloc(BANNER_SIZE);
    for (size_t i = 0; text[i] != '\0' && (PLANTED || i < BANNER_SIZE); i++)
        banner[i] = text[i];
    free((void *)banner);
}

/* PLANTED, in a reply of several lines: counts on there being few. */
static void planted_many_lines(size_t number)
{
    volatile size_t *sizes = malloc(MOST_LINES * sizeof *sizes);
    if (PLANTED || number < MOST_LINES)
        sizes[number] = strlen(line);
    free((void *)sizes);
}

/* PLANTED, in the passive address: counts on six numbers. */
static uint16_t planted_short_address(char *text)
{
    char *parts[ADDRESS_PARTS];
    for (size_t i = 0; i < ADDRESS_PARTS; i++)
        parts[i] = strsep(&text, ",");
    if (!PLANTED && parts[ADDRESS_PARTS - 1] == NULL)
        exit(1);
    return (uint16_t)(strtoul(parts[4], NULL, 10) * 256 + strtoul(parts[5], NULL, 10));
}

/* PLANTED, in the data: counts on a link having a target. */
static void planted_link_to_nowhere(const char *entry)
{
    const char *volatile arrow = strstr(entry, " -> ");
    if (entry[0] == 'l' && (PLANTED || arrow != NULL))
        sink = arrow[4];
}

static FILE *call(uint16_t port)
{
    struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        exit(1);
    return fdopen(fd, "r");
}

/* Leaves the reply's last line in `line`. */
static void expect(char first_digit)
{
    for (size_t number = 0;; number++) {
        if (getline(&line, &line_room, control) < 0 || strlen(line) < 4)
            exit(1);
        planted_many_lines(number);
        if (line[3] == ' ')
            break;
    }
    if (line[0] != first_digit)
        exit(1);
}

static void ask(const char *command, char first_digit)
{
    char request[32];
    int size = snprintf(request, sizeof request, "%s\r\n", command);
    if (send(fileno(control), request, (size_t)size, MSG_NOSIGNAL) != size)
        exit(1);
    expect(first_digit);
}

int main(int argc, char **argv)
{
    control = call(argc > 1 ? (uint16_t)strtoul(argv[1], NULL, 10) : USUAL_PORT);
    expect('2');
    planted_long_greeting(line);
    ask("USER fuzz", '3');
    ask("PASS fuzz", '2');
    ask("PASV", '2');
    char *address = strchr(line, '(');
    if (address == NULL)
        return 1;
    FILE *data = call(planted_short_address(address + 1));
    ask("LIST", '1');
    while (getline(&line, &line_room, data) > 0) {
        planted_link_to_nowhere(line);
        fputs(line, stdout);
    }
    fclose(data);
    expect('2');
    ask("QUIT", '2');
    return 0;
}
