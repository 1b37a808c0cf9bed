/* A server of several processes, in each of the usual shapes, with a planted fault in each process.
 * It serves relay.nm on port 7474.
 *
 *   relay pair      for each connection: a reader with no privileges, and a monitor that it asks
 *   relay exec      for each connection: a new program, with the connection as its standard input
 *   relay handed    a greeter, which passes the connection to a worker once the login is done
 *   relay service   one reader, which asks a service that runs all the time
 *   relay socket P  as the last, on the Unix socket P
 *   relay stdio     one session, on standard input and output */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAULT __attribute__((noinline)) static
#define FAIL_IF(is_wrong) (void)(PLANTED && (is_wrong) && (*(volatile int *)8 = 1))

enum { LINE_SIZE = 512, PORT = 7474 };

/* A byte at a time, so that nothing is read that belongs to the next process. */
static bool read_line(int fd, char line[LINE_SIZE])
{
    size_t size = 0;
    for (char byte = 0; byte != '\n'; line[size] = '\0') {
        if (read(fd, &byte, 1) != 1)
            return false;
        if (size < LINE_SIZE - 1)
            line[size++] = byte;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return true;
}

static const char *after(const char *line, const char *verb)
{
    return strncmp(line, verb, strlen(verb)) == 0 ? line + strlen(verb) : NULL;
}

/* The process that knows the users and keeps the count */

FAULT bool planted_in_keeper(const char *name)
{
    FAIL_IF(strstr(name, "%n") != NULL);
    return strcmp(name, "fuzz") == 0;
}

static void keep_accounts(int reader)
{
    int count = 0;
    for (char line[LINE_SIZE]; read_line(reader, line);) {
        if (after(line, "USER ") != NULL)
            count = planted_in_keeper(after(line, "USER "));
        else if (count > 0)
            count++;
        dprintf(reader, "%d\n", count);
    }
}

static int ask(int keeper, const char *question)
{
    char answer[LINE_SIZE];
    dprintf(keeper, "%s\n", question);
    if (!read_line(keeper, answer))
        exit(0);
    return (int)strtol(answer, NULL, 10);
}

/* The processes that read from the client */

FAULT void planted_in_greeter(const char *line)
{
    FAIL_IF(after(line, "HELO ") != NULL && strlen(line) > 300);
}

FAULT void planted_in_worker(const char *line)
{
    FAIL_IF(after(line, "NOTE ") != NULL && strstr(line, "../") != NULL);
}

static bool greet(int client, int keeper)
{
    dprintf(client, "220 relay\r\n");
    for (char line[LINE_SIZE]; read_line(client, line);) {
        planted_in_greeter(line);
        if (after(line, "USER ") != NULL && ask(keeper, line) == 1)
            return dprintf(client, "230 welcome\r\n") > 0;
        dprintf(client, after(line, "HELO ") != NULL ? "250 hello\r\n" : "530 log in\r\n");
    }
    return false;
}

static void work(int client, int keeper)
{
    for (char line[LINE_SIZE]; read_line(client, line);) {
        planted_in_worker(line);
        if (after(line, "NOTE ") != NULL)
            dprintf(client, "25%d noted\r\n", keeper < 0 ? 0 : ask(keeper, "NOTE") % 10);
        else
            dprintf(client, "500 what?\r\n");
    }
}

/* Shapes */

/* Gives our end of a socket pair, whose other end a child serves. */
static int start_helper(void (*serve)(int), int not_for_it)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        exit(1);
    if (fork() == 0) {
        close(ends[0]);
        close(not_for_it);
        serve(ends[1]);
        exit(0);
    }
    close(ends[1]);
    return ends[0];
}

static void forbid_new_processes(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules });
}

static void serve_as_pair(int client)
{
    int keeper = start_helper(keep_accounts, client);
    forbid_new_processes();
    if (greet(client, keeper))
        work(client, keeper);
}

union parcel {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static int pass_descriptor(int channel, int fd)
{
    char byte = 0;
    union parcel parcel = { { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS } };
    struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
                              .msg_iovlen = 1,
                              .msg_control = &parcel,
                              .msg_controllen = sizeof parcel };
    memcpy(CMSG_DATA(&parcel.header), &fd, sizeof fd);
    if ((fd >= 0 ? sendmsg(channel, &message, 0) : recvmsg(channel, &message, 0)) != 1)
        return -1;
    memcpy(&fd, CMSG_DATA(&parcel.header), sizeof fd);
    return fd;
}

static void take_clients(int greeter)
{
    for (int client; (client = pass_descriptor(greeter, -1)) >= 0; close(client))
        work(client, -1);
}

static int listen_on(const char *path)
{
    struct sockaddr_in port = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_un file = { AF_UNIX };
    snprintf(file.sun_path, sizeof file.sun_path, "%s", path != NULL ? path : "");
    int fd = socket(path != NULL ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if ((path != NULL ? bind(fd, (struct sockaddr *)&file, sizeof file)
                      : bind(fd, (struct sockaddr *)&port, sizeof port)) != 0 ||
        listen(fd, 16) != 0) {
        perror("relay");
        exit(1);
    }
    return fd;
}

static void serve_in_child(int client, bool execs)
{
    if (fork() != 0)
        return;
    if (execs && dup2(client, STDIN_FILENO) >= 0 && close(client) == 0)
        execl("/proc/self/exe", "relay", "stdio", NULL);
    serve_as_pair(client);
    exit(0);
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "pair";
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    if (strcmp(shape, "stdio") == 0) {
        serve_as_pair(STDIN_FILENO);
        return 0;
    }
    bool forks = strcmp(shape, "pair") == 0 || strcmp(shape, "exec") == 0;
    int keeper = forks ? -1 : start_helper(keep_accounts, -1);
    int worker = strcmp(shape, "handed") == 0 ? start_helper(take_clients, keeper) : -1;
    for (int listener = listen_on(argc > 2 ? argv[2] : NULL);;) {
        int client = accept(listener, NULL, NULL);
        if (forks)
            serve_in_child(client, strcmp(shape, "exec") == 0);
        else if (greet(client, keeper))
            worker >= 0 ? (void)pass_descriptor(worker, client) : work(client, keeper);
        close(client);
    }
}
