/* The signals that the kernel delivers during a session, and the stack that they come on. */
#ifndef NM_SHIM_SESSION_BASE_REAL_SIGNALS_H
#define NM_SHIM_SESSION_BASE_REAL_SIGNALS_H

#include "shim.h"

void nm_real_signals_start(void);
uint64_t nm_real_signals(void);
/* Sets the mask and the stack, which each kernel thread has for itself. */
void nm_real_signals_unblock(void);
/* Makes a signal's context return to that mask and stack. */
void nm_real_signals_fit_context(ucontext_t *context);
bool nm_is_signal_stack(uintptr_t address);

#endif
