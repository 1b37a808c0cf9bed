#include "session/base/clock.h"

#include "session/base/calls_x86_64.h"

/* Enough for a loop that waits on the clock to end, and for two readings to differ in a timeval. */
enum { READING_TIME = 1000 };

/* Far beyond any session, and far from overflow. */
#define MAX_SECONDS (INT64_C(1) << 32)

int64_t nm_now;

static int64_t real_start, monotonic_start;

int64_t nm_nanoseconds_of(const struct timespec *time)
{
    return NM_MAX(NM_MIN(time->tv_sec, MAX_SECONDS), 0) * NM_SECOND + time->tv_nsec;
}

static struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){ nanoseconds / NM_SECOND, nanoseconds % NM_SECOND };
}

static int64_t start_of(clockid_t clock)
{
    bool is_real = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
                   clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
    return is_real ? real_start : monotonic_start;
}

void nm_clock_read(clockid_t clock, struct timespec *out)
{
    nm_now += READING_TIME;
    *out = timespec_of(start_of(clock) + nm_now);
}

bool nm_is_valid_time(const struct timespec *time)
{
    return !time || (time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < NM_SECOND);
}

int64_t nm_deadline_after(const struct timespec *duration)
{
    return duration ? nm_now + nm_nanoseconds_of(duration) : NM_NEVER;
}

int64_t nm_deadline_at(clockid_t clock, const struct timespec *time)
{
    return time ? nm_nanoseconds_of(time) - start_of(clock) : NM_NEVER;
}

struct timespec nm_time_left(int64_t deadline)
{
    return timespec_of(NM_MAX(deadline - nm_now, 0));
}

long nm_on_clock_gettime(struct nm_syscall *call)
{
    nm_clock_read((clockid_t)call->args[0], (struct timespec *)call->args[1]);
    return 0;
}

void nm_clock_start(void)
{
    struct timespec time = { 0 };
    nm_sys(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    monotonic_start = nm_nanoseconds_of(&time);
    /* On a whole second, so that a session meets the next one at the same point in every run. */
    nm_sys(SYS_clock_gettime, CLOCK_REALTIME, &time);
    real_start = (time.tv_sec + 1) * NM_SECOND;
}

void nm_clock_lead(struct nm_family *family)
{
    family->real_start = real_start;
    family->monotonic_start = monotonic_start;
}

void nm_clock_follow(const struct nm_family *family)
{
    real_start = family->real_start;
    monotonic_start = family->monotonic_start;
    nm_now = NM_MAX(nm_now, family->now);
}
