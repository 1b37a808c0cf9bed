/* Every fault here is deliberate. */
#include "awkward.h"

#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAY(name)                                                                                  \
    __attribute__((noinline)) static void name(int fd __attribute__((unused)),                     \
                                               const char *text __attribute__((unused)))

static int *volatile nowhere;
static void *volatile kept;
static volatile long counter;
static int data_listener = -1;
static sigjmp_buf recovery;

static int number_in(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void ok(int fd)
{
    dprintf(fd, "200 ok\r\n");
}

static void in_thread(void *(*run)(void *), int fd)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)(long)fd);
    pthread_detach(thread);
}

/* Replies. */

WAY(echo)
{
    dprintf(fd, "200 %s\r\n", text);
}
WAY(quiet)
{
}
WAY(quit)
{
    shutdown(fd, SHUT_RDWR);
}
WAY(count)
{
    dprintf(fd, "200 %ld\r\n", ++counter);
}
WAY(ready)
{
    dprintf(fd, "200 %s\r\n", awkward_is_ready ? "ready" : "early");
}
WAY(binary)
{
    dprintf(fd, "200 \033[31m\033]0;title\a%c\377\r\n", 0);
}

WAY(pieces)
{
    for (const char *at = "200 one at a time\r\n"; *at != '\0'; at++)
        send(fd, at, 1, 0);
}

WAY(doze)
{
    usleep(1000 * number_in(text));
    ok(fd);
}

static void *reply_later(void *fd)
{
    usleep(30000);
    ok((int)(long)fd);
    return NULL;
}

WAY(delegate)
{
    in_thread(reply_later, fd);
}

/* Gives the client a moment to close first. */
WAY(linger)
{
    poll(&(struct pollfd){ fd, POLLIN }, 1, 50);
    ok(fd);
}

static void ignore(int number)
{
    (void)number;
}

WAY(await_alarm)
{
    signal(SIGALRM, ignore);
    ualarm(50000, 50000);
    pause();
    ualarm(0, 0);
    ok(fd);
}

/* The reply comes from a great-grandchild, after this process is back to reading. */
WAY(hand_down)
{
    if (fork() != 0)
        return;
    for (int generation = 0; generation < 2; generation++)
        if (fork() != 0)
            _exit(0);
    ok(fd);
    _exit(0);
}

WAY(endless)
{
    while (dprintf(fd, "200-%04000d\r\n", 0) > 0)
        continue;
}

WAY(chatter)
{
    for (int i = 0; i < 500; i++)
        fprintf(stderr, "%04000d\n", i);
    ok(fd);
}

/* Runs a shell command, and answers with its output. */
WAY(shell)
{
    pid_t child = fork();
    if (child == 0) {
        dup2(fd, STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", text, NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

/* Other connections. */

static int dial(const char *text)
{
    struct sockaddr_in inet = { AF_INET, htons(number_in(text)), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_un local = { AF_UNIX };
    snprintf(local.sun_path, sizeof local.sun_path, "%s", text);
    int other = socket(*text == '/' ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    if ((*text == '/' ? connect(other, (struct sockaddr *)&local, sizeof local)
                      : connect(other, (struct sockaddr *)&inet, sizeof inet)) == 0)
        return other;
    close(other);
    return -1;
}

WAY(ask)
{
    char answer[64] = "";
    int other = dial(text);
    if (other >= 0 && send(other, "?", 1, 0) == 1)
        recv(other, answer, sizeof answer - 1, 0);
    dprintf(fd, "200 %s\r\n", other >= 0 ? answer : "refused");
    close(other);
}

/* Reads all that comes, and sends back as much as it read. */
static void transfer(int fd, int other)
{
    static char bytes[1 << 22];
    ssize_t size = recv(other, bytes, sizeof bytes, MSG_WAITALL);
    send(other, bytes, size > 0 ? (size_t)size : 0, 0);
    close(other);
    dprintf(fd, "200 moved %zd\r\n", size);
}

WAY(passive)
{
    if (data_listener < 0)
        data_listener = awkward_bind(AF_INET, SOCK_STREAM, number_in(text));
    ok(fd);
}

WAY(take)
{
    transfer(fd, accept(data_listener, NULL, NULL));
}
WAY(fetch)
{
    transfer(fd, dial(text));
}

/* Crashes. */

WAY(crash)
{
    *nowhere = 1;
}
WAY(crash_elsewhere)
{
    *nowhere = 2;
}
WAY(give_up)
{
    abort();
}

static void leave(int number)
{
    _exit(number == 0);
}
static void go_on(int number)
{
    siglongjmp(recovery, number);
}

WAY(crash_politely)
{
    signal(SIGSEGV, leave);
    crash(fd, text);
}

WAY(crash_for_ever)
{
    signal(SIGSEGV, ignore);
    crash(fd, text);
}

WAY(survive)
{
    signal(SIGSEGV, go_on);
    if (sigsetjmp(recovery, 1) == 0)
        crash(fd, text);
    ok(fd);
}

WAY(crash_in_child)
{
    if (fork() == 0)
        crash(fd, text);
    wait(NULL);
    ok(fd);
}

static void *crash_later(void *unused)
{
    usleep(50000);
    crash(-1, "");
    return unused;
}

WAY(crash_late)
{
    ok(fd);
    in_thread(crash_later, fd);
}

static void crash_on_signal(int number)
{
    crash(number, "");
}

WAY(crash_on_alarm)
{
    signal(SIGALRM, crash_on_signal);
    ualarm(50000, 0);
    ok(fd);
}

WAY(call_nothing)
{
    ((void (*)(void))(size_t)kept)();
}

WAY(recurse)
{
    if (counter++ >= 0)
        recurse(fd, text);
    counter--;
}

WAY(overflow)
{
    char *bytes = kept = malloc(8);
    bytes[8 + counter] = 1;
    ok(fd);
}

WAY(read_past)
{
    const volatile char *bytes = kept = malloc(8);
    (void)bytes[8 + counter];
    overflow(fd, text);
}

WAY(wrap)
{
    volatile int most = INT_MAX;
    dprintf(fd, "200 %d\r\n", most + 1);
}

/* Hangs. */

WAY(step)
{
    for (int i = 0; i < 1000; i++)
        counter += (long)strlen(text);
}

WAY(spin)
{
    for (;;)
        step(fd, text);
}

WAY(deadlock)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

/* Leaks. */

/* The same megabyte 150 times over, which counts in full and costs little. */
WAY(leak_memory)
{
    enum { SIZE = 1 << 20 };
    int memory = memfd_create("leak", 0);
    for (int i = 0; i < 150 && ftruncate(memory, SIZE) == 0; i++)
        kept = mmap(NULL, SIZE, PROT_READ, MAP_SHARED | MAP_POPULATE, memory, 0);
    close(memory);
    ok(fd);
}

WAY(leak_children)
{
    for (int i = 0; i < 10; i++)
        if (fork() == 0)
            _exit(pause());
    ok(fd);
}

WAY(leak_descriptors)
{
    for (int i = 0; i < 10; i++)
        counter += dup(STDIN_FILENO) < 0;
    ok(fd);
}

#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*run)(int fd, const char *text);
} ways[] = {
    ROW(echo),
    ROW(quiet),
    ROW(quit),
    ROW(count),
    ROW(ready),
    ROW(binary),
    ROW(pieces),
    ROW(doze),
    ROW(delegate),
    ROW(linger),
    ROW(await_alarm),
    ROW(hand_down),
    ROW(endless),
    ROW(chatter),
    ROW(shell),
    ROW(ask),
    ROW(passive),
    ROW(take),
    ROW(fetch),
    ROW(crash),
    ROW(crash_elsewhere),
    ROW(give_up),
    ROW(crash_politely),
    ROW(crash_for_ever),
    ROW(survive),
    ROW(crash_in_child),
    ROW(crash_late),
    ROW(crash_on_alarm),
    ROW(call_nothing),
    ROW(recurse),
    ROW(overflow),
    ROW(read_past),
    ROW(wrap),
    ROW(spin),
    ROW(deadlock),
    ROW(leak_memory),
    ROW(leak_children),
    ROW(leak_descriptors),
};

void awkward_obey(int fd, char *line)
{
    const char *name = strsep(&line, " ");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcasecmp(ways[i].name, name) == 0) {
            ways[i].run(fd, line != NULL ? line : "");
            return;
        }
    dprintf(fd, "500 unknown\r\n");
}
