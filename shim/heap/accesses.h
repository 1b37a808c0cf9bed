/* Turns an access to a fence into an incident. */
#ifndef NM_SHIM_HEAP_ACCESSES_H
#define NM_SHIM_HEAP_ACCESSES_H

#include <stddef.h>

/* Reports it if they start in a fenced block, and do not end there or it is freed. */
void nm_check_sent_bytes(const void *bytes, size_t size, void *caller);

/* Puts our handler of SIGSEGV in front of whichever the server has by now. */
void nm_catch_fence_faults(void);

#endif
