/* Takes over the threads that are older than the session. */
#ifndef NM_SHIM_SESSION_THREADS_ADOPTION_H
#define NM_SHIM_SESSION_THREADS_ADOPTION_H

#include "session/threads/threads.h"

/* Makes the calling thread nm_current, and takes the others over where they stand. */
bool nm_adopt_threads(void);
/* The thread will first run from where a signal stopped it. */
void nm_adopt_context(struct nm_thread *thread, ucontext_t *context);
/* From the handler of SIGSYS. */
_Noreturn void nm_give_up_thread(ucontext_t *context);
bool nm_is_thread_within(uintptr_t from, uintptr_t to);

#endif
