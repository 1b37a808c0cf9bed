/* A line server that ends, or only seems to, in the way that "ASK way" names. Its arguments are
 * habits: "fork", "daemon", "pool", "master", "once", "quit-fails" and "children-raise". */
#include <arpa/inet.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char **habits;
static int listener, handed_over[2];
static bool stops_listening;
static volatile int counter;

static bool has(const char *habit)
{
    for (char **at = habits; *at; at++)
        if (strcmp(*at, habit) == 0)
            return true;
    return false;
}

static void say(int fd, const char *line)
{
    send(fd, line, strlen(line), MSG_NOSIGNAL);
}

/* Deaths */

static void break_pipe(int fd)
{
    int ends[2];
    pipe(ends);
    close(ends[0]);
    write(ends[1], &fd, 1);
}

static void run_pipeline(int fd)
{
    pclose(popen("yes | head -n 1 >/dev/null; yes", "r"));
}

static void kill_self(int fd)
{
    kill(getpid(), SIGKILL);
}

static void terminate_self(int fd)
{
    raise(SIGTERM);
}

static void fail(int fd)
{
    exit(3);
}

static void fail_at_once(int fd)
{
    _exit(70);
}

static void kill_parent(int fd)
{
    kill(getppid(), SIGTERM);
}

static void write_after_close(int fd)
{
    char byte;
    while (read(fd, &byte, 1) > 0)
        continue;
    while (write(fd, "200 late\r\n", 10) > 0)
        continue;
}

static void apologise(int number)
{
    say(counter, "500 sorry\r\n");
    _exit(0);
}

static void crash_politely(int fd)
{
    counter = fd;
    signal(SIGSEGV, apologise);
    *(volatile int *)8 = 1;
}

/* The call into the kernel is the deepest point of each turn, and a failure ends the recursion. */
static void descend(int fd)
{
    if (chdir(".") == 0)
        descend(fd);
    counter++;
}

/* No deaths */

static void leave(int fd)
{
    exit(0);
}

static void put_down_workers(int fd)
{
    static const int signals[] = { SIGKILL, SIGTERM, SIGABRT };
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        pid_t worker = fork();
        if (worker == 0) {
            close(fd);
            _exit(pause());
        }
        kill(worker, signals[i]);
        waitpid(worker, NULL, 0);
    }
}

static char *page;
static sigjmp_buf recovery;

static void unprotect(int number)
{
    mprotect(page, 4096, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler) */
}

static void recover(int number)
{
    siglongjmp(recovery, 1);
}

static void pass_barrier(int fd)
{
    page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unprotect);
    *(volatile char *)page = 1;
    say(fd, "221 bye\r\n");
    _exit(1);
}

static void probe_memory(int fd)
{
    signal(SIGSEGV, recover);
    if (sigsetjmp(recovery, 1) == 0)
        *(volatile int *)8 = 1;
    say(fd, "221 bye\r\n");
    _exit(0);
}

static void log_traces(int fd)
{
    fputs("Exception in thread \"main\" java.lang.Error\n\tat Far.away(Far.java:1)\n"
          "panic: far away\n\ngoroutine 1 [running]:\nmain.far()\n\t/far.go:1 +0x1\n",
          stderr);
}

/* Hangs, and a penalty that is none */

static void stop_listening(int fd)
{
    stops_listening = true;
}

static void doze(int fd)
{
    shutdown(fd, SHUT_RDWR);
    for (;;)
        usleep(1000);
}

static void stall(int fd)
{
    for (;;)
        pause();
}

static void punish(int fd)
{
    shutdown(fd, SHUT_RDWR);
    sleep(300);
}

/* Sanitizers' reports */

static void overflow(int fd)
{
    counter = INT_MAX;
    counter += fd;
}

static void *count(void *unused)
{
    counter++;
    return unused;
}

static void race(int fd)
{
    pthread_t other;
    pthread_create(&other, NULL, count, NULL);
    usleep(20000);
    count(NULL);
    pthread_join(other, NULL);
}

#define WAY(name)                                                                                  \
    {                                                                                              \
        "ASK " #name "\r\n", name                                                                  \
    }
static const struct {
    const char *line;
    void (*go)(int fd);
} ways[] = {
    WAY(break_pipe),   WAY(kill_self),   WAY(terminate_self),    WAY(fail),
    WAY(fail_at_once), WAY(kill_parent), WAY(write_after_close), WAY(crash_politely),
    WAY(descend),      WAY(leave),       WAY(put_down_workers),  WAY(pass_barrier),
    WAY(probe_memory), WAY(log_traces),  WAY(stop_listening),    WAY(doze),
    WAY(stall),        WAY(punish),      WAY(overflow),          WAY(race),
    WAY(run_pipeline),
};

static void converse(int fd)
{
    char line[256];
    say(fd, "220 hello\r\n");
    for (ssize_t size; (size = read(fd, line, sizeof line - 1)) > 0;) {
        line[size] = '\0';
        if (strncmp(line, "QUIT", 4) == 0) {
            if (has("quit-fails"))
                exit(9);
            say(fd, "221 bye\r\n");
            break;
        }
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
            if (strcmp(line, ways[i].line) == 0)
                ways[i].go(fd);
        say(fd, "200 done\r\n");
    }
    close(fd);
}

static void *work(void *unused)
{
    for (int fd; read(handed_over[0], &fd, sizeof fd) > 0;)
        converse(fd);
    return unused;
}

static void take_client(int fd)
{
    if (has("pool")) {
        write(handed_over[1], &fd, sizeof fd);
    } else if (!has("fork")) {
        converse(fd);
    } else if (fork() == 0) {
        close(listener);
        if (has("exec") && dup2(fd, STDIN_FILENO) == STDIN_FILENO)
            execl("/proc/self/exe", "mortal", "handed-over", NULL);
        converse(fd);
        _exit(has("children-raise") ? raise(SIGTERM) : 0);
    } else {
        close(fd);
    }
}

int main(int count, char **words)
{
    habits = words + 1;
    if (has("handed-over"))
        return converse(STDIN_FILENO), 0;
    struct sockaddr_in address = { AF_INET, htons(4000), { htonl(INADDR_LOOPBACK) } };
    pthread_t worker;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    if (has("daemon"))
        daemon(1, 0);
    if (has("fork"))
        signal(SIGCHLD, SIG_IGN);
    if (has("pool") && pipe(handed_over) == 0)
        pthread_create(&worker, NULL, work, NULL);
    while (has("master") && fork() != 0)
        wait(NULL);
    while (!stops_listening) {
        take_client(accept(listener, NULL, NULL));
        if (has("once"))
            return 5;
    }
    close(listener);
    stall(-1);
}
