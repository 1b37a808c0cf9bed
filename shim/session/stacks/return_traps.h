/* Learns which functions of a stack return, by making each return into a trap. */
#ifndef NM_SHIM_SESSION_STACKS_RETURN_TRAPS_H
#define NM_SHIM_SESSION_STACKS_RETURN_TRAPS_H

#include "shim.h"

void nm_return_traps_start(void);

/* On the calling thread's stack. `place` is as for nm_trace_stack. */
void nm_set_return_traps(uintptr_t place);
bool nm_has_return_traps(void);
/* True when the fault was a function returning into our trap. */
bool nm_take_return(ucontext_t *context);
/* Before a stack is read or saved. */
void nm_clear_return_traps(void);
/* After a rewind, which has put the stack back. */
void nm_forget_return_traps(void);
/* Of those that were last trapped, innermost first. */
size_t nm_unreturned_functions(const uintptr_t **out);

#endif
