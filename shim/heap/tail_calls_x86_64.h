/* A function that ends by jumping to free or strcpy has left the stack by then. The call that its
 * own caller made still names it. */
#ifndef NM_SHIM_HEAP_TAIL_CALLS_X86_64_H
#define NM_SHIM_HEAP_TAIL_CALLS_X86_64_H

#include "shim.h"

/* The function of the object's own that the call before that address goes to; 0 where it goes to
 * another object, or is not direct. */
uintptr_t nm_direct_callee(const struct nm_object *object, uintptr_t return_address);

#endif
