#include "session/io/polling.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/io/readiness.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/select.h>
#include <sys/socket.h>

enum {
    MAX_POLLED = FD_SETSIZE,
    /* After this many looks that found nothing, a thread that never waits is taken to be waiting.
     * One that drains a connection looks in vain once or twice. */
    MAX_EMPTY_TRIES = 64,
};

/* True when a call that need not wait should come back empty. */
static bool may_come_back_empty(unsigned on)
{
    if (!(on & NM_ON_CONNECTION))
        return true;
    return ++nm_current->empty_tries < MAX_EMPTY_TRIES;
}

long nm_await(long fd, short events, bool is_nonblocking)
{
    for (;;) {
        unsigned on = 0;
        if (nm_poll_now(&(struct pollfd){ (int)fd, events, 0 }, 1, &on))
            return 0;
        if (is_nonblocking && may_come_back_empty(on))
            return -EAGAIN;
        if (nm_wait(on, NM_NEVER) == NM_INTERRUPTED)
            return NM_RESTART;
    }
}

long nm_await_kernel(long fd, short events, int message_flags)
{
    if (nm_await(fd, events, true) == 0)
        return 0;
    long flags = nm_sys(SYS_fcntl, fd, F_GETFL);
    if ((flags & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY))
        return -EBADF;
    if ((message_flags & MSG_DONTWAIT) || (flags & O_NONBLOCK))
        return -EAGAIN;
    return nm_await(fd, events, false);
}

static long look_until(struct nm_syscall *call, nm_look *look, int64_t deadline)
{
    bool was_polling = nm_current->empty_tries > 0;
    for (bool has_waited = false;; has_waited = true) {
        unsigned on = 0;
        long ready = look(call, &on, false);
        if (ready != 0)
            return ready;
        if (deadline <= nm_now) {
            if (has_waited || may_come_back_empty(on)) {
                nm_on_sched_yield(call);
                return look(call, &on, true);
            }
            deadline = NM_NEVER;
        }
        /* With no descriptors it is a sleep, perhaps between looks at the connection. */
        bool is_nap = on == 0 && was_polling && deadline != NM_NEVER;
        enum nm_wake woken = nm_wait(is_nap ? NM_ON_CONNECTION : on, deadline);
        if (woken == NM_INTERRUPTED)
            return -EINTR;
        if (is_nap)
            nm_now = NM_MAX(nm_now, deadline);
    }
}

long nm_poll_until(struct nm_syscall *call, nm_look *look, int64_t deadline, const uint64_t *mask)
{
    uint64_t blocked = nm_current->blocked_signals;
    if (mask)
        nm_current->blocked_signals = *mask;
    long result = look_until(call, look, deadline);
    if (result == -EINTR)
        nm_signals_deliver();
    nm_current->blocked_signals = blocked;
    return result;
}

int64_t nm_deadline_in_milliseconds(int milliseconds)
{
    return milliseconds < 0 ? NM_NEVER : nm_now + milliseconds * NM_MILLISECOND;
}

/* poll and ppoll */

static long look_for_poll(struct nm_syscall *call, unsigned *on, bool is_last)
{
    (void)is_last;
    return nm_poll_now((struct pollfd *)call->args[0], (unsigned)call->args[1], on);
}

long nm_on_poll(struct nm_syscall *call)
{
    if (call->number == SYS_poll)
        return nm_poll_until(call, look_for_poll, nm_deadline_in_milliseconds((int)call->args[2]),
                             NULL);
    const struct timespec *timeout = (const struct timespec *)call->args[2];
    if (!nm_is_valid_time(timeout))
        return -EINVAL;
    return nm_poll_until(call, look_for_poll, nm_deadline_after(timeout),
                         (const uint64_t *)call->args[3]);
}

/* select and pselect6 */

static const struct {
    short asked, reported;
} select_sets[] = {
    { POLLIN, POLLIN | POLLHUP | POLLERR },
    { POLLOUT, POLLOUT | POLLERR },
    { POLLPRI, POLLPRI },
};

static size_t list_selected(uint64_t *const *sets, int limit, struct pollfd *fds)
{
    size_t count = 0;
    for (int word = 0; word * 64 < limit; word++) {
        uint64_t any = 0;
        for (size_t set = 0; set < NM_COUNT(select_sets); set++)
            any |= sets[set] ? sets[set][word] : 0;
        for (; any && word * 64 + __builtin_ctzll(any) < limit; any &= any - 1) {
            int bit = __builtin_ctzll(any), events = 0;
            for (size_t set = 0; set < NM_COUNT(select_sets); set++)
                if (sets[set] && (sets[set][word] >> bit & 1))
                    events |= select_sets[set].asked;
            fds[count++] = (struct pollfd){ word * 64 + bit, (short)events, 0 };
        }
    }
    return count;
}

static bool is_selected(const struct pollfd *fd, size_t set)
{
    return (fd->events & select_sets[set].asked) && (fd->revents & select_sets[set].reported);
}

static long look_for_select(struct nm_syscall *call, unsigned *on, bool is_last)
{
    static struct pollfd fds[MAX_POLLED];
    uint64_t *const sets[] = { (uint64_t *)call->args[1], (uint64_t *)call->args[2],
                               (uint64_t *)call->args[3] };
    size_t count = list_selected(sets, NM_MIN((int)call->args[0], MAX_POLLED), fds);
    nm_poll_now(fds, count, on);
    long ready = 0;
    for (size_t i = 0; i < count; i++) {
        if (fds[i].revents & POLLNVAL)
            return -EBADF;
        for (size_t set = 0; set < NM_COUNT(select_sets); set++)
            ready += is_selected(&fds[i], set);
    }
    for (size_t i = 0; i < count && (ready || is_last); i++)
        for (size_t set = 0; set < NM_COUNT(select_sets); set++)
            if (sets[set] && !is_selected(&fds[i], set))
                sets[set][fds[i].fd / 64] &= ~((uint64_t)1 << fds[i].fd % 64);
    return ready;
}

long nm_on_select(struct nm_syscall *call)
{
    /* select's timeval is a timespec but for its unit. */
    long unit = call->number == SYS_select ? 1000 : 1;
    struct timespec *given = (struct timespec *)call->args[4], timeout = { 0 };
    if (given)
        timeout = (struct timespec){ given->tv_sec, given->tv_nsec * unit };
    if ((int)call->args[0] < 0 || timeout.tv_sec < 0 || timeout.tv_nsec < 0)
        return -EINVAL;
    const uint64_t *mask = NULL;
    if (call->number == SYS_pselect6 && call->args[5])
        mask = *(const uint64_t *const *)call->args[5];

    int64_t deadline = nm_deadline_after(given ? &timeout : NULL);
    long result = nm_poll_until(call, look_for_select, deadline, mask);
    if (given) {
        *given = nm_time_left(deadline);
        given->tv_nsec /= unit;
    }
    return result;
}
