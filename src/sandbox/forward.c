#include "sandbox/forward.h"
#include <netinet/in.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

enum { MAX_ENDS = 512, CHUNK = 16384 };

/* We cannot see into a service, and some never answer, or leave the first word to the client. */
static const uint64_t answer_patience_ns = 500000000, greeting_patience_ns = 20000000;

struct nm_relay_state {
    _Atomic uint64_t turns;         /* of its loop */
    _Atomic uint64_t answer_due_by; /* on the clock; 0 when none is awaited */
};

/* Ends come in pairs: the server's connection at an even index, then the service's. */
struct end {
    int fd;
    bool finished;            /* it will send no more */
    struct nm_buffer pending; /* to be written to it */
    uint64_t answer_due_by;
};

struct carrier {
    struct nm_names forwards;
    const int *listeners;
    struct end ends[MAX_ENDS];
    size_t end_count;
};

uint16_t nm_forward_port(const char *forward)
{
    uint64_t port;
    return nm_span_to_number(nm_span_of_text(forward), 10, &port) && port <= UINT16_MAX
               ? (uint16_t)port
               : 0;
}

enum nm_status nm_forward_check(const char *forward, struct nm_error *err)
{
    struct stat about;
    if (nm_forward_port(forward) != 0)
        return NM_OK;
    if (stat(forward, &about) != 0 || !S_ISSOCK(about.st_mode))
        return nm_fail(err, NM_BAD_INPUT,
                       "--forward %s: expected a port from 1 to 65535, or the path of a socket",
                       forward);
    if (strlen(forward) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
        return nm_fail(err, NM_BAD_INPUT, "--forward %s: too long for a socket's path", forward);
    return NM_OK;
}

/* A socket, bound or connected to the forward's address. */
static int open_socket(const char *forward, bool listening)
{
    uint16_t port = nm_forward_port(forward);
    struct sockaddr_in inet = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_un local = { .sun_family = AF_UNIX };
    snprintf(local.sun_path, sizeof local.sun_path, "%s", forward);
    const struct sockaddr *address = port != 0 ? (void *)&inet : (void *)&local;
    socklen_t size = port != 0 ? sizeof inet : sizeof local;

    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (listening ? bind(fd, address, size) != 0 || listen(fd, SOMAXCONN) != 0
                  : connect(fd, address, size) != 0)
        nm_fd_close(&fd);
    return fd;
}

enum nm_status nm_forward_listen(const char *forward, int *out, struct nm_error *err)
{
    const char *name = nm_path_name(forward);
    if (name - forward > 1) {
        char *folder = nm_format("%.*s", (int)(name - forward - 1), forward);
        enum nm_status status = nm_folder_make(folder, err);
        free(folder);
        NM_TRY(status);
    }
    if (nm_forward_port(forward) == 0)
        unlink(forward);
    mode_t mask = umask(0);
    *out = open_socket(forward, true);
    umask(mask);
    return *out >= 0 ? NM_OK : nm_fail_errno(err, errno, "forwarding %s", forward);
}

static void add_pair(struct carrier *carrier, size_t forward)
{
    int inner = accept4(carrier->listeners[forward], NULL, NULL, SOCK_CLOEXEC);
    int outer = inner >= 0 && carrier->end_count < MAX_ENDS
                    ? open_socket(carrier->forwards.items[forward], false)
                    : -1;
    if (outer < 0) {
        nm_fd_close(&inner);
        return;
    }
    carrier->ends[carrier->end_count++] = (struct end){ .fd = inner };
    carrier->ends[carrier->end_count++] =
        (struct end){ .fd = outer, .answer_due_by = nm_clock_nanoseconds() + greeting_patience_ns };
}

/* Moves what can move from one end to the other. False when the pair is broken. */
static bool carry(struct end *from, struct end *to, bool to_service)
{
    if (!from->finished && to->pending.size == 0) {
        ssize_t got = recv(from->fd, nm_buffer_reserve(&to->pending, CHUNK), CHUNK, MSG_DONTWAIT);
        if (got < 0)
            return errno == EAGAIN;
        to->pending.size = (size_t)got;
        from->answer_due_by = 0;
        to->answer_due_by = to_service && got > 0 ? nm_clock_nanoseconds() + answer_patience_ns : 0;
        from->finished = got == 0;
        if (from->finished)
            shutdown(to->fd, SHUT_WR);
    }
    if (to->pending.size == 0)
        return true;
    ssize_t sent = send(to->fd, to->pending.bytes, to->pending.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        nm_buffer_replace(&to->pending, 0, (size_t)sent, NM_SPAN(""));
    return sent >= 0 || errno == EAGAIN;
}

static void drop_pair(struct carrier *carrier, size_t first)
{
    carrier->end_count -= 2;
    for (size_t i = 0; i < 2; i++) {
        close(carrier->ends[first + i].fd);
        nm_buffer_free(&carrier->ends[first + i].pending);
        carrier->ends[first + i] = carrier->ends[carrier->end_count + i];
    }
}

static void wait_and_accept(struct carrier *carrier)
{
    struct pollfd fds[NM_MAX_FORWARDS + MAX_ENDS];
    size_t count = 0;
    for (size_t i = 0; i < carrier->forwards.count; i++)
        fds[count++] = (struct pollfd){ .fd = carrier->listeners[i], .events = POLLIN };
    for (size_t i = 0; i < carrier->end_count; i++) {
        const struct end *end = &carrier->ends[i];
        bool can_read = !end->finished && carrier->ends[i ^ 1].pending.size == 0;
        short events = (short)((can_read ? POLLIN : 0) | (end->pending.size > 0 ? POLLOUT : 0));
        fds[count++] = (struct pollfd){ .fd = events != 0 ? end->fd : -1, .events = events };
    }
    poll(fds, count, -1);
    for (size_t i = 0; i < carrier->forwards.count; i++)
        if (fds[i].revents != 0)
            add_pair(carrier, i);
}

static _Noreturn void run_relay(struct carrier *carrier, struct nm_relay_state *shared)
{
    for (;;) {
        uint64_t due_by = 0;
        wait_and_accept(carrier);
        for (size_t i = carrier->end_count; i > 0; i -= 2) {
            struct end *inner = &carrier->ends[i - 2], *outer = inner + 1;
            if (carry(inner, outer, true) && carry(outer, inner, false) &&
                !(inner->finished && outer->finished))
                due_by = NM_MAX(due_by, outer->answer_due_by);
            else
                drop_pair(carrier, i - 2);
        }
        shared->answer_due_by = due_by;
        shared->turns++;
    }
}

enum nm_status nm_relay_start(struct nm_relay *relay, struct nm_names forwards,
                              const int *listeners, struct nm_error *err)
{
    void *shared = mmap(NULL, sizeof *relay->shared, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return nm_fail_errno(err, errno, "starting the relay for --forward");
    relay->shared = shared;
    pid_t child = nm_fork_dependent();
    if (child < 0)
        return nm_fail_errno(err, errno, "starting the relay for --forward");
    if (child == 0) {
        struct carrier carrier = { .forwards = forwards, .listeners = listeners };
        setsid();
        nm_fd_close_others(listeners, forwards.count);
        run_relay(&carrier, relay->shared);
    }
    relay->pid = child;
    return NM_OK;
}

void nm_relay_stop(struct nm_relay *relay)
{
    if (relay->pid != 0 && kill(relay->pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(relay->pid, NULL, 0));
    if (relay->shared != NULL)
        munmap(relay->shared, sizeof *relay->shared);
    nm_buffer_free(&relay->stat);
    *relay = (struct nm_relay){ 0 };
}

static bool is_running(struct nm_relay *relay)
{
    return nm_proc_read(&relay->stat, "%d/stat", relay->pid) &&
           strstr(nm_buffer_text(&relay->stat), ") R ") != NULL;
}

bool nm_relay_awaits_answer(struct nm_relay *relay)
{
    if (relay->pid == 0)
        return false;
    if (is_running(relay) || nm_clock_nanoseconds() < relay->shared->answer_due_by)
        return true;
    uint64_t seen = relay->turns_seen;
    relay->turns_seen = relay->shared->turns;
    return relay->turns_seen != seen;
}
