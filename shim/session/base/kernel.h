/* The way of the server's system calls to the library, and on to the kernel. */
#ifndef NM_SHIM_SESSION_BASE_KERNEL_H
#define NM_SHIM_SESSION_BASE_KERNEL_H

#include "session/base/calls_x86_64.h"

/* From a handler: make the call again, once signals have been delivered. */
enum { NM_RESTART = -512 };

/* Makes the kernel send us the calls that nm_divert_libc does not catch. A fork forgets this. */
bool nm_dispatch_calls(void);
/* Lets the kernel carry out the call. */
long nm_pass(struct nm_syscall *call);

#endif
