/* usage: quirky QUIRK
 * A line server on port 7171, with a thread for each client, that is awkward to test in one way. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PORT = 7171, SEATS = 2, LONG = 40, MANY = 15 };

static const char *quirk;
static int *volatile nowhere;
static volatile bool spinning = true;
static atomic_int seats_taken, clients_seen;

static bool is(const char *name)
{
    return strcmp(quirk, name) == 0;
}

/* Under the name that C++ gives to Store::overflow(). */
void overflow(void) __asm__("_ZN5Store8overflowEv");
void overflow(void)
{
    *nowhere = 1;
}

/* As std::vector<int>::at, which C++ compiles into the program. */
void vector_at(void) __asm__("_ZNKSt6vectorIiSaIiEE2atEm");
void vector_at(void)
{
    abort();
}

static void die(void)
{
    abort();
}

static void fail_in_shared_code(const char *line)
{
    if (strcmp(line, "PUT first") == 0)
        vector_at();
    if (strcmp(line, "PUT second") == 0)
        vector_at();
    if (strcmp(line, "PUT third") == 0)
        die();
    if (strcmp(line, "PUT fourth") == 0)
        die();
}

static void on_get(void)
{
    usleep(0);
}

static void spin(void)
{
    while (spinning)
        continue;
}

static size_t count_commas(const char *line)
{
    size_t count = 0;
    for (; *line != '\0'; line++)
        count += *line == ',';
    return count;
}

/* Each count of earlier clients has code of its own, and a few of them change the reply. */
static unsigned recall(void)
{
    static volatile unsigned sum;
    sum = 0;
#pragma GCC unroll 32
    for (int count = 1; count <= 32; count++)
        if (clients_seen > count)
            sum++;
    return sum > 4;
}

static void answer(int fd, char *line, char *name)
{
    line[strcspn(line, "\r\n")] = '\0';
    if (strncmp(line, "PUT ", 4) == 0)
        snprintf(name, LONG, "%s", line + 4);
    if (strncmp(line, "GET ", 4) == 0) {
        on_get();
        /* It is in no string of the program, and is compared only after its message. */
        char secret[LONG];
        snprintf(secret, sizeof secret, "%x", 0x5ec2e7U);
        if (is("looks-up-later") && strcmp(name, secret) == 0)
            overflow();
    }
    if ((is("unseen-reads") && strlen(line) > LONG) || (is("counts") && count_commas(line) > MANY))
        overflow();
    if (is("shares-code"))
        fail_in_shared_code(line);
    if (is("spins") && strcmp(line, "PUT spin") == 0)
        spin();
    unsigned sum = is("remembers") ? recall() : 0;
    for (const char *at = line; is("any-code") && *at != '\0'; at++)
        sum = sum * 31 + (unsigned char)*at;
    dprintf(fd, "%u 1\r\n", 200 + sum % 400);
}

static void *serve(void *argument)
{
    int fd = (int)(size_t)argument;
    char line[1 << 16], name[LONG] = "";
    struct iovec room = { line, sizeof line - 1 };
    clients_seen++;
    dprintf(fd, "220 hello\r\n");
    for (ssize_t size;
         (size = is("unseen-reads") ? preadv2(fd, &room, 1, -1, 0) : readv(fd, &room, 1)) > 0;) {
        line[size] = '\0';
        answer(fd, line, name);
    }
    close(fd);
    seats_taken -= !is("leaks-seats");
    return NULL;
}

static void serve_as_leader(int fd)
{
    if (fork() != 0) {
        close(fd);
        return;
    }
    if (is("leads-session") ? setsid() == getpid() && getsid(0) == getpid() : setpgid(0, 0) == 0)
        if (getpgrp() == getpid() && getpgid(0) == getpid())
            serve((void *)(size_t)fd);
    _exit(0);
}

int main(int argc, char **argv)
{
    quirk = argc > 1 ? argv[1] : "";
    struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        pthread_t thread;
        if (is("leads-session") || is("leads-group")) {
            serve_as_leader(fd);
        } else if (seats_taken >= SEATS) {
            dprintf(fd, "500 full\r\n");
            close(fd);
        } else if (seats_taken++, pthread_create(&thread, NULL, serve, (void *)(size_t)fd) == 0) {
            pthread_detach(thread);
        }
    }
    return 1;
}
