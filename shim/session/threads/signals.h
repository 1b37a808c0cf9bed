/* The server's own signals. */
#ifndef NM_SHIM_SESSION_THREADS_SIGNALS_H
#define NM_SHIM_SESSION_THREADS_SIGNALS_H

#include "session/base/calls_x86_64.h"
#include "session/threads/threads.h"

void nm_signals_start(void);
/* To the process, where thread is NULL. */
void nm_signal_raise(struct nm_thread *thread, int signal);
bool nm_signal_is_ignored(int signal);
/* True when an interrupted call should be made again. */
bool nm_signals_deliver(void);
/* Whether the kernel would hand a fault with this signal to the server. */
bool nm_signal_is_caught(int signal);
/* Runs that handler, from ours. */
void nm_signal_pass_fault(int signal, siginfo_t *info, ucontext_t *context);
void nm_signals_forget_pending(void);
/* As kill does, with its result. A fault's signal ends the session. */
long nm_signal_self(struct nm_thread *thread, int signal);
/* Makes the call with the server's mask and ignored signals, for the new program to inherit. */
long nm_signals_exec(struct nm_syscall *call);

long nm_on_sigaction(struct nm_syscall *call);
long nm_on_sigprocmask(struct nm_syscall *call);
long nm_on_sigpending(struct nm_syscall *call);
long nm_on_sigsuspend(struct nm_syscall *call);
long nm_on_sigtimedwait(struct nm_syscall *call);
long nm_on_sigaltstack(struct nm_syscall *call);
long nm_on_tgkill(struct nm_syscall *call);

#endif
