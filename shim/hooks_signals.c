/* The kernel kills a process that traps while SIGTRAP is blocked or has no handler. So that signal
 * stays ours and stays out of every mask, as does SIGSYS where a session may need it, and
 * SIGSEGV where a fence may. */
#include "heap/heap.h"
#include "session/session.h"

#include <poll.h>
#include <sys/epoll.h>

static bool catches_breakpoints;
static struct sigaction server_action; /* for SIGTRAP, held here in place of the kernel */

static uint64_t our_signals(void)
{
    return (catches_breakpoints ? nm_signal_bit(SIGTRAP) : 0) |
           (nm_shared && nm_shared->session.wanted ? nm_signal_bit(SIGSYS) : 0) |
           (nm_shared && nm_shared->heap.wanted ? nm_signal_bit(SIGSEGV) : 0);
}

const sigset_t *nm_without_our_signals(const sigset_t *set, sigset_t *copy)
{
    if (!set || !(set->__val[0] & our_signals()))
        return set;
    *copy = *set;
    copy->__val[0] &= ~our_signals();
    return copy;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    if (nm_take_breakpoint(info, context))
        return;
    if (nm_shared->session.is_recruiting && info->si_code == SI_USER)
        nm_session_join(context);
    const struct sigaction *action = &server_action;
    if (action->sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) {
        NM_NEXT(signal)(SIGTRAP, SIG_DFL);
        raise(SIGTRAP);
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(number, info, context);
    } else {
        action->sa_handler(number);
    }
}

void nm_catch_breakpoints(void)
{
    if (catches_breakpoints)
        return;
    /* On the other stack where there is one, so a trap needs no room on a small one. */
    struct sigaction action = { .sa_sigaction = on_trap,
                                .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | SA_ONSTACK };
    NM_NEXT(sigaction)(SIGTRAP, &action, &server_action);
    catches_breakpoints = true;
    uint64_t ours = our_signals();
    nm_sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &ours, NULL, sizeof ours);
}

NM_HOOK int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction copy;
    if (action) {
        copy = *action;
        copy.sa_mask.__val[0] &= ~our_signals();
    }
    if (number != SIGTRAP || !catches_breakpoints)
        return NM_NEXT(sigaction)(number, action ? &copy : NULL, old);
    if (old)
        *old = server_action;
    if (action)
        server_action = copy;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler,
                                sighandler_t (*next)(int, sighandler_t))
{
    if (number != SIGTRAP || !catches_breakpoints)
        return next(number, handler);
    sighandler_t old = server_action.sa_handler;
    server_action = (struct sigaction){ .sa_handler = handler };
    return old;
}

NM_HOOK sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, NM_NEXT(signal));
}

NM_HOOK sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, NM_NEXT(sysv_signal));
}

/* What signal becomes in a program compiled to a strict standard. */
NM_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, NM_NEXT(__sysv_signal));
}

NM_HOOK int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;
    return NM_NEXT(sigprocmask)(how, nm_without_our_signals(set, &copy), old);
}

NM_HOOK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;
    return NM_NEXT(pthread_sigmask)(how, nm_without_our_signals(set, &copy), old);
}

NM_HOOK int sigsuspend(const sigset_t *set)
{
    sigset_t copy;
    return NM_NEXT(sigsuspend)(nm_without_our_signals(set, &copy));
}

NM_HOOK int sigwait(const sigset_t *set, int *number)
{
    sigset_t copy;
    return NM_NEXT(sigwait)(nm_without_our_signals(set, &copy), number);
}

NM_HOOK int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    sigset_t copy;
    return NM_NEXT(sigwaitinfo)(nm_without_our_signals(set, &copy), info);
}

NM_HOOK int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout,
                        const sigset_t *set)
{
    sigset_t copy;
    nm_heap_check();
    return NM_NEXT(epoll_pwait)(fd, events, count, timeout, nm_without_our_signals(set, &copy));
}

NM_HOOK int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                  const sigset_t *set)
{
    sigset_t copy;
    nm_heap_check();
    return NM_NEXT(ppoll)(fds, count, timeout, nm_without_our_signals(set, &copy));
}
