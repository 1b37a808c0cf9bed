/* Takes over the threads that are older than the session. */
#ifndef NM_SHIM_SESSION_THREADS_ADOPTION_H
#define NM_SHIM_SESSION_THREADS_ADOPTION_H

#include "shim.h"

/* Makes the calling thread nm_current, and takes the others over where they stand. */
bool nm_adopt_threads(void);
/* From the handler of SIGSYS. */
_Noreturn void nm_give_up_thread(ucontext_t *context);
bool nm_is_thread_within(uintptr_t from, uintptr_t to);

#endif
