/* Calls that read or set a descriptor's flags. */
#ifndef NM_SHIM_SESSION_IO_CONTROLS_H
#define NM_SHIM_SESSION_IO_CONTROLS_H

#include "session/base/calls_x86_64.h"

long nm_on_fcntl(struct nm_syscall *call);
long nm_on_ioctl(struct nm_syscall *call);

#endif
