/* The dispatcher: hands each system call of the server to the part that knows it. */
#ifndef NM_SHIM_SESSION_CALLS_H
#define NM_SHIM_SESSION_CALLS_H

#include "session/base/calls_x86_64.h"

long nm_call_handle(struct nm_syscall *call);

#endif
