/* The server's signals. The kernel knows nothing of them: a handler is called as a function, when a
 * thread comes out of a system call. */
#include "session/threads/signals.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/stacks/report.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <string.h>

enum { SIGNAL_COUNT = 64 };

#define UNBLOCKABLE (nm_signal_bit(SIGKILL) | nm_signal_bit(SIGSTOP))
#define FAULTS                                                                                     \
    (nm_signal_bit(SIGABRT) | nm_signal_bit(SIGSEGV) | nm_signal_bit(SIGBUS) |                     \
     nm_signal_bit(SIGILL) | nm_signal_bit(SIGFPE))
#define HARMLESS_BY_DEFAULT                                                                        \
    (nm_signal_bit(SIGCHLD) | nm_signal_bit(SIGURG) | nm_signal_bit(SIGWINCH) |                    \
     nm_signal_bit(SIGCONT) | nm_signal_bit(SIGSTOP) | nm_signal_bit(SIGTSTP) |                    \
     nm_signal_bit(SIGTTIN) | nm_signal_bit(SIGTTOU))

static struct nm_action actions[SIGNAL_COUNT + 1];

static bool is_signal(long number)
{
    return number >= 1 && number <= SIGNAL_COUNT;
}

static bool has_handler(int signal, sighandler_t handler)
{
    return (uintptr_t)actions[signal].handler == (uintptr_t)handler;
}

void nm_signals_start(void)
{
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        nm_sys(SYS_rt_sigaction, signal, NULL, &actions[signal], sizeof(uint64_t));
    /* Saved processes must be able to wait for their runners. */
    nm_sys(SYS_rt_sigaction, SIGCHLD, &(struct nm_action){ 0 }, NULL, sizeof(uint64_t));
}

bool nm_signal_is_ignored(int signal)
{
    return has_handler(signal, SIG_IGN) ||
           (signal == SIGCHLD && (actions[signal].flags & SA_NOCLDWAIT));
}

static bool does_nothing(int signal)
{
    return has_handler(signal, SIG_IGN) ||
           (has_handler(signal, SIG_DFL) && (nm_signal_bit(signal) & HARMLESS_BY_DEFAULT));
}

void nm_signal_raise(struct nm_thread *thread, int signal)
{
    const struct nm_thread *receiver = thread ? thread : &nm_threads[0];
    if (does_nothing(signal) && !(receiver->blocked_signals & nm_signal_bit(signal)))
        return;
    *(thread ? &thread->pending_signals : &nm_pending_signals) |= nm_signal_bit(signal);
    nm_note_event();
}

void nm_signals_forget_pending(void)
{
    nm_pending_signals = nm_current->pending_signals = 0;
}

/* The lowest of those pending in the set, or 0. */
static int take_signal(uint64_t set, siginfo_t *info)
{
    bool is_own = nm_current->pending_signals & set;
    uint64_t *source = is_own ? &nm_current->pending_signals : &nm_pending_signals;
    if (!(*source & set))
        return 0;
    int signal = __builtin_ctzll(*source & set) + 1;
    *source &= ~nm_signal_bit(signal);
    memset(info, 0, sizeof *info);
    info->si_signo = signal;
    info->si_code = is_own ? SI_TKILL : SI_USER;
    info->si_pid = nm_session.pid;
    return signal;
}

/* A connection's own process may end by its time limit, because its client has left, or because
 * its master tells it to. A helper ends when nobody reads its output. */
static bool is_orderly_death(int signal)
{
    if (nm_family && (nm_session.signals_from_relatives & nm_signal_bit(signal)))
        return !nm_is_whole_server();
    if (nm_family && signal == SIGPIPE)
        return !nm_is_whole_server() &&
               !(nm_session.broke_own_pipe && nm_session.reader_pid == nm_session.pid);
    if (signal == SIGPIPE)
        return (nm_session.is_child || nm_shared->is_launched) &&
               (nm_session.role != NM_SERVING || !nm_session.broke_own_pipe);
    return signal == SIGALRM && !nm_is_whole_server();
}

static _Noreturn void die_of(int signal)
{
    NM_PROGRESS->has_server_ended = nm_is_whole_server();
    if (nm_has_suspect() || !is_orderly_death(signal))
        nm_fault_here(NM_SESSION_SIGNAL, signal);
    if (nm_family)
        nm_session_end_member(signal);
    if (nm_session.role != NM_SERVING)
        nm_sys(SYS_kill, nm_sys(SYS_getpid), SIGKILL);
    nm_session_stop(NM_SESSION_FINISHED);
}

/* Gives the action, and leaves the mask as it is while its handler runs. */
static struct nm_action enter_handler(int signal)
{
    struct nm_action action = actions[signal];
    if (action.flags & SA_RESETHAND)
        actions[signal].handler = NULL;
    nm_current->blocked_signals |= action.mask;
    if (!(action.flags & SA_NODEFER))
        nm_current->blocked_signals |= nm_signal_bit(signal);
    return action;
}

bool nm_signal_is_caught(int signal)
{
    return !has_handler(signal, SIG_DFL) && !has_handler(signal, SIG_IGN) &&
           !(nm_current->blocked_signals & nm_signal_bit(signal));
}

void nm_signal_pass_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    uint64_t blocked = nm_current->blocked_signals;
    enter_handler(signal).handler(signal, info, context);
    nm_current->blocked_signals = blocked;
}

bool nm_signals_deliver(void)
{
    struct nm_thread *self = nm_current;
    bool restarts = true;
    siginfo_t info;
    for (int signal; (signal = take_signal(~self->blocked_signals, &info));) {
        if (does_nothing(signal))
            continue;
        if (has_handler(signal, SIG_DFL))
            die_of(signal);
        uint64_t blocked = self->blocked_signals;
        struct nm_syscall *call = self->call;
        struct nm_action action = enter_handler(signal);
        restarts &= (action.flags & SA_RESTART) != 0;
        self->call = NULL;
        nm_run_handler(&action, signal, &info);
        self->call = call;
        self->blocked_signals = blocked;
    }
    return restarts;
}

long nm_signals_exec(struct nm_syscall *call)
{
    struct nm_action ours[SIGNAL_COUNT + 1];
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
        struct nm_action action = { 0 };
        if (has_handler(signal, SIG_IGN))
            action.handler = actions[signal].handler;
        nm_sys(SYS_rt_sigaction, signal, &action, &ours[signal], sizeof(uint64_t));
    }
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &nm_current->blocked_signals, NULL, sizeof(uint64_t));
    long result = nm_pass(call);
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        if (nm_real_signals() & nm_signal_bit(signal))
            nm_sys(SYS_rt_sigaction, signal, &ours[signal], NULL, sizeof(uint64_t));
    nm_real_signals_unblock();
    return result;
}

/* Calls */

long nm_on_sigaction(struct nm_syscall *call)
{
    int signal = (int)call->args[0];
    const struct nm_action *action = (const struct nm_action *)call->args[1];
    if (!is_signal(signal) || (action && (nm_signal_bit(signal) & UNBLOCKABLE)))
        return -EINVAL;
    struct nm_action old = actions[signal];
    if (action)
        actions[signal] = *action;
    if (action && does_nothing(signal))
        nm_pending_signals &= ~nm_signal_bit(signal);
    if (call->args[2])
        *(struct nm_action *)call->args[2] = old;
    return 0;
}

long nm_on_sigprocmask(struct nm_syscall *call)
{
    const uint64_t *set = (const uint64_t *)call->args[1];
    uint64_t old = nm_current->blocked_signals;
    if (set) {
        int how = (int)call->args[0];
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        uint64_t blocked = how == SIG_BLOCK ? old | *set : how == SIG_UNBLOCK ? old & ~*set : *set;
        nm_current->blocked_signals = blocked & ~UNBLOCKABLE;
    }
    if (call->args[2])
        *(uint64_t *)call->args[2] = old;
    return 0;
}

long nm_on_sigpending(struct nm_syscall *call)
{
    *(uint64_t *)call->args[0] = nm_pending_signals | nm_current->pending_signals;
    return 0;
}

/* pause too. */
long nm_on_sigsuspend(struct nm_syscall *call)
{
    uint64_t blocked = nm_current->blocked_signals;
    if (call->number == SYS_rt_sigsuspend)
        nm_current->blocked_signals = *(const uint64_t *)call->args[0];
    while (nm_wait(NM_ON_SIGNAL, NM_NEVER) != NM_INTERRUPTED)
        continue;
    nm_signals_deliver();
    nm_current->blocked_signals = blocked;
    return -EINTR;
}

long nm_on_sigtimedwait(struct nm_syscall *call)
{
    uint64_t set = *(const uint64_t *)call->args[0];
    int64_t deadline = nm_deadline_after((const struct timespec *)call->args[2]);
    for (;;) {
        siginfo_t info;
        int signal = take_signal(set, call->args[1] ? (siginfo_t *)call->args[1] : &info);
        if (signal)
            return signal;
        if (deadline <= nm_now)
            return -EAGAIN;
        if (nm_wait(NM_ON_SIGNAL, deadline) == NM_INTERRUPTED)
            return -EINTR;
    }
}

long nm_on_sigaltstack(struct nm_syscall *call)
{
    if (call->args[1])
        *(stack_t *)call->args[1] = (stack_t){ .ss_flags = SS_DISABLE };
    return 0;
}

long nm_signal_self(struct nm_thread *thread, int signal)
{
    if (signal == 0)
        return 0;
    if (!is_signal(signal))
        return -EINVAL;
    if (nm_signal_bit(signal) & FAULTS)
        nm_fault_here(NM_SESSION_SIGNAL, signal);
    nm_signal_raise(thread, signal);
    return 0;
}

/* tkill too, which lacks the first argument. */
long nm_on_tgkill(struct nm_syscall *call)
{
    const long *args = call->args + (call->number == SYS_tgkill);
    struct nm_thread *thread = nm_thread_find((int)args[0]);
    return thread ? nm_signal_self(thread, (int)args[1]) : -ESRCH;
}
