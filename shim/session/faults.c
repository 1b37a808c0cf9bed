/* The signals that the kernel really delivers: faults, breakpoints, dispatched system calls, and
 * the ticks of processor time by which a spin is noticed. */
#include "trace.h"

enum { SIGNAL_STACK_SIZE = 256 << 10, SYS_USER_DISPATCH_CODE = 2, STACK_REACH = 64 << 10 };

static const int caught_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF };

static stack_t signal_stack;

static bool is_in_library(uintptr_t address)
{
    return nm_object_at(address) == nm_object_at((uintptr_t)is_in_library);
}

/* Where a recursion runs out of stack is chance. Which functions recur is not. */
static uintptr_t recurring_function(const struct nm_trace *trace)
{
    uintptr_t lowest = UINTPTR_MAX;
    for (size_t i = NM_MAX_TRACED / 2; i < NM_MAX_TRACED; i++)
        lowest = NM_MIN(lowest, trace->functions[i]);
    return lowest;
}

static void on_fault(int signal, siginfo_t *info, void *data)
{
    ucontext_t *context = data;
    if (signal == SIGTRAP && nm_take_breakpoint(info, context))
        return;
    if (nm_is_tracing())
        nm_trace_cut_short();
    if (nm_take_return(context))
        return;
    if (!nm_current)
        nm_sys(SYS_exit_group, 1);
    /* The server gave a system call a bad address, for which the kernel would not kill it. */
    if (nm_current->call && is_in_library(nm_context_pc(context))) {
        nm_context_fail_call(context, nm_current->call, -EFAULT);
        nm_current->call = NULL;
        return;
    }
    nm_clear_return_traps();
    uintptr_t address = (uintptr_t)info->si_addr;
    if (signal == SIGSEGV && address == nm_context_pc(context))
        nm_context_undo_jump(context);
    const struct nm_trace *trace = nm_trace_stack(nm_context_pc(context));
    bool is_near_stack_end = address - (nm_context_sp(context) - STACK_REACH) < 2 * STACK_REACH;
    if (signal == SIGSEGV && is_near_stack_end && trace->count == NM_MAX_TRACED) {
        uintptr_t function = recurring_function(trace);
        nm_report_fault(NM_SESSION_SIGNAL, signal, &function, 1);
    }
    nm_report_fault(NM_SESSION_SIGNAL, signal, trace->places, trace->count);
}

static void on_system_call(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    if (info->si_code == SYS_USER_DISPATCH_CODE)
        nm_context_enter_call(context);
    else if (info->si_code == SI_TKILL && !nm_session.is_running)
        nm_give_up_thread(context);
    else if (info->si_code > 0)
        nm_session_give_up("its seccomp filter forbids a call that snapshots need");
}

/* Setting up */

static uint64_t blocked_signals(void)
{
    uint64_t blocked = UINT64_MAX;
    for (size_t i = 0; i < NM_COUNT(caught_signals); i++)
        blocked &= ~nm_signal_bit(caught_signals[i]);
    return blocked;
}

void nm_faults_start(void)
{
    nm_trace_start();
    nm_spins_start();
    signal_stack = (stack_t){ .ss_sp = nm_keep(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
    nm_install_handler(SIGSYS, on_system_call);
}

void nm_faults_catch(void)
{
    for (size_t i = 0; i < NM_COUNT(caught_signals); i++) {
        int signal = caught_signals[i];
        nm_install_handler(signal, signal == SIGSYS    ? on_system_call
                                   : signal == SIGPROF ? nm_on_tick
                                                       : on_fault);
    }
    nm_faults_unblock();
}

void nm_faults_unblock(void)
{
    uint64_t blocked = blocked_signals();
    nm_sys(SYS_sigaltstack, &signal_stack);
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
}

bool nm_is_signal_stack(uintptr_t address)
{
    return address - (uintptr_t)signal_stack.ss_sp < signal_stack.ss_size;
}

void nm_faults_fit_context(ucontext_t *context)
{
    context->uc_sigmask.__val[0] = blocked_signals();
    context->uc_stack = signal_stack;
}
