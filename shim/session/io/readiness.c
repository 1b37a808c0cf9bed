#include "session/io/readiness.h"

#include "session/base/state.h"
#include "session/io/connection.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/interests.h"
#include "session/threads/threads.h"

#include <sys/epoll.h>

enum {
    ASK_KERNEL = -1,
    READABLE = POLLIN | POLLRDNORM,
    WRITABLE = POLLOUT | POLLWRNORM,
    ALWAYS_REPORTED = POLLERR | POLLHUP | POLLNVAL,
    POLL_EVENTS = 0xffff,
    MAX_NESTING = 4, /* of epoll sets, as in the kernel */
};

static unsigned nesting;

uint32_t nm_due_events(struct nm_interest *interest, unsigned *on)
{
    struct pollfd look = { interest->fd, (short)(interest->events & POLL_EVENTS), 0 };
    if (!look.events || !nm_poll_now(&look, 1, on) || (look.revents & POLLNVAL))
        return 0;
    uint32_t ready = (uint16_t)look.revents;
    return !(interest->events & EPOLLET) || (ready & ~interest->reported) ? ready : 0;
}

static bool is_set_ready(const struct nm_fd *set, unsigned *on)
{
    if (nesting == MAX_NESTING)
        return false;
    bool is_ready = false;
    nesting++;
    for (size_t i = 0; i < nm_interests.count; i++)
        if (nm_interests.items[i].set == set->serial && nm_due_events(&nm_interests.items[i], on))
            is_ready = true;
    nesting--;
    *on |= NM_ON_IDLE_FD;
    return is_ready;
}

static int known_events(const struct pollfd *look, unsigned *on)
{
    struct nm_fd *entry = nm_fd(look->fd);
    bool wants_input = look->events & (READABLE | POLLRDHUP);
    switch (entry->kind) {
    case NM_FD_CLOSED:
        return POLLNVAL;
    case NM_FD_CONNECTION:
    case NM_FD_SIDE:
        if (wants_input)
            *on |= nm_connection_wait_kind(entry);
        return nm_connection_events(entry);
    case NM_FD_LISTENER:
        *on |= entry->port ? NM_ON_SIDE : NM_ON_IDLE_FD | NM_ON_PORT;
        return nm_connection_calls_at(look->fd) ? READABLE : 0;
    case NM_FD_FILE:
    case NM_FD_RANDOM:
        return READABLE | WRITABLE;
    case NM_FD_OUTPUT:
        *on |= NM_ON_IDLE_FD;
        return WRITABLE;
    case NM_FD_EPOLL:
        return is_set_ready(entry, on) ? READABLE : 0;
    default:
        *on |= entry->kind == NM_FD_RELATIVE ? NM_ON_RELATIVE : NM_ON_KERNEL;
        if (nm_end_hang_up(entry))
            return READABLE | WRITABLE | nm_end_hang_up(entry);
        bool is_empty = entry->end ? nm_end_is_empty(entry) : nm_fd_is_silent(entry);
        return is_empty && !(look->events & WRITABLE) ? 0 : ASK_KERNEL;
    }
}

static void ask_kernel(struct pollfd *fds, size_t count)
{
    enum { BATCH = 32 };
    for (size_t next = 0; next < count;) {
        struct pollfd batch[BATCH], *origins[BATCH];
        size_t size = 0;
        for (; next < count && size < BATCH; next++) {
            if (fds[next].revents == ASK_KERNEL) {
                origins[size] = &fds[next];
                batch[size++] = (struct pollfd){ fds[next].fd, fds[next].events, 0 };
            }
        }
        if (size > 0) {
            NM_PROGRESS->kernel_calls++;
            nm_sys(SYS_poll, batch, size, 0);
        }
        for (size_t i = 0; i < size; i++) {
            origins[i]->revents = batch[i].revents;
            nm_end_polled(&batch[i]);
        }
    }
}

long nm_poll_now(struct pollfd *fds, size_t count, unsigned *on)
{
    bool needs_kernel = false;
    for (size_t i = 0; i < count; i++) {
        int events = fds[i].fd < 0 ? 0 : known_events(&fds[i], on);
        needs_kernel |= events == ASK_KERNEL;
        fds[i].revents =
            (short)(events == ASK_KERNEL ? events : events & (fds[i].events | ALWAYS_REPORTED));
    }
    if (needs_kernel)
        ask_kernel(fds, count);
    long ready = 0;
    for (size_t i = 0; i < count; i++)
        ready += fds[i].revents != 0;
    return ready;
}
