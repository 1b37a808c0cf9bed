/* Turns a fault on a fence into an incident. */
#ifndef NM_SHIM_HEAP_ACCESSES_H
#define NM_SHIM_HEAP_ACCESSES_H

/* Puts our handler of SIGSEGV in front of whichever the server has by now. */
void nm_catch_fence_faults(void);

#endif
