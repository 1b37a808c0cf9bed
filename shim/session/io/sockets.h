/* The calls that set sockets up. */
#ifndef NM_SHIM_SESSION_IO_SOCKETS_H
#define NM_SHIM_SESSION_IO_SOCKETS_H

#include "session/base/calls_x86_64.h"

long nm_on_socket(struct nm_syscall *call);
long nm_on_bind(struct nm_syscall *call);
long nm_on_listen(struct nm_syscall *call);
long nm_on_accept(struct nm_syscall *call);
long nm_on_connect(struct nm_syscall *call);
long nm_on_shutdown(struct nm_syscall *call);
long nm_on_socket_name(struct nm_syscall *call);
long nm_on_getsockopt(struct nm_syscall *call);
long nm_on_setsockopt(struct nm_syscall *call);

#endif
