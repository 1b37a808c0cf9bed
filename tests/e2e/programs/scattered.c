/* A server whose protocol is handled anywhere but in the program that listens.
 *
 * With -DANSWER this is the library or plug-in that answers. With -DWORKER it is a program that
 * serves descriptor 0, or those that come by it. Otherwise it listens, and its argument says how a
 * connection gets to the answer. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef ANSWER
const char *answer(const char *line)
{
    if (strncmp(line, "STORE ", 6) != 0)
        return "200 other";
    return strlen(line) > 60 ? puts("long"), "200 long" : "200 short";
}
#else
struct parcel {
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))];
    char byte;
    struct iovec data;
    struct msghdr message;
};

static int *wrap(struct parcel *parcel)
{
    parcel->data = (struct iovec){ &parcel->byte, 1 };
    parcel->message = (struct msghdr){ .msg_iov = &parcel->data,
                                       .msg_iovlen = 1,
                                       .msg_control = parcel->room,
                                       .msg_controllen = sizeof parcel->room };
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel->message);
    *header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    return (int *)CMSG_DATA(header);
}

static void serve(int fd, const char *(*reply)(const char *))
{
    FILE *in = fdopen(fd, "r");
    dprintf(fd, "220 hello\r\n");
    for (char line[256]; fgets(line, sizeof line, in) != NULL;)
        dprintf(fd, "%s\r\n", reply(line));
    fclose(in);
}

#ifdef WORKER
const char *answer(const char *line);

int main(int count, char **words)
{
    struct parcel parcel;
    if (count == 1)
        serve(0, answer);
    for (int *fd; count > 1 && (fd = wrap(&parcel), recvmsg(0, &parcel.message, 0) > 0);)
        serve(*fd, answer);
    return 0;
}
#else
static int unloads;

static const char *ask_plug_in(const char *line)
{
    static char reply[32];
    void *plug_in = dlopen("./libanswer.so", RTLD_NOW);
    const char *(*answer)(const char *) = dlsym(plug_in, "answer");
    snprintf(reply, sizeof reply, "%s", answer(line));
    if (unloads)
        dlclose(plug_in);
    return reply;
}

static void start_worker(int fd, const char *argument)
{
    if (fork() == 0 && dup2(fd, 0) == 0)
        _exit(execl("./worker", "worker", argument, NULL));
}

int main(int count, char **words)
{
    const char *way = words[count - 1];
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), pair[2];
    struct sockaddr_in address = { AF_INET, htons(7272), { htonl(INADDR_LOOPBACK) } };
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    unloads = strcmp(way, "unloaded") == 0;
    pair[0] = -1;
    if (strcmp(way, "handed") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0)
        start_worker(pair[1], "handed");
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        struct parcel parcel;
        int fd = *wrap(&parcel) = accept(listener, NULL, NULL);
        if (strcmp(way, "handed") == 0)
            sendmsg(pair[0], &parcel.message, 0);
        else if (strcmp(way, "exec") == 0)
            start_worker(fd, NULL);
        else
            serve(dup(fd), ask_plug_in);
        close(fd);
    }
}
#endif
#endif
