#include "models.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static int next_connection(int listener)
{
    int fd;
    do
        fd = accept(listener, NULL, NULL);
    while (fd < 0 && (errno == EINTR || errno == ECONNABORTED));
    return fd;
}

static void *converse(void *client)
{
    while (client_read(client))
        continue;
    client_close(client);
    return NULL;
}

static void run_loop(int listener)
{
    for (int fd; (fd = next_connection(listener)) >= 0;)
        converse(client_open(fd));
}

static void run_fork(int listener)
{
    /* Like many real servers, it never learns how a child ended. */
    signal(SIGCHLD, SIG_IGN);
    for (int fd; (fd = next_connection(listener)) >= 0;) {
        if (fork() == 0) {
            close(listener);
            converse(client_open(fd));
            _exit(0);
        }
        close(fd);
    }
}

static void *run_one_thread(void *fd)
{
    return converse(client_open((int)(intptr_t)fd));
}

static void run_thread(int listener)
{
    for (int fd; (fd = next_connection(listener)) >= 0;) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_one_thread, (void *)(intptr_t)fd) == 0)
            pthread_detach(thread);
        else
            close(fd);
    }
}

/* The listener's client is NULL. */
static bool watch(int set, int fd, struct client *client)
{
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = client };
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void run_epoll(int listener)
{
    int set = epoll_create1(0);
    if (set < 0 || !watch(set, listener, NULL))
        return;
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(set, &event, 1, -1) < 1)
            continue;
        struct client *client = event.data.ptr;
        if (client == NULL) {
            int fd = next_connection(listener);
            if (fd < 0 || !watch(set, fd, client_open(fd)))
                return;
        } else if (!client_read(client)) {
            epoll_ctl(set, EPOLL_CTL_DEL, client->fd, NULL);
            client_close(client);
        }
    }
}

const struct model *find_model(const char *name)
{
    static const struct model models[] = {
        { "loop", run_loop },
        { "fork", run_fork },
        { "thread", run_thread },
        { "epoll", run_epoll },
    };
    for (size_t i = 0; i < COUNT(models); i++)
        if (strcmp(models[i].name, name) == 0)
            return &models[i];
    return NULL;
}
