/* Calls that change the address space, and their undoing. */
#ifndef NM_SHIM_SESSION_MEMORY_MAPPINGS_H
#define NM_SHIM_SESSION_MEMORY_MAPPINGS_H

#include "session/base/calls_x86_64.h"

void nm_mappings_start(void);
/* Even memory that the server has kept from forks, or shares with them. */
void nm_mappings_let_fork_copy(void);
/* Records the address space, in a process that will run no more of the server. */
bool nm_mappings_save(void);
bool nm_mappings_undo(void);

long nm_on_brk(struct nm_syscall *call);
long nm_on_mmap(struct nm_syscall *call);
long nm_on_munmap(struct nm_syscall *call);
long nm_on_mprotect(struct nm_syscall *call);
long nm_on_mremap(struct nm_syscall *call);
long nm_on_madvise(struct nm_syscall *call);

#endif
