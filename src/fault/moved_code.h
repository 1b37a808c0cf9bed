/* A task may be stopped in code that we have moved aside (see shim/area.h). */
#ifndef NM_FAULT_MOVED_CODE_H
#define NM_FAULT_MOVED_CODE_H

#include "fault/stack.h"

/* Sets the stack's moved_from and pushed, from its registers and maps. */
void nm_moved_code_trace_back(struct nm_stack *stack, pid_t tid);

#endif
