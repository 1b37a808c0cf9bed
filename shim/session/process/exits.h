/* The end of a thread, or of the process. */
#ifndef NM_SHIM_SESSION_PROCESS_EXITS_H
#define NM_SHIM_SESSION_PROCESS_EXITS_H

#include "session/base/calls_x86_64.h"

long nm_on_exit(struct nm_syscall *call);
long nm_on_exit_group(struct nm_syscall *call);

#endif
