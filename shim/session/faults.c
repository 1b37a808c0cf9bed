/* The signals that the kernel really delivers: faults, breakpoints, dispatched system calls, and
 * the ticks of processor time by which a spin is noticed. */
#include "session/faults.h"

#include "session/base/calls_x86_64.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/divert_x86_64.h"
#include "session/stacks/report.h"
#include "session/stacks/return_traps.h"
#include "session/stacks/trace.h"
#include "session/threads/adoption.h"
#include "session/threads/spins.h"
#include "session/threads/threads.h"

#include <errno.h>

enum {
    SYS_USER_DISPATCH_CODE = 2,
    STACK_REACH = 64 << 10, /* from the stack pointer, by a frame with large buffers */
};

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

void nm_faults_start(void)
{
    nm_trace_start();
    nm_return_traps_start();
    nm_spins_start();
    nm_real_signals_start();
    nm_install_handler(SIGSYS, on_system_call);
}

void nm_faults_catch(void)
{
    for (uint64_t left = nm_real_signals(); left; left &= left - 1) {
        int signal = __builtin_ctzll(left) + 1;
        nm_install_handler(signal, signal == SIGSYS    ? on_system_call
                                   : signal == SIGPROF ? nm_on_tick
                                                       : on_fault);
    }
    nm_real_signals_unblock();
}
