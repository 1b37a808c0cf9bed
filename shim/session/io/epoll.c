#include "session/io/epoll.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/io/descriptors.h"
#include "session/io/interests.h"
#include "session/io/polling.h"
#include "session/io/readiness.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <sys/epoll.h>

long nm_on_epoll_create(struct nm_syscall *call)
{
    nm_descriptors_flush();
    long fd = nm_fd_opened(nm_pass(call), NM_FD_EPOLL);
    if (fd >= 0)
        nm_fd(fd)->serial = ++nm_interests.last_set;
    return fd;
}

long nm_on_epoll_ctl(struct nm_syscall *call)
{
    int operation = (int)call->args[1], fd = (int)call->args[2];
    enum nm_fd_kind kind = nm_fd(fd)->kind;
    const struct nm_fd *set = nm_fd(call->args[0]);
    if (set->kind != NM_FD_EPOLL || kind == NM_FD_CLOSED || kind == NM_FD_FILE)
        return kind == NM_FD_FILE ? -EPERM : -EBADF;
    size_t i = 0;
    while (i < nm_interests.count &&
           (nm_interests.items[i].set != set->serial || nm_interests.items[i].fd != fd))
        i++;
    bool exists = i < nm_interests.count;
    if (exists == (operation == EPOLL_CTL_ADD))
        return exists ? -EEXIST : -ENOENT;
    if (operation == EPOLL_CTL_DEL) {
        nm_interest_remove(i);
        return 0;
    }
    const struct epoll_event *event = (const struct epoll_event *)call->args[3];
    struct nm_interest interest = { set->serial, fd, event->events | EPOLLHUP, 0, event->data.u64 };
    if (exists)
        nm_interests.items[i] = interest;
    else
        nm_interest_add(interest);
    nm_note_event();
    return 0;
}

static long look_for_epoll(struct nm_syscall *call, unsigned *on, bool is_last)
{
    (void)is_last;
    const struct nm_fd *set = nm_fd(call->args[0]);
    struct epoll_event *out = (struct epoll_event *)call->args[1];
    int most = (int)call->args[2];
    if (set->kind != NM_FD_EPOLL || most <= 0)
        return -EINVAL;
    *on |= NM_ON_IDLE_FD;
    long count = 0;
    for (size_t i = 0; i < nm_interests.count && count < most; i++) {
        struct nm_interest *interest = &nm_interests.items[i];
        uint32_t events = interest->set == set->serial ? nm_due_events(interest, on) : 0;
        if (!events)
            continue;
        out[count++] = (struct epoll_event){ events, { .u64 = interest->data } };
        interest->reported = events;
        if (interest->events & EPOLLONESHOT)
            interest->events = 0;
    }
    return count;
}

/* epoll_pwait and epoll_pwait2 too. */
long nm_on_epoll_wait(struct nm_syscall *call)
{
    int64_t deadline = call->number == SYS_epoll_pwait2
                           ? nm_deadline_after((const struct timespec *)call->args[3])
                           : nm_deadline_in_milliseconds((int)call->args[3]);
    const uint64_t *mask = call->number == SYS_epoll_wait ? NULL : (const uint64_t *)call->args[4];
    return nm_poll_until(call, look_for_epoll, deadline, mask);
}
