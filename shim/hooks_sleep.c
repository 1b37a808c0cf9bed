/* Skips the sleeps of a server that runs on the real clock. Only threads that accept or receive
 * are hurried, and only so often in a session: a thread that sleeps in a loop would spin. */
#include "heap/heap.h"
#include "shim.h"

#include <poll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static __thread bool is_serving __attribute__((tls_model("initial-exec")));

void nm_note_serving_thread(void)
{
    is_serving = true;
}

static bool skips_sleep(void)
{
    if (!is_serving || nm_shared->sleeps_to_skip <= 0)
        return false;
    nm_shared->sleeps_to_skip--;
    /* It may be waiting for another thread. */
    nm_sys(SYS_sched_yield);
    return true;
}

NM_HOOK unsigned sleep(unsigned seconds)
{
    return skips_sleep() ? 0 : NM_NEXT(sleep)(seconds);
}

NM_HOOK int usleep(useconds_t microseconds)
{
    return skips_sleep() ? 0 : NM_NEXT(usleep)(microseconds);
}

NM_HOOK int nanosleep(const struct timespec *duration, struct timespec *left)
{
    return skips_sleep() ? 0 : NM_NEXT(nanosleep)(duration, left);
}

NM_HOOK int clock_nanosleep(clockid_t clock, int flags, const struct timespec *duration,
                            struct timespec *left)
{
    return skips_sleep() ? 0 : NM_NEXT(clock_nanosleep)(clock, flags, duration, left);
}

NM_HOOK int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    nm_heap_check();
    return count == 0 && timeout > 0 && skips_sleep() ? 0 : NM_NEXT(poll)(fds, count, timeout);
}

NM_HOOK int select(int count, fd_set *readers, fd_set *writers, fd_set *urgent,
                   struct timeval *timeout)
{
    nm_heap_check();
    if ((count > 0 && (readers || writers || urgent)) || !timeout || !skips_sleep())
        return NM_NEXT(select)(count, readers, writers, urgent, timeout);
    *timeout = (struct timeval){ 0 };
    return 0;
}

NM_HOOK int pselect(int count, fd_set *readers, fd_set *writers, fd_set *urgent,
                    const struct timespec *timeout, const sigset_t *set)
{
    static const struct timespec no_time;
    nm_heap_check();
    if ((count == 0 || !(readers || writers || urgent)) && timeout && skips_sleep())
        timeout = &no_time;
    sigset_t copy;
    return NM_NEXT(pselect)(count, readers, writers, urgent, timeout,
                            nm_without_our_signals(set, &copy));
}
