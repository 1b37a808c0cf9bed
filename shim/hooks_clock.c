/* libc reads the clock without a system call, so a session's clock needs hooks. */
#include "session/base/clock.h"
#include "session/base/state.h"

#include <string.h>
#include <sys/time.h>

/* On the real clock. */
static int64_t seconds_skipped(void)
{
    return nm_shared ? nm_shared->heap.seconds_skipped : 0;
}

NM_HOOK int clock_gettime(clockid_t clock, struct timespec *out)
{
    if (!nm_session.is_running) {
        int result = NM_NEXT(clock_gettime)(clock, out);
        if (result == 0)
            out->tv_sec += seconds_skipped();
        return result;
    }
    nm_clock_read(clock, out);
    return 0;
}

NM_HOOK int gettimeofday(struct timeval *restrict out, void *restrict zone)
{
    /* The header says that it is never NULL; the function allows it. */
    struct timeval *volatile wanted = out;
    if (!nm_session.is_running) {
        int result = NM_NEXT(gettimeofday)(out, zone);
        if (result == 0 && wanted)
            out->tv_sec += seconds_skipped();
        return result;
    }
    struct timespec now;
    nm_clock_read(CLOCK_REALTIME, &now);
    if (zone)
        memset(zone, 0, sizeof(struct timezone));
    if (wanted)
        *out = (struct timeval){ now.tv_sec, now.tv_nsec / 1000 };
    return 0;
}

NM_HOOK time_t time(time_t *out)
{
    struct timespec now;
    if (nm_session.is_running)
        nm_clock_read(CLOCK_REALTIME, &now);
    else
        now.tv_sec = NM_NEXT(time)(NULL) + seconds_skipped();
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}
