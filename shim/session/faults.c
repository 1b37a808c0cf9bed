/* The signals that the kernel really delivers: faults, breakpoints, dispatched system calls, and
 * the ticks of processor time by which a spin is noticed. */
#include "session/faults.h"

#include "heap/heap.h"
#include "session/base/calls_x86_64.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/divert_x86_64.h"
#include "session/stacks/report.h"
#include "session/stacks/return_traps.h"
#include "session/stacks/trace.h"
#include "session/threads/adoption.h"
#include "session/threads/signals.h"
#include "session/threads/spins.h"
#include "session/threads/threads.h"

#include <errno.h>

enum {
    SYS_USER_DISPATCH_CODE = 2,
    STACK_REACH = 64 << 10,     /* from the stack pointer, by a frame with large buffers */
    MAX_REPEATS = 1000,         /* of one fault, by a handler that only returns */
    MAX_TICKS_IN_HANDLER = 125, /* half a second, as for any spin */
};

static unsigned ticks_in_handler;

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

/* The server gave a system call a bad address, for which the kernel would not kill it. But our
 * own frames, below the call's, are where a stack that is nearly full runs out. */
static bool is_bad_argument(uintptr_t address, const ucontext_t *context)
{
    const struct nm_syscall *call = nm_current->call;
    return call && is_in_library(nm_context_pc(context)) &&
           (address >= (uintptr_t)call || address < nm_context_sp(context) - NM_PAGE_SIZE);
}

/* A collector or a virtual machine faults on purpose. */
static void let_server_handle(int signal, siginfo_t *info, ucontext_t *context,
                              const struct nm_trace *trace)
{
    static uintptr_t last_place, last_address;
    static unsigned repeats;
    bool is_repeat =
        last_place == nm_context_pc(context) && last_address == (uintptr_t)info->si_addr;
    repeats = is_repeat ? repeats + 1 : 0;
    last_place = nm_context_pc(context);
    last_address = (uintptr_t)info->si_addr;
    ticks_in_handler = 0;

    nm_suspect_fault(signal, trace->places, trace->count);
    if (repeats == MAX_REPEATS)
        nm_convict_suspect();
    nm_signal_pass_fault(signal, info, context);
    nm_acquit_suspect();
}

static void on_fault(int signal, siginfo_t *info, void *data)
{
    ucontext_t *context = data;
    if (signal == SIGTRAP && nm_take_breakpoint(info, context))
        return;
    if (nm_is_tracing())
        nm_trace_cut_short();
    if (nm_take_return(context) || nm_heap_take_fault(info, context))
        return;
    if (!nm_current)
        nm_sys(SYS_exit_group, 1);
    uintptr_t address = (uintptr_t)info->si_addr;
    if (is_bad_argument(address, context)) {
        nm_context_fail_call(context, nm_current->call, -EFAULT);
        nm_current->call = NULL;
        return;
    }
    nm_clear_return_traps();
    nm_leave_area(context);
    if (nm_has_suspect() && nm_is_signal_stack(nm_context_sp(context)))
        nm_convict_suspect();
    nm_acquit_suspect();
    bool is_wild_jump = signal == SIGSEGV && address == nm_context_pc(context);
    if (is_wild_jump)
        nm_context_undo_jump(context);
    const struct nm_trace *trace = nm_trace_stack(nm_context_pc(context));
    bool is_near_stack_end = address - (nm_context_sp(context) - STACK_REACH) < 2 * STACK_REACH;
    if (signal == SIGSEGV && is_near_stack_end && trace->count == NM_MAX_TRACED) {
        uintptr_t function = recurring_function(trace);
        nm_report_fault(NM_SESSION_SIGNAL, signal, &function, 1);
    }
    if (is_wild_jump || signal == SIGTRAP || nm_current->call || !nm_signal_is_caught(signal))
        nm_report_fault(NM_SESSION_SIGNAL, signal, trace->places, trace->count);
    let_server_handle(signal, info, context, trace);
    nm_enter_area(context);
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    if (nm_current && nm_has_suspect() && nm_is_signal_stack(nm_context_sp(context)) &&
        ++ticks_in_handler > MAX_TICKS_IN_HANDLER)
        nm_convict_suspect();
    nm_on_tick(signal, info, context);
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
    /* A thread that is stopped leaves its place on its own stack, since all may share one for
     * signals. */
    nm_install_handler(SIGSYS, on_system_call, 0);
}

void nm_faults_catch(void)
{
    for (uint64_t left = nm_real_signals(); left; left &= left - 1) {
        int signal = __builtin_ctzll(left) + 1;
        nm_install_handler(signal,
                           signal == SIGSYS    ? on_system_call
                           : signal == SIGPROF ? on_tick
                                               : on_fault,
                           SA_ONSTACK);
    }
    nm_real_signals_unblock();
}
