/* Processes that the server starts. */
#ifndef NM_SHIM_SESSION_PROCESS_CHILDREN_H
#define NM_SHIM_SESSION_PROCESS_CHILDREN_H

#include "session/base/calls_x86_64.h"
#include "session/base/state.h"

bool nm_has_children(void);
bool nm_is_child(long pid);
bool nm_has_running_child(void);
/* Turns the kernel's SIGCHLD into the server's. True when a child has ended. */
bool nm_children_check(void);
void nm_children_kill(void);
/* In a new child that can go no further: its parent runs again, unless the child now serves. */
void nm_child_take_role(enum nm_process_role role);

long nm_on_clone(struct nm_syscall *call);
long nm_on_fork(struct nm_syscall *call);
long nm_on_exec(struct nm_syscall *call);
long nm_on_wait(struct nm_syscall *call);
long nm_on_kill(struct nm_syscall *call);

#endif
