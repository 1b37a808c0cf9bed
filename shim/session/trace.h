/* Stacks, and the reports of faults that carry them. */
#ifndef NM_SHIM_SESSION_TRACE_H
#define NM_SHIM_SESSION_TRACE_H

#include "session.h"

enum { NM_MAX_TRACED = 64 };

/* Only frames outside libc and its kin, innermost first. */
struct nm_trace {
    size_t count;
    uintptr_t places[NM_MAX_TRACED], functions[NM_MAX_TRACED];
    uintptr_t *returns[NM_MAX_TRACED]; /* where each keeps its return address, or NULL */
};

void nm_trace_start(void);

/* Of the calling thread, through a signal's frame too. It lasts until the next call. `place` stands
 * in where no frame is found. */
const struct nm_trace *nm_trace_stack(uintptr_t place);
bool nm_is_tracing(void);
/* On a wrecked stack the unwinder faults. What it had found by then stands. */
_Noreturn void nm_trace_cut_short(void);

_Noreturn void nm_report_fault(enum nm_session_status verdict, int signal, const uintptr_t *places,
                               size_t count);

/* spins.c */

void nm_spins_start(void);
void nm_on_tick(int signal, siginfo_t *info, void *context);
/* True when the fault was a function returning into our trap. */
bool nm_take_return(ucontext_t *context);

#endif
