/* A small FTP server with PLANTED FAULTS, for trying nearmiss. The login is fuzz/fuzz.
 * It only pretends to have files, and never dials an address that it is given. */
#include "service.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 128, FOLDER_SIZE = 32 };

struct session {
    enum { ANONYMOUS, WRONG_USER, RIGHT_USER, LOGGED_IN } login;
    const char *previous; /* the last verb, if it was accepted */
    int data_listener;    /* or -1 */
    bool only_epsv;
};

static volatile char *name_buffer;
static const char *volatile nothing;
static volatile char sink;

/* PLANTED: no bound on the copy. */
static void planted_long_user(const char *name)
{
    for (size_t i = 0; name[i] != '\0'; i++)
        name_buffer[i] = name[i];
}

/* PLANTED: takes the path for a format, whose argument is missing. */
static void planted_format_in_path(const char *path)
{
    if (strstr(path, "%s") != NULL || strstr(path, "%n") != NULL)
        sink = *nothing;
}

/* PLANTED: trusts that RNFR came first. */
static void planted_rename_without_source(const char *source)
{
    sink = *(source != NULL ? source : nothing);
}

/* PLANTED: above 2^31, rounding up to a power of two wraps to zero and never ends. */
static void planted_endless_rounding(uint32_t size)
{
    for (volatile uint32_t room = 1; room < size;)
        room *= 2;
}

/* PLANTED: asserts what the client controls. */
static void planted_port_assertion(unsigned long number)
{
    if (number > UINT8_MAX)
        abort();
}

/* PLANTED: one byte too many, which malloc's rounding hides from all but ASan. */
static void planted_heap_off_by_one(const char *name)
{
    volatile char *copy = malloc(FOLDER_SIZE);
    if (copy != NULL)
        copy[strnlen(name, FOLDER_SIZE)] = '\0';
    free((void *)copy);
}

/* PLANTED: forgets that DELE needs a login. */
static bool planted_delete_before_login(const char *verb)
{
    return strcmp(verb, "DELE") == 0;
}

/* PLANTED: a debugging verb that no document or reply mentions. */
static void planted_hidden_site_verb(const char *verb)
{
    if (strcasecmp(verb, "DUMPSTATE") == 0)
        sink = *nothing;
}

/* Each command gives its last reply. */

static const char *on_user(struct client *client, char *name)
{
    struct session *session = client->session;
    if (PLANTED)
        planted_long_user(name);
    session->login = strcmp(name, "fuzz") == 0 ? RIGHT_USER : WRONG_USER;
    return "331 Password required";
}

static bool follows(const struct session *session, const char *verb)
{
    return session->previous != NULL && strcmp(session->previous, verb) == 0;
}

static const char *on_pass(struct client *client, char *password)
{
    struct session *session = client->session;
    if (!follows(session, "USER"))
        return "503 Send USER first";
    bool right = session->login == RIGHT_USER && strcmp(password, "fuzz") == 0;
    session->login = right ? LOGGED_IN : ANONYMOUS;
    return right ? "230 Logged in" : "530 Login incorrect";
}

static const char *on_rein(struct client *client, char *argument)
{
    (void)argument;
    ((struct session *)client->session)->login = ANONYMOUS;
    return "220 Ready for a new user";
}

static const char *on_quit(struct client *client, char *argument)
{
    (void)argument;
    client->done = true;
    return "221 Goodbye";
}

static const char *on_cwd(struct client *client, char *path)
{
    (void)client;
    if (PLANTED)
        planted_format_in_path(path);
    return "250 Folder changed";
}

static const char *on_mkd(struct client *client, char *name)
{
    (void)client;
    if (PLANTED)
        planted_heap_off_by_one(name);
    return "257 \"/new\" created";
}

static const char *on_rnto(struct client *client, char *name)
{
    const char *source = follows(client->session, "RNFR") ? name : NULL;
    if (PLANTED)
        planted_rename_without_source(source);
    return source != NULL ? "250 Renamed" : "503 Send RNFR first";
}

static const char *on_allo(struct client *client, char *argument)
{
    (void)client;
    char *end;
    unsigned long size = strtoul(argument, &end, 10);
    if (end == argument || size > UINT32_MAX)
        return "501 Bad size";
    if (PLANTED)
        planted_endless_rounding((uint32_t)size);
    return "200 Room reserved";
}

static const char *on_port(struct client *client, char *argument)
{
    if (((struct session *)client->session)->only_epsv)
        return "503 Only EPSV is allowed now";
    for (int i = 0; i < 6; i++) {
        char *end;
        unsigned long number = strtoul(argument, &end, 10);
        if (end == argument || *end != (i < 5 ? ',' : '\0'))
            return "501 Bad address";
        if (PLANTED)
            planted_port_assertion(number);
        if (number > UINT8_MAX)
            return "501 Bad address";
        argument = end + 1;
    }
    return "200 Address noted";
}

static const char *on_site(struct client *client, char *verb)
{
    (void)client;
    cut_word(verb);
    if (PLANTED)
        planted_hidden_site_verb(verb);
    return strcasecmp(verb, "HELP") == 0 ? "214 SITE HELP" : "500 Unknown SITE command";
}

static void close_data(struct client *client)
{
    struct session *session = client->session;
    if (session->data_listener >= 0)
        close(session->data_listener);
    session->data_listener = -1;
}

static const char *listen_for_data(struct client *client, bool extended)
{
    static _Thread_local char reply[64];
    struct session *session = client->session;
    struct sockaddr_in address = { 0 };
    close_data(client);
    session->data_listener = listen_on(0, SOCK_NONBLOCK);
    if (getsockname(session->data_listener, (struct sockaddr *)&address,
                    &(socklen_t){ sizeof address }) != 0)
        return "425 No port is free";
    int port = ntohs(address.sin_port);
    if (extended)
        snprintf(reply, sizeof reply, "229 Extended passive mode (|||%d|)", port);
    else
        snprintf(reply, sizeof reply, "227 Passive mode (127,0,0,1,%d,%d)", port >> 8, port & 255);
    return reply;
}

static const char *on_pasv(struct client *client, char *argument)
{
    (void)argument;
    if (((struct session *)client->session)->only_epsv)
        return "503 Only EPSV is allowed now";
    return listen_for_data(client, false);
}

static const char *on_epsv(struct client *client, char *argument)
{
    if (argument == NULL || strcasecmp(argument + strspn(argument, " "), "ALL") != 0)
        return listen_for_data(client, true);
    ((struct session *)client->session)->only_epsv = true;
    return "200 Only EPSV from now on";
}

/* Sends the content, or receives a file where there is none. */
static const char *transfer(struct client *client, const char *content)
{
    int fd = accept(((struct session *)client->session)->data_listener, NULL, NULL);
    close_data(client);
    if (fd < 0)
        return "425 Connect to the passive port first";
    send_line(client, "150 Transferring");
    if (content != NULL)
        send(fd, content, strlen(content), MSG_NOSIGNAL);
    for (char ignored[4096]; content == NULL && read(fd, ignored, sizeof ignored) > 0;)
        continue;
    close(fd);
    return "226 Transfer complete";
}

static const char *on_download(struct client *client, char *path)
{
    (void)path;
    return transfer(client, "hello\r\n");
}

static const char *on_upload(struct client *client, char *path)
{
    (void)path;
    return transfer(client, NULL);
}

enum { NEEDS_LOGIN = 1, NEEDS_ARGUMENT = 2, NEEDS_BOTH = 3 };

static const struct command {
    const char *verb;
    unsigned needs;
    const char *(*run)(struct client *client, char *argument);
    const char *reply; /* where there is nothing to run */
} commands[] = {
    { "USER", NEEDS_ARGUMENT, on_user },
    { "PASS", 0, on_pass },
    { "REIN", 0, on_rein },
    { "QUIT", 0, on_quit },
    { "NOOP", .reply = "200 Nothing done" },
    { "SYST", .reply = "215 UNIX Type: L8" },
    { "HELP", .reply = "214 See RFC 959" },
    { "FEAT", .reply = "211-Features\r\n EPSV\r\n SIZE\r\n211 End" },
    { "PWD", NEEDS_LOGIN, .reply = "257 \"/\"" },
    { "CDUP", NEEDS_LOGIN, .reply = "200 Folder changed" },
    { "ABOR", NEEDS_LOGIN, .reply = "226 Nothing to abort" },
    { "STAT", NEEDS_LOGIN, .reply = "211 All is well" },
    { "TYPE", NEEDS_BOTH, .reply = "200 Type set" },
    { "MODE", NEEDS_BOTH, .reply = "200 Mode set" },
    { "STRU", NEEDS_BOTH, .reply = "200 Structure set" },
    { "REST", NEEDS_BOTH, .reply = "350 Send the transfer command" },
    { "SIZE", NEEDS_BOTH, .reply = "213 7" },
    { "DELE", NEEDS_BOTH, .reply = "250 Deleted" },
    { "RMD", NEEDS_BOTH, .reply = "250 Removed" },
    { "RNFR", NEEDS_BOTH, .reply = "350 Send RNTO" },
    { "RNTO", NEEDS_BOTH, on_rnto },
    { "CWD", NEEDS_BOTH, on_cwd },
    { "MKD", NEEDS_BOTH, on_mkd },
    { "ALLO", NEEDS_BOTH, on_allo },
    { "PORT", NEEDS_BOTH, on_port },
    { "SITE", NEEDS_BOTH, on_site },
    { "PASV", NEEDS_LOGIN, on_pasv },
    { "EPSV", NEEDS_LOGIN, on_epsv },
    { "LIST", NEEDS_LOGIN, on_download },
    { "NLST", NEEDS_LOGIN, on_download },
    { "RETR", NEEDS_BOTH, on_download },
    { "STOR", NEEDS_BOTH, on_upload },
    { "APPE", NEEDS_BOTH, on_upload },
};

static const struct command *find_command(const char *verb)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcasecmp(commands[i].verb, verb) == 0)
            return &commands[i];
    return NULL;
}

static const char *obey(struct client *client, const struct command *command, char *argument)
{
    const struct session *session = client->session;
    if (command == NULL)
        return "500 Unknown command";
    if ((command->needs & NEEDS_LOGIN) && session->login != LOGGED_IN &&
        !(PLANTED && planted_delete_before_login(command->verb)))
        return "530 Log in first";
    if ((command->needs & NEEDS_ARGUMENT) && *argument == '\0')
        return "501 An argument is missing";
    return command->run != NULL ? command->run(client, argument) : command->reply;
}

static size_t handle_line(struct client *client, char *line, size_t size)
{
    size_t used = cut_line(line, size);
    if (used == 0)
        return 0;
    char *argument = cut_word(line);
    const struct command *command = find_command(line);
    const char *reply = obey(client, command, argument);
    struct session *session = client->session;
    session->previous = command != NULL && reply[0] < '4' ? command->verb : NULL;
    send_line(client, reply);
    return used;
}

static void greet(struct client *client)
{
    ((struct session *)client->session)->data_listener = -1;
    send_line(client, "220 Example FTP server");
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol ftp = { 2121, sizeof(struct session), greet, close_data,
                                         handle_line };
    name_buffer = fenced_buffer(NAME_SIZE);
    return serve(&ftp, argv);
}
