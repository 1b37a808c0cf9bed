/* Calls that make descriptors or change files. */
#ifndef NM_SHIM_SESSION_IO_FILES_H
#define NM_SHIM_SESSION_IO_FILES_H

#include "session/base/calls_x86_64.h"

long nm_on_open(struct nm_syscall *call);
long nm_on_file_change(struct nm_syscall *call);
long nm_on_pwrite(struct nm_syscall *call);
long nm_on_file_position(struct nm_syscall *call);
long nm_on_new_channel(struct nm_syscall *call);
long nm_on_new_pair(struct nm_syscall *call);
long nm_on_new_device(struct nm_syscall *call);

#endif
