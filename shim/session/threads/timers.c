#include "session/threads/timers.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <sys/time.h>

enum { MICROSECOND = 1000 };

static int64_t alarm_deadline = NM_NEVER, alarm_interval;

/* Sleeps */

static long sleep_until(int64_t deadline, struct timespec *left)
{
    /* A thread that looks at the connection between sleeps is waiting for it. */
    unsigned on = nm_current->empty_tries ? NM_ON_CONNECTION : 0;
    if (nm_wait(on, deadline) != NM_INTERRUPTED) {
        nm_now = NM_MAX(nm_now, deadline);
        return 0;
    }
    if (left)
        *left = nm_time_left(deadline);
    return -EINTR;
}

long nm_on_nanosleep(struct nm_syscall *call)
{
    const struct timespec *duration = (const struct timespec *)call->args[0];
    if (!duration || !nm_is_valid_time(duration))
        return duration ? -EINVAL : -EFAULT;
    return sleep_until(nm_deadline_after(duration), (struct timespec *)call->args[1]);
}

long nm_on_clock_nanosleep(struct nm_syscall *call)
{
    const struct timespec *time = (const struct timespec *)call->args[2];
    if (!time || !nm_is_valid_time(time))
        return time ? -EINVAL : -EFAULT;
    if (call->args[1] & TIMER_ABSTIME)
        return sleep_until(nm_deadline_at((clockid_t)call->args[0], time), NULL);
    return sleep_until(nm_deadline_after(time), (struct timespec *)call->args[3]);
}

/* The alarm */

static int64_t nanoseconds_of_timeval(struct timeval time)
{
    return nm_nanoseconds_of(&(struct timespec){ time.tv_sec, time.tv_usec * MICROSECOND });
}

static struct timeval timeval_of(int64_t nanoseconds)
{
    return (struct timeval){ nanoseconds / NM_SECOND, nanoseconds % NM_SECOND / MICROSECOND };
}

static void set_alarm(const struct itimerval *timer)
{
    int64_t delay = nanoseconds_of_timeval(timer->it_value);
    alarm_deadline = delay ? nm_now + delay : NM_NEVER;
    alarm_interval = nanoseconds_of_timeval(timer->it_interval);
}

static struct itimerval read_alarm(void)
{
    int64_t left = alarm_deadline == NM_NEVER ? 0 : NM_MAX(alarm_deadline - nm_now, MICROSECOND);
    return (struct itimerval){ timeval_of(alarm_interval), timeval_of(left) };
}

void nm_alarm_start(void)
{
    struct itimerval off = { 0 }, timer = { 0 };
    nm_sys(SYS_setitimer, ITIMER_REAL, &off, &timer);
    set_alarm(&timer);
}

int64_t nm_alarm_deadline(void)
{
    return alarm_deadline;
}

void nm_alarm_ring_if_due(void)
{
    if (alarm_deadline > nm_now)
        return;
    alarm_deadline = alarm_interval ? nm_now + alarm_interval : NM_NEVER;
    nm_signal_raise(NULL, SIGALRM);
}

void nm_alarm_cancel(void)
{
    alarm_deadline = NM_NEVER;
}

long nm_on_alarm(struct nm_syscall *call)
{
    struct timeval left = read_alarm().it_value;
    set_alarm(&(struct itimerval){ .it_value.tv_sec = (unsigned)call->args[0] });
    return left.tv_sec + (left.tv_usec >= 500000 || (left.tv_sec == 0 && left.tv_usec > 0));
}

/* The timers that count processor time are accepted, and never expire. */
long nm_on_getitimer(struct nm_syscall *call)
{
    *(struct itimerval *)call->args[1] =
        (int)call->args[0] == ITIMER_REAL ? read_alarm() : (struct itimerval){ 0 };
    return 0;
}

long nm_on_setitimer(struct nm_syscall *call)
{
    struct itimerval old = { 0 };
    if ((int)call->args[0] == ITIMER_REAL) {
        old = read_alarm();
        set_alarm(call->args[1] ? (const struct itimerval *)call->args[1]
                                : &(struct itimerval){ 0 });
    }
    if (call->args[2])
        *(struct itimerval *)call->args[2] = old;
    return 0;
}

/* Nor do these. */
long nm_on_timer_create(struct nm_syscall *call)
{
    *(int *)call->args[2] = 0;
    return 0;
}
