/* A small SMTP server with PLANTED FAULTS, of the kinds that the SFSNP paper found in a real one.
 * It delivers nothing. */
#include "service.h"

#include <string.h>

enum { DOMAIN_SIZE = 255, PATH_SIZE = 256, MAX_GAP = 32 };

struct session {
    enum { CONNECTED, GREETED, HAS_SENDER, HAS_RECIPIENT, IN_DATA } state;
};

static volatile char *domain_buffer, *path_buffer, *gap_buffer;

/* PLANTED: trusts the RFC's limit on a domain. */
static void planted_long_domain(const char *domain)
{
    for (size_t i = 0; domain[i] != '\0'; i++)
        domain_buffer[i] = domain[i];
}

/* PLANTED: trusts the RFC's limit on a path. */
static void planted_long_address(const char *path)
{
    for (size_t i = 0; path[i] != '\0' && path[i] != '>'; i++)
        path_buffer[i] = path[i];
}

/* PLANTED: keeps each gap between words, in a buffer that any sane gap fits. */
static void planted_run_of_spaces(const char *argument)
{
    for (size_t gap = 0; *argument != '\0'; argument++) {
        if (*argument == ' ')
            gap_buffer[gap++] = ' ';
        else
            gap = 0;
    }
}

/* Each command gives its reply. */

static const char *on_hello(struct session *session, const char *domain)
{
    if (PLANTED)
        planted_long_domain(domain);
    if (*domain == '\0' || strlen(domain) > DOMAIN_SIZE || strchr(domain, ' ') != NULL)
        return "501 Bad domain";
    session->state = GREETED;
    return "250 example.test";
}

/* What follows the keyword and its "<", or NULL. */
static const char *find_path(const char *argument, const char *keyword)
{
    size_t size = strlen(keyword);
    return strncasecmp(argument, keyword, size) == 0 ? argument + size : NULL;
}

static bool is_mailbox(const char *path)
{
    size_t size = strcspn(path, "<> ");
    const char *at = memrchr(path, '@', size);
    return path[size] == '>' && size < PATH_SIZE && at != NULL && at > path && at[1] != '>';
}

static const char *on_mail(struct session *session, const char *argument)
{
    if (session->state != GREETED)
        return "503 Bad sequence of commands";
    const char *path = find_path(argument, "FROM:<");
    if (PLANTED && path != NULL)
        planted_long_address(path);
    if (path == NULL || (*path != '>' && !is_mailbox(path)))
        return "501 Bad sender";
    session->state = HAS_SENDER;
    return "250 Sender accepted";
}

static const char *on_rcpt(struct session *session, const char *argument)
{
    if (session->state < HAS_SENDER)
        return "503 Send MAIL first";
    const char *path = find_path(argument, "TO:<");
    if (path == NULL || (!is_mailbox(path) && find_path(path, "Postmaster>") == NULL))
        return "501 Bad recipient";
    session->state = HAS_RECIPIENT;
    return "250 Recipient accepted";
}

static const char *on_data(struct session *session, const char *argument)
{
    if (session->state != HAS_RECIPIENT)
        return "503 Send RCPT first";
    if (*argument != '\0')
        return "501 DATA takes no argument";
    session->state = IN_DATA;
    return "354 End with a line that holds only a dot";
}

static const char *on_rset(struct session *session, const char *argument)
{
    if (*argument != '\0')
        return "501 RSET takes no argument";
    if (session->state > GREETED)
        session->state = GREETED;
    return "250 Reset";
}

static const struct command {
    const char *verb;
    const char *(*run)(struct session *session, const char *argument);
    const char *reply; /* where there is nothing to run */
    bool closes;
} commands[] = {
    { "HELO", on_hello },
    { "EHLO", on_hello },
    { "MAIL", on_mail },
    { "SEND", on_mail },
    { "SOML", on_mail },
    { "SAML", on_mail },
    { "RCPT", on_rcpt },
    { "DATA", on_data },
    { "RSET", on_rset },
    { "VRFY", .reply = "252 Cannot verify" },
    { "EXPN", .reply = "252 Cannot expand" },
    { "HELP", .reply = "214 See RFC 5321" },
    { "NOOP", .reply = "250 Nothing done" },
    { "QUIT", .reply = "221 Goodbye", .closes = true },
};

static const char *obey(struct client *client, char *line)
{
    const char *argument = cut_word(line);
    for (const struct command *command = commands; command < commands + COUNT(commands);
         command++) {
        if (strcasecmp(command->verb, line) != 0)
            continue;
        if (PLANTED)
            planted_run_of_spaces(argument);
        client->done = command->closes;
        return command->run != NULL ? command->run(client->session, argument) : command->reply;
    }
    return "500 Unknown command";
}

static size_t handle_line(struct client *client, char *line, size_t size)
{
    struct session *session = client->session;
    size_t used = cut_line(line, size);
    if (used > 0 && session->state != IN_DATA) {
        send_line(client, obey(client, line));
    } else if (used == sizeof ".\r\n" - 1 && strcmp(line, ".") == 0) {
        session->state = GREETED;
        send_line(client, "250 Accepted, and thrown away");
    }
    return used;
}

static void greet(struct client *client)
{
    send_line(client, "220 example.test Example SMTP server");
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol smtp = { 2525, sizeof(struct session), greet, NULL, handle_line };
    domain_buffer = fenced_buffer(DOMAIN_SIZE);
    path_buffer = fenced_buffer(PATH_SIZE);
    gap_buffer = fenced_buffer(MAX_GAP);
    return serve(&smtp, argv);
}
