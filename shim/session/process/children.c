/* Processes that the server starts. In a family each is a member. Otherwise a child runs first,
 * alone. If it comes to wait for the connection, it serves from then on and its parent never runs
 * again. If it ends, starts another program, or waits for anything else, the parent goes on. */
#include "session/process/children.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/io/descriptors.h"
#include "session/process/members.h"
#include "session/threads/signals.h"
#include "session/threads/spins.h"
#include "session/threads/threads.h"
#include "session/threads/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

/* A session starts a helper or two. One that starts this many is left to a slower executor. */
enum { MAX_CHILDREN = 32 };

enum {
    USUAL_FLAGS = CSIGNAL | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID,
    /* A server confines its children with these. They are left out, as its seccomp filter is. */
    NAMESPACE_FLAGS = CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS,
};

/* What a new child tells its parent. Saying nothing lets the parent go on. */
enum news { NO_NEWS, NOW_SERVES, GIVES_AWAY_CONNECTION };

static int children[MAX_CHILDREN];
static size_t child_count;
static long to_parent = -1;

static void tell_parent(uint8_t news)
{
    if (to_parent >= 0 && news != NO_NEWS)
        nm_sys(SYS_write, to_parent, &news, 1);
}

static void let_go_of_parent(void)
{
    if (to_parent >= 0)
        nm_sys(SYS_close, to_parent);
    to_parent = -1;
}

void nm_child_take_role(enum nm_process_role role)
{
    tell_parent(role == NM_SERVING            ? NOW_SERVES
                : nm_fd_any(NM_FD_CONNECTION) ? GIVES_AWAY_CONNECTION
                                              : NO_NEWS);
    let_go_of_parent();
    nm_session.role = role;
}

bool nm_has_children(void)
{
    return child_count > 0;
}

bool nm_is_child(long pid)
{
    for (size_t i = 0; i < child_count; i++)
        if (children[i] == pid)
            return true;
    return false;
}

static bool is_running(int pid, int options)
{
    siginfo_t info = { 0 };
    return nm_sys(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | __WALL | options) == 0 &&
           info.si_pid == 0;
}

bool nm_has_running_child(void)
{
    for (size_t i = 0; i < child_count; i++)
        if (is_running(children[i], WNOWAIT))
            return true;
    return false;
}

static void forget_reaped_children(void)
{
    for (size_t i = child_count; i-- > 0;) {
        siginfo_t info;
        int options = WEXITED | WNOHANG | __WALL | (nm_signal_is_ignored(SIGCHLD) ? 0 : WNOWAIT);
        nm_sys(SYS_waitid, P_PID, children[i], &info, options);
        if (nm_sys(SYS_waitid, P_PID, children[i], &info, options | WNOWAIT) == -ECHILD)
            children[i] = children[--child_count];
    }
}

bool nm_children_check(void)
{
    uint64_t set = nm_signal_bit(SIGCHLD);
    if (child_count == 0 ||
        nm_sys(SYS_rt_sigtimedwait, &set, NULL, &(struct timespec){ 0 }, sizeof set) != SIGCHLD)
        return false;
    forget_reaped_children();
    nm_signal_raise(NULL, SIGCHLD);
    nm_note_event();
    return true;
}

void nm_children_kill(void)
{
    for (size_t i = 0; i < child_count; i++) {
        nm_sys(SYS_kill, children[i], SIGKILL);
        nm_sys(SYS_wait4, children[i], NULL, __WALL);
    }
}

static void become_child(void)
{
    nm_session.is_child = true;
    nm_threads_keep_only_current(nm_session.pid);
    nm_signals_forget_pending();
    nm_alarm_cancel();
    nm_expect_answer(false);
    nm_dispatch_calls();
    nm_watch_for_spins(true);
}

static void hear_from_child(int pid, long pipe)
{
    uint8_t news = NO_NEWS;
    nm_sys(SYS_read, pipe, &news, 1);
    nm_sys(SYS_close, pipe);
    if (news == NOW_SERVES) {
        tell_parent(NOW_SERVES);
        nm_sys(SYS_wait4, pid, NULL, __WALL);
        nm_children_kill();
        nm_sys(SYS_exit_group, 0);
    }
    children[child_count++] = pid;
    if (news == GIVES_AWAY_CONNECTION)
        nm_session_call_for_family("it shares the connection between processes");
    nm_children_check();
}

static long fork_alone(struct nm_syscall *call, long flags)
{
    int ends[2];
    if (child_count == MAX_CHILDREN || nm_sys(SYS_pipe2, ends, O_CLOEXEC) < 0)
        nm_session_give_up("it starts too many processes");
    long from_child = nm_fd_hide(ends[0]), from_parent = nm_fd_hide(ends[1]);

    long pid = nm_sys(SYS_clone, flags & USUAL_FLAGS, 0, call->args[2], call->args[3]);
    nm_sys(SYS_close, pid == 0 ? from_child : from_parent);
    if (pid < 0)
        nm_session_give_up("no new process can be made");
    if (pid > 0) {
        hear_from_child((int)pid, from_child);
        return pid;
    }
    let_go_of_parent();
    to_parent = from_parent;
    child_count = 0;
    nm_session.role = nm_session.role == NM_HELPER ? NM_HELPER : NM_NEW_CHILD;
    nm_session.parent_pid = nm_session.pid;
    nm_session.pid = (int)nm_sys(SYS_getpid);
    return 0;
}

/* A vfork becomes a fork. */
static long start_process(struct nm_syscall *call, long flags, uintptr_t stack)
{
    nm_session_spoil();
    nm_descriptors_flush();
    nm_descriptors_stir();
    long pid = nm_family ? nm_member_fork(call, flags) : fork_alone(call, flags);
    if (pid > 0)
        return pid;
    become_child();
    if (nm_family)
        nm_member_begin_turn();
    if (stack) {
        nm_current->call = NULL;
        nm_call_return(nm_call_on_stack(call, stack), 0);
    }
    return 0;
}

long nm_on_fork(struct nm_syscall *call)
{
    return start_process(call, SIGCHLD, 0);
}

long nm_on_clone(struct nm_syscall *call)
{
    long flags = call->args[0], unusual = flags & ~(USUAL_FLAGS | NAMESPACE_FLAGS);
    if (flags & CLONE_THREAD)
        return nm_start_thread(call);
    if (unusual != 0 && unusual != (CLONE_VM | CLONE_VFORK))
        nm_session_give_up("it starts an unusual kind of process");
    return start_process(call, flags, (uintptr_t)call->args[1]);
}

long nm_on_exec(struct nm_syscall *call)
{
    if (!nm_family && nm_session.role == NM_SERVING)
        nm_session_call_for_family("it starts another program to serve the connection");
    nm_descriptors_flush();
    if (nm_family) {
        long *environment = &call->args[call->number == SYS_execve ? 2 : 3];
        *environment = (long)nm_environment_with_library((char *const *)*environment);
        nm_member_prepare_to_exec();
    }
    for (int fd = 0; (fd = nm_fd_find(NM_FD_CONNECTION, fd)) >= 0; fd++)
        if (nm_sys(SYS_fcntl, fd, F_GETFD) == 0 && fd <= 2)
            tell_parent(GIVES_AWAY_CONNECTION);
    NM_PROGRESS->changed_files = true;
    nm_watch_for_spins(false);
    long result = nm_signals_exec(call);
    nm_watch_for_spins(true);
    nm_shared->session.bequest.real_pid = 0;
    return result;
}

/* wait4 and waitid. */
long nm_on_wait(struct nm_syscall *call)
{
    if (nm_family)
        return nm_member_wait(call);
    bool is_waitid = call->number == SYS_waitid;
    struct nm_syscall look = *call;
    long *options = &look.args[is_waitid ? 3 : 2];
    bool blocks = !(*options & WNOHANG);
    *options |= WNOHANG;
    while (child_count > 0) {
        long result = nm_pass(&look);
        const siginfo_t *info = (const siginfo_t *)call->args[2];
        bool is_done = result != 0 || (is_waitid && info && info->si_pid != 0);
        forget_reaped_children();
        if (is_done || !blocks)
            return result;
        if (child_count > 0 && nm_wait(NM_ON_KERNEL, NM_NEVER) == NM_INTERRUPTED)
            return NM_RESTART;
    }
    return -ECHILD;
}

/* Every other process in reach is saved, or is the server's parent, and must not be disturbed. */
long nm_on_kill(struct nm_syscall *call)
{
    int pid = (int)call->args[0], signal = (int)call->args[1];
    if (nm_family && pid != nm_session.pid && pid != 0)
        return nm_member_kill(pid, signal);
    bool is_deadly = signal == SIGKILL || signal == SIGTERM || signal == SIGINT ||
                     signal == SIGQUIT || signal == SIGABRT;
    bool reaches_others =
        pid == 0 ? !nm_is_whole_server() : pid != nm_session.pid && !nm_is_child(pid);
    if (is_deadly && reaches_others)
        nm_session_give_up("it tells another of its processes to end");
    if (pid == nm_session.pid || pid == 0)
        return nm_signal_self(NULL, signal);
    return nm_is_child(pid) || signal == 0 ? nm_pass(call) : 0;
}
