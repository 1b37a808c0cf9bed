/* The session's clock, in nanoseconds since it started. It moves a little at each reading and each
 * step, and jumps over sleeps. */
#ifndef NM_SHIM_SESSION_BASE_CLOCK_H
#define NM_SHIM_SESSION_BASE_CLOCK_H

#include "session/base/calls_x86_64.h"

#include <time.h>

#define NM_NEVER INT64_MAX
#define NM_MILLISECOND INT64_C(1000000)
#define NM_SECOND (1000 * NM_MILLISECOND)

extern int64_t nm_now;

void nm_clock_start(void);
/* All members have one clock. It starts when the last of the first ones has joined. */
void nm_clock_lead(struct nm_family *family);
void nm_clock_follow(const struct nm_family *family);
void nm_clock_read(clockid_t clock, struct timespec *out);
/* NM_NEVER for NULL. */
int64_t nm_deadline_after(const struct timespec *duration);
int64_t nm_deadline_at(clockid_t clock, const struct timespec *time);
struct timespec nm_time_left(int64_t deadline);
bool nm_is_valid_time(const struct timespec *time);

int64_t nm_nanoseconds_of(const struct timespec *time);

long nm_on_clock_gettime(struct nm_syscall *call);

#endif
