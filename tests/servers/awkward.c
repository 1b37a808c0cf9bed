#include "awkward.h"

#include <errno.h>
#include <grp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PORT = 4000, OTHER_PORT = 4001, NOBODY = 65534 };

bool awkward_is_ready;

static char **options;

/* The word after the option, "" for the last, or NULL when it was not given. */
static const char *option(const char *name)
{
    for (char **word = options; *word != NULL; word++)
        if (strcmp(*word, name) == 0)
            return word[1] != NULL ? word[1] : "";
    return NULL;
}

static int number(const char *name, int otherwise)
{
    return option(name) != NULL ? (int)strtol(option(name), NULL, 10) : otherwise;
}

static void need(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

int awkward_bind(int family, int type, int port)
{
    struct sockaddr_in v4 = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_in6 v6 = { AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT };
    int fd = socket(family, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    need(family == AF_INET ? bind(fd, (struct sockaddr *)&v4, sizeof v4) == 0
                           : bind(fd, (struct sockaddr *)&v6, sizeof v6) == 0,
         "bind");
    need(type != SOCK_STREAM || listen(fd, 8) == 0, "listen");
    return fd;
}

static bool read_byte(int fd, char *out)
{
    if (option("--polling") == NULL)
        return read(fd, out, 1) == 1;
    for (;; usleep(1000)) {
        ssize_t got = recv(fd, out, 1, MSG_DONTWAIT);
        if (got >= 0 || errno != EAGAIN)
            return got == 1;
    }
}

static void *converse(void *argument)
{
    int fd = (int)(long)argument;
    char line[1024];
    dprintf(fd, "220 hello\r\n");
    for (size_t size = 0; read_byte(fd, &line[size]);) {
        if (line[size] == '\n') {
            line[size] = '\0';
            line[strcspn(line, "\r")] = '\0';
            awkward_obey(fd, line);
            size = 0;
        } else if (size < sizeof line - 1) {
            size++;
        }
    }
    close(fd);
    return NULL;
}

static _Noreturn void serve_streams(int listener)
{
    for (;;) {
        long fd = accept(listener, NULL, NULL);
        pthread_t thread;
        if (option("--thread") != NULL) {
            pthread_create(&thread, NULL, converse, (void *)fd);
            pthread_detach(thread);
        } else if (option("--fork") == NULL) {
            converse((void *)fd);
        } else if (fork() == 0) {
            converse((void *)fd);
            _exit(0);
        } else {
            close((int)fd);
        }
    }
}

/* Answers with the sender's port: twice for "twice", never for "quiet", and for "move" from a new
 * port, where it then waits for one datagram. It passes "relay" on to itself. */
static _Noreturn void serve_datagrams(int first)
{
    for (int fd = first;;) {
        struct sockaddr_in6 peer = { 0 };
        socklen_t size = sizeof peer;
        char text[64] = "";
        recvfrom(fd, text, sizeof text - 1, 0, (struct sockaddr *)&peer, &size);
        int replies = strcmp(text, "quiet") == 0 ? 0 : strcmp(text, "twice") == 0 ? 2 : 1;
        if (strcmp(text, "relay") == 0)
            getsockname(fd, (struct sockaddr *)&peer, &size);
        const char *where = fd == first ? "first" : "moved";
        fd = strcmp(text, "move") == 0 ? awkward_bind(AF_INET, SOCK_DGRAM, 0) : first;
        snprintf(text, sizeof text, "%s %05u", where, ntohs(peer.sin6_port));
        while (replies-- > 0)
            sendto(fd, text, strlen(text), 0, (struct sockaddr *)&peer, size);
    }
}

static void *tick(void *unused)
{
    for (;;)
        usleep(2000);
    return unused;
}

static void drop_root(void)
{
    need(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "dropping root");
    need(getuid() == NOBODY && getegid() == NOBODY && setuid(0) != 0, "checking the drop");
}

int main(int count, char **words)
{
    (void)count;
    options = words;
    pthread_t ticker;
    signal(SIGPIPE, SIG_IGN);
    if (option("--fork") != NULL)
        signal(SIGCHLD, SIG_IGN);
    need(option("--daemon") == NULL || daemon(1, 0) == 0, "daemon");
    usleep(1000 * number("--listen-after", 0));

    int family = option("--ipv6") != NULL ? AF_INET6 : AF_INET;
    int type = option("--udp") != NULL ? SOCK_DGRAM : SOCK_STREAM;
    int listener = awkward_bind(family, type, number("--port", PORT));
    if (option("--two-ports") != NULL)
        awkward_bind(family, type, OTHER_PORT);
    if (option("--drop-root") != NULL)
        drop_root();
    if (option("--ticker") != NULL)
        pthread_create(&ticker, NULL, tick, NULL);
    usleep(1000 * number("--ready-after", 0));
    awkward_is_ready = true;
    if (type == SOCK_DGRAM)
        serve_datagrams(listener);
    serve_streams(listener);
}
