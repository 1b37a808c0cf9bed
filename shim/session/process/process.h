/* The working folder, umask, user ids and limits. */
#ifndef NM_SHIM_SESSION_PROCESS_PROCESS_H
#define NM_SHIM_SESSION_PROCESS_PROCESS_H

#include "session/base/calls_x86_64.h"

void nm_process_prepare_to_save(void);
void nm_process_save(void);
void nm_process_resume(void);
bool nm_process_undo(void);

long nm_on_chdir(struct nm_syscall *call);
long nm_on_umask(struct nm_syscall *call);
long nm_on_set_ids(struct nm_syscall *call);
long nm_on_prctl(struct nm_syscall *call);
long nm_on_prlimit(struct nm_syscall *call);

#endif
