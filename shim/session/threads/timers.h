/* Sleeps and the alarm, on the session's clock. */
#ifndef NM_SHIM_SESSION_THREADS_TIMERS_H
#define NM_SHIM_SESSION_THREADS_TIMERS_H

#include "session/base/calls_x86_64.h"

/* Takes over an alarm that the kernel holds. */
void nm_alarm_start(void);
int64_t nm_alarm_deadline(void);
void nm_alarm_ring_if_due(void);
void nm_alarm_cancel(void);

long nm_on_nanosleep(struct nm_syscall *call);
long nm_on_clock_nanosleep(struct nm_syscall *call);
long nm_on_alarm(struct nm_syscall *call);
long nm_on_setitimer(struct nm_syscall *call);
long nm_on_getitimer(struct nm_syscall *call);
long nm_on_timer_create(struct nm_syscall *call);

#endif
