/* The calls that read and write. */
#ifndef NM_SHIM_SESSION_IO_TRANSFER_H
#define NM_SHIM_SESSION_IO_TRANSFER_H

#include "session/base/calls_x86_64.h"

long nm_on_read(struct nm_syscall *call);
long nm_on_write(struct nm_syscall *call);
long nm_on_many_messages(struct nm_syscall *call);
long nm_on_sendfile(struct nm_syscall *call);

#endif
