/* A small part of a POP3 server, with PLANTED FAULTS. docs/guides/text-protocol.md describes its
 * protocol step by step. The login is alice, with the password "secret". */
#include "service.h"

#include <stdlib.h>
#include <string.h>

enum { MAILS = 2 };

struct session {
    enum { CONNECTED, NAMED, LOGGED_IN } state;
    bool is_alice;
};

static volatile bool first_deleted, second_deleted;

/* PLANTED: mails are numbered from 1, and only the upper bound is checked. */
static void planted_message_zero(unsigned long number)
{
    static volatile bool *const marks[MAILS + 1] = { NULL, &first_deleted, &second_deleted };
    if (number <= MAILS)
        *marks[number] = true;
}

/* PLANTED: takes a name for a login. */
static bool planted_name_is_enough(const struct session *session)
{
    return session->state == NAMED;
}

/* Each command gives its reply. */

static const char *on_user(struct session *session, const char *name)
{
    if (session->state == LOGGED_IN)
        return "-ERR Already logged in";
    session->state = NAMED;
    session->is_alice = strcmp(name, "alice") == 0;
    return "+OK Send the password";
}

static const char *on_pass(struct session *session, const char *password)
{
    if (session->state != NAMED)
        return "-ERR Send USER first";
    session->state = session->is_alice && strcmp(password, "secret") == 0 ? LOGGED_IN : CONNECTED;
    return session->state == LOGGED_IN ? "+OK Logged in" : "-ERR Login incorrect";
}

static const char *on_dele(const struct session *session, const char *argument)
{
    if (session->state != LOGGED_IN && !(PLANTED && planted_name_is_enough(session)))
        return "-ERR Log in first";
    char *end;
    unsigned long number = strtoul(argument, &end, 10);
    if (end == argument || *end != '\0')
        return "-ERR Bad number";
    if (PLANTED)
        planted_message_zero(number);
    return number >= 1 && number <= MAILS ? "+OK Deleted" : "-ERR No such message";
}

static const char *obey(struct client *client, char *verb)
{
    const char *argument = cut_word(verb);
    if (strcasecmp(verb, "USER") == 0)
        return on_user(client->session, argument);
    if (strcasecmp(verb, "PASS") == 0)
        return on_pass(client->session, argument);
    if (strcasecmp(verb, "DELE") == 0)
        return on_dele(client->session, argument);
    client->done = strcasecmp(verb, "QUIT") == 0;
    return client->done ? "+OK Goodbye" : "-ERR Unknown command";
}

static size_t handle_line(struct client *client, char *line, size_t size)
{
    size_t used = cut_line(line, size);
    if (used > 0)
        send_line(client, obey(client, line));
    return used;
}

static void greet(struct client *client)
{
    send_line(client, "+OK Example POP3 server");
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol pop3 = { 1110, sizeof(struct session), greet, NULL, handle_line };
    return serve(&pop3, argv);
}
