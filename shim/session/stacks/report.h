/* Ends a session with a fault, and tells nearmiss where it was. */
#ifndef NM_SHIM_SESSION_STACKS_REPORT_H
#define NM_SHIM_SESSION_STACKS_REPORT_H

#include "shim.h"

_Noreturn void nm_report_fault(enum nm_session_status verdict, int signal, const uintptr_t *places,
                               size_t count);

/* Ends the session, with the calling thread's stack as the place. */
_Noreturn void nm_fault_here(enum nm_session_status verdict, int signal);

#endif
