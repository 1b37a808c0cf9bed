#include "session/base/real_signals.h"

#include "session/base/keep.h"

/* For the unwinder, under a breakpoint's frame, under a tick's. */
enum { SIGNAL_STACK_SIZE = 256 << 10 };

static const int caught_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF };

static stack_t signal_stack;

uint64_t nm_real_signals(void)
{
    uint64_t set = 0;
    for (size_t i = 0; i < NM_COUNT(caught_signals); i++)
        set |= nm_signal_bit(caught_signals[i]);
    return set;
}

void nm_real_signals_start(void)
{
    signal_stack = (stack_t){ .ss_sp = nm_keep(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
}

void nm_real_signals_unblock(void)
{
    uint64_t blocked = ~nm_real_signals();
    nm_sys(SYS_sigaltstack, &signal_stack);
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
}

bool nm_is_signal_stack(uintptr_t address)
{
    return address - (uintptr_t)signal_stack.ss_sp < signal_stack.ss_size;
}

void nm_real_signals_fit_context(ucontext_t *context)
{
    context->uc_sigmask.__val[0] = ~nm_real_signals();
    context->uc_stack = signal_stack;
}
