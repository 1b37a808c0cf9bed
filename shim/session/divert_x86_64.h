/* Turns the server's system calls into calls of the dispatcher. */
#ifndef NM_SHIM_SESSION_DIVERT_X86_64_H
#define NM_SHIM_SESSION_DIVERT_X86_64_H

#include "shim.h"

void nm_call_entry(void);

/* Makes libc's system calls jump to nm_call_entry, which is far quicker than a signal. It leaves
 * alone any place where `is_in_use` says that a thread stands. */
void nm_divert_libc(bool (*is_in_use)(uintptr_t from, uintptr_t to));

/* For the others, from the handler of SIGSYS. */
void nm_context_enter_call(ucontext_t *context);

#endif
