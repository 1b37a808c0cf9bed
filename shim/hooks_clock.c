/* libc reads the clock without a system call, so a session's clock needs hooks. */
#include "session/base/clock.h"
#include "session/base/state.h"

#include <string.h>
#include <sys/time.h>

NM_HOOK int clock_gettime(clockid_t clock, struct timespec *out)
{
    if (!nm_session.is_running)
        return NM_NEXT(clock_gettime)(clock, out);
    nm_clock_read(clock, out);
    return 0;
}

NM_HOOK int gettimeofday(struct timeval *restrict out, void *restrict zone)
{
    if (!nm_session.is_running)
        return NM_NEXT(gettimeofday)(out, zone);
    struct timespec now;
    nm_clock_read(CLOCK_REALTIME, &now);
    if (zone)
        memset(zone, 0, sizeof(struct timezone));
    /* The header says that it is never NULL; the function allows it. */
    struct timeval *volatile wanted = out;
    if (wanted)
        *out = (struct timeval){ now.tv_sec, now.tv_nsec / 1000 };
    return 0;
}

NM_HOOK time_t time(time_t *out)
{
    if (!nm_session.is_running)
        return NM_NEXT(time)(out);
    struct timespec now;
    nm_clock_read(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}
