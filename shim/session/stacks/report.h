/* Ends a session with a fault, and tells nearmiss where it was. */
#ifndef NM_SHIM_SESSION_STACKS_REPORT_H
#define NM_SHIM_SESSION_STACKS_REPORT_H

#include "shim.h"

/* Where there is a suspect, that is reported instead. */
_Noreturn void nm_report_fault(enum nm_session_status verdict, int signal, const uintptr_t *places,
                               size_t count);

/* Ends the session, with the calling thread's stack as the place. */
_Noreturn void nm_fault_here(enum nm_session_status verdict, int signal);

/* The same for the whole server's exit with a failure, which spoils nothing. */
_Noreturn void nm_report_exit(int status);

/* A suspect is a fault for which the server has a handler. It stands unless the server goes back
 * to work, by returning from the handler or by a jump. */
void nm_suspect_fault(int signal, const uintptr_t *places, size_t count);
bool nm_has_suspect(void);
void nm_acquit_suspect(void);
_Noreturn void nm_convict_suspect(void);

/* Before a thread waits, and before the process exits. Each returns unless the suspect stands. */
void nm_try_suspect_at_wait(void);
void nm_try_suspect_at_exit(int status);

#endif
