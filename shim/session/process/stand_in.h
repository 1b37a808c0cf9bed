/* Lets a session give up privileges in a way that can be undone. */
#ifndef NM_SHIM_SESSION_PROCESS_STAND_IN_H
#define NM_SHIM_SESSION_PROCESS_STAND_IN_H

#include "session/base/calls_x86_64.h"

void nm_stand_in_start(void);
/* In a saved process, whose only thread is the one that was the stand-in. */
void nm_stand_in_forget(void);
/* Returns only when there is none to end. Otherwise the old thread goes on, in `afterwards`. */
void nm_stand_in_end(void (*afterwards)(void));
long nm_on_privilege_change(struct nm_syscall *call);

#endif
