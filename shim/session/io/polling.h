/* Waiting for descriptors. */
#ifndef NM_SHIM_SESSION_IO_POLLING_H
#define NM_SHIM_SESSION_IO_POLLING_H

#include "session/base/calls_x86_64.h"

#include <poll.h>

/* 0 once the descriptor is ready, or else what the call should return. */
long nm_await(long fd, short events, bool is_nonblocking);
/* The same, asking the kernel whether the descriptor blocks. */
long nm_await_kernel(long fd, short events, int message_flags);

/* A look at some descriptors. It writes its results when there are any, or when it is the last. */
typedef long nm_look(struct nm_syscall *call, unsigned *on, bool is_last);
long nm_poll_until(struct nm_syscall *call, nm_look *look, int64_t deadline, const uint64_t *mask);
int64_t nm_deadline_in_milliseconds(int milliseconds);

long nm_on_poll(struct nm_syscall *call);
long nm_on_select(struct nm_syscall *call);

#endif
