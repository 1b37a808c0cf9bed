/* usage: changer loop|fork|thread|epoll|pool|partner|seccomp|deaf|again */
#include "changer.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PORT = 4000, POOL_SIZE = 3 };

static int listener, partner = -1;

/* Returns the result of the read that found no more. */
static ssize_t obey_lines(int fd)
{
    static char line[256];
    static size_t size;
    ssize_t got;
    while ((got = read(fd, &line[size], 1)) == 1) {
        if (line[size] != '\n') {
            size += size < sizeof line - 1;
            continue;
        }
        line[size] = '\0';
        line[strcspn(line, "\r")] = '\0';
        size = 0;
        if (partner >= 0 && (write(partner, "?", 1) != 1 || read(partner, &(char){ 0 }, 1) != 1))
            return 0;
        changer_obey(fd, line);
    }
    return got;
}

static void *converse(void *socket)
{
    int fd = (int)(long)socket;
    dprintf(fd, "220 hello\r\n");
    obey_lines(fd);
    close(fd);
    return NULL;
}

static void *next_client(void)
{
    return (void *)(long)accept(listener, NULL, NULL);
}

static void serve_in_loop(void)
{
    converse(next_client());
}

static void serve_in_child(void)
{
    void *client = next_client();
    if (fork() == 0) {
        converse(client);
        _exit(0);
    }
    close((int)(long)client);
}

static void serve_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, converse, next_client());
    pthread_detach(thread);
}

static void serve_by_edges(void)
{
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, listener, &(struct epoll_event){ EPOLLIN, { .fd = listener } });
    for (struct epoll_event event;;) {
        if (epoll_wait(set, &event, 1, 100) != 1)
            continue;
        if (event.data.fd == listener) {
            int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
            dprintf(fd, "220 hello\r\n");
            event = (struct epoll_event){ EPOLLIN | EPOLLOUT | EPOLLET, { .fd = fd } };
            epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
        } else if (obey_lines(event.data.fd) == 0) {
            close(event.data.fd);
        }
    }
}

static sem_t has_job;
static void *job;

static void *work(void *unused)
{
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){ signal_stack, .ss_size = sizeof signal_stack }, NULL);
    while (sem_wait(&has_job) == 0)
        converse(job);
    return unused;
}

/* Its workers are older than the connection, block every signal, and share a stack for them. */
static void serve_in_pool(void)
{
    sigset_t all;
    pthread_t thread;
    sigfillset(&all);
    sem_init(&has_job, 0, 0);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < POOL_SIZE; i++)
        pthread_create(&thread, NULL, work, NULL);
    for (;;) {
        job = next_client();
        sem_post(&has_job);
    }
}

/* Asks another process before each line. */
static void serve_with_partner(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() == 0) {
        while (read(ends[1], &(char){ 0 }, 1) == 1 && write(ends[1], "!", 1) == 1)
            continue;
        _exit(0);
    }
    for (partner = ends[0];;)
        serve_in_loop();
}

static void serve_behind_filter(void)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    setrlimit(RLIMIT_AS, &(struct rlimit){ 100 << 20, 100 << 20 });
    if (mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){ sizeof program / sizeof *program, program });
    for (;;)
        serve_in_loop();
}

/* Does all that it can to be rid of SIGTRAP. */
static void serve_deaf(void)
{
    sigset_t all;
    sigfillset(&all);
    signal(SIGTRAP, SIG_DFL);
    sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
    sigprocmask(SIG_SETMASK, &all, NULL);
    serve_in_loop();
}

static const struct {
    const char *name;
    void (*serve)(void);
} models[] = {
    { "loop", serve_in_loop },          { "fork", serve_in_child },
    { "thread", serve_in_thread },      { "epoll", serve_by_edges },
    { "pool", serve_in_pool },          { "partner", serve_with_partner },
    { "seccomp", serve_behind_filter }, { "deaf", serve_deaf },
};

int main(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "again") == 0) {
        closefrom(STDERR_FILENO + 1);
        execve(words[0], (char *[]){ words[0], "loop", NULL }, (char *[]){ NULL });
    }
    signal(SIGPIPE, SIG_IGN);
    changer_prepare();
    struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        while (count == 2 && strcmp(words[1], models[i].name) == 0)
            models[i].serve();
    return 2;
}
