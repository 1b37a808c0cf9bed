/* The calls on epoll sets. */
#ifndef NM_SHIM_SESSION_IO_EPOLL_H
#define NM_SHIM_SESSION_IO_EPOLL_H

#include "session/base/calls_x86_64.h"

long nm_on_epoll_create(struct nm_syscall *call);
long nm_on_epoll_ctl(struct nm_syscall *call);
long nm_on_epoll_wait(struct nm_syscall *call);

#endif
