/* Walks the server's stacks. */
#ifndef NM_SHIM_SESSION_STACKS_TRACE_H
#define NM_SHIM_SESSION_STACKS_TRACE_H

#include "shim.h"

/* Deep enough that the outer half of an endless recursion holds its whole cycle. */
enum { NM_MAX_TRACED = 64 };

/* Only frames outside libc and its kin, innermost first. */
struct nm_trace {
    size_t count;
    uintptr_t places[NM_MAX_TRACED], functions[NM_MAX_TRACED];
    uintptr_t *returns[NM_MAX_TRACED]; /* where each keeps its return address, or NULL */
};

/* Early, while the server can still see the file. */
void nm_load_unwinder(void);
void nm_trace_start(void);

/* Of the calling thread, through a signal's frame too. It lasts until the next call. `place` stands
 * in where no frame is found. */
const struct nm_trace *nm_trace_stack(uintptr_t place);
bool nm_is_tracing(void);
/* On a wrecked stack the unwinder faults. What it had found by then stands. */
_Noreturn void nm_trace_cut_short(void);

#endif
