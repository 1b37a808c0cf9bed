/* What becomes of each system call. One that is not listed goes to the kernel, and spoils the
 * process. */
#include "session/calls.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/base/random.h"
#include "session/base/state.h"
#include "session/io/controls.h"
#include "session/io/descriptors.h"
#include "session/io/epoll.h"
#include "session/io/files.h"
#include "session/io/polling.h"
#include "session/io/sockets.h"
#include "session/io/transfer.h"
#include "session/memory/mappings.h"
#include "session/process/children.h"
#include "session/process/exits.h"
#include "session/process/process.h"
#include "session/process/stand_in.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"
#include "session/threads/timers.h"

#include <errno.h>
#include <linux/seccomp.h>

struct handling {
    long (*handle)(struct nm_syscall *call);
    bool takes_fd; /* as its first argument */
};

static long pretend(struct nm_syscall *call)
{
    (void)call;
    return 0;
}

/* The caller then falls back on an older call. */
static long deny(struct nm_syscall *call)
{
    (void)call;
    return -ENOSYS;
}

static long give_up(struct nm_syscall *call)
{
    (void)call;
    nm_session_give_up("it makes a call that cannot be followed");
}

/* A filter would forbid our own calls. */
static long leave_filter_out(struct nm_syscall *call)
{
    return call->args[0] == SECCOMP_SET_MODE_FILTER && call->args[2] ? 0 : nm_pass(call);
}

static long spoil(struct nm_syscall *call)
{
    nm_session_spoil();
    nm_descriptors_flush();
    return nm_pass(call);
}

static long spoil_files_too(struct nm_syscall *call)
{
    NM_PROGRESS->changed_files = true;
    return spoil(call);
}

/* The first argument names the process or one of its threads, by an id that the kernel lacks. */
static long pass_about_self(struct nm_syscall *call)
{
    return nm_sys(call->number, 0, call->args[1], call->args[2]);
}

static long tell_id(struct nm_syscall *call)
{
    if (call->number == SYS_gettid)
        return nm_current->tid;
    return call->number == SYS_getpid ? nm_session.pid : nm_session.parent_pid;
}

/* The kernel could not undo it. A server may check that it has worked. */
static long pretend_to_lead(struct nm_syscall *call)
{
    if (call->number == SYS_setsid)
        return nm_session.led_by = nm_session.group = nm_session.pid;
    int pid = (int)call->args[0], group = (int)call->args[1];
    if (pid == 0 || pid == nm_session.pid)
        nm_session.group = group != 0 ? group : nm_session.pid;
    return 0;
}

static long tell_leader(struct nm_syscall *call)
{
    int leader = call->number == SYS_getsid ? nm_session.led_by : nm_session.group;
    return leader != 0 ? leader : pass_about_self(call);
}

#define CALL(name, handler) [SYS_##name] = { handler, false }
#define ON_FD(name, handler) [SYS_##name] = { handler, true }

/* clang-format off */
static const struct handling handlings[] = {
    /* Harmless */
    CALL(stat, nm_pass), CALL(lstat, nm_pass), CALL(newfstatat, nm_pass), CALL(statx, nm_pass),
    CALL(access, nm_pass), CALL(faccessat, nm_pass), CALL(faccessat2, nm_pass),
    CALL(readlink, nm_pass), CALL(readlinkat, nm_pass), CALL(getcwd, nm_pass),
    CALL(statfs, nm_pass), CALL(getxattr, nm_pass), CALL(lgetxattr, nm_pass),
    CALL(listxattr, nm_pass), CALL(llistxattr, nm_pass), CALL(uname, nm_pass),
    CALL(sysinfo, nm_pass), CALL(times, nm_pass), CALL(getrusage, nm_pass),
    CALL(getrlimit, nm_pass), CALL(getuid, nm_pass), CALL(geteuid, nm_pass), CALL(getgid, nm_pass),
    CALL(getegid, nm_pass), CALL(getresuid, nm_pass), CALL(getresgid, nm_pass),
    CALL(getgroups, nm_pass), CALL(getpgrp, tell_leader), CALL(getpriority, nm_pass),
    CALL(getcpu, nm_pass), CALL(capget, nm_pass), CALL(clock_getres, nm_pass),
    CALL(gettimeofday, nm_pass), CALL(time, nm_pass), CALL(mincore, nm_pass), CALL(msync, nm_pass),
    CALL(sched_get_priority_max, nm_pass), CALL(sched_get_priority_min, nm_pass),
    ON_FD(fstat, nm_pass), ON_FD(fstatfs, nm_pass), ON_FD(fgetxattr, nm_pass),
    ON_FD(flistxattr, nm_pass), ON_FD(timerfd_settime, nm_pass), ON_FD(timerfd_gettime, nm_pass),
    CALL(getpgid, tell_leader), CALL(getsid, tell_leader),
    CALL(setsid, pretend_to_lead), CALL(setpgid, pretend_to_lead),
    CALL(sched_getaffinity, pass_about_self), CALL(sched_getparam, pass_about_self),
    CALL(sched_getscheduler, pass_about_self),
    CALL(getpid, tell_id), CALL(getppid, tell_id), CALL(gettid, tell_id),

    /* Of no use in a session */
    ON_FD(fsync, pretend), ON_FD(fdatasync, pretend), ON_FD(syncfs, pretend), CALL(sync, pretend),
    ON_FD(sync_file_range, pretend), ON_FD(fadvise64, pretend), ON_FD(readahead, pretend),
    ON_FD(flock, pretend), CALL(mlock, pretend), CALL(munlock, pretend), CALL(mlockall, pretend),
    CALL(set_robust_list, pretend), CALL(rseq, pretend), CALL(membarrier, pretend),
    CALL(setpriority, pretend), CALL(sched_setaffinity, pretend), CALL(sched_setparam, pretend),
    CALL(sched_setscheduler, pretend), CALL(sched_setattr, pretend),
    CALL(timer_settime, pretend), CALL(timer_delete, pretend),
    CALL(clone3, deny), CALL(openat2, deny), CALL(copy_file_range, deny), CALL(preadv2, deny),
    CALL(pwritev2, deny), CALL(sched_getattr, deny),
    CALL(seccomp, leave_filter_out), CALL(rt_sigreturn, give_up), CALL(io_uring_enter, give_up),
    CALL(splice, give_up), CALL(tee, give_up), CALL(vmsplice, give_up), CALL(ptrace, give_up),

    /* Descriptors */
    ON_FD(read, nm_on_read), ON_FD(readv, nm_on_read), ON_FD(recvfrom, nm_on_read),
    ON_FD(recvmsg, nm_on_read), ON_FD(write, nm_on_write), ON_FD(writev, nm_on_write),
    ON_FD(sendto, nm_on_write), ON_FD(sendmsg, nm_on_write), ON_FD(sendfile, nm_on_sendfile),
    ON_FD(recvmmsg, nm_on_many_messages), ON_FD(sendmmsg, nm_on_many_messages),
    ON_FD(close, nm_on_close), CALL(close_range, nm_on_close_range), ON_FD(dup, nm_on_dup),
    ON_FD(dup2, nm_on_dup3), ON_FD(dup3, nm_on_dup3), ON_FD(fcntl, nm_on_fcntl),
    ON_FD(ioctl, nm_on_ioctl), CALL(poll, nm_on_poll), CALL(ppoll, nm_on_poll),
    CALL(select, nm_on_select), CALL(pselect6, nm_on_select),
    CALL(epoll_create, nm_on_epoll_create), CALL(epoll_create1, nm_on_epoll_create),
    ON_FD(epoll_ctl, nm_on_epoll_ctl), ON_FD(epoll_wait, nm_on_epoll_wait),
    ON_FD(epoll_pwait, nm_on_epoll_wait), ON_FD(epoll_pwait2, nm_on_epoll_wait),
    CALL(pipe, nm_on_new_pair), CALL(pipe2, nm_on_new_pair), CALL(socketpair, nm_on_new_pair),
    CALL(eventfd, nm_on_new_channel), CALL(eventfd2, nm_on_new_channel),
    CALL(timerfd_create, nm_on_new_device), CALL(inotify_init1, nm_on_new_device),
    CALL(memfd_create, nm_on_new_device),

    /* Sockets */
    CALL(socket, nm_on_socket), ON_FD(bind, nm_on_bind), ON_FD(listen, nm_on_listen),
    ON_FD(accept, nm_on_accept), ON_FD(accept4, nm_on_accept), ON_FD(connect, nm_on_connect),
    ON_FD(shutdown, nm_on_shutdown), ON_FD(setsockopt, nm_on_setsockopt),
    ON_FD(getsockopt, nm_on_getsockopt),
    ON_FD(getsockname, nm_on_socket_name), ON_FD(getpeername, nm_on_socket_name),

    /* Files */
    CALL(open, nm_on_open), CALL(openat, nm_on_open), CALL(creat, nm_on_open),
    ON_FD(lseek, nm_on_file_position), ON_FD(getdents64, nm_on_file_position),
    ON_FD(pread64, nm_on_file_position), ON_FD(preadv, nm_on_file_position),
    ON_FD(pwrite64, nm_on_pwrite), ON_FD(pwritev, nm_on_file_change),
    ON_FD(ftruncate, nm_on_file_change), ON_FD(fallocate, nm_on_file_change),
    ON_FD(fchmod, nm_on_file_change), ON_FD(fchown, nm_on_file_change),
    CALL(truncate, nm_on_file_change), CALL(mkdir, nm_on_file_change),
    CALL(mkdirat, nm_on_file_change), CALL(rmdir, nm_on_file_change),
    CALL(unlink, nm_on_file_change), CALL(unlinkat, nm_on_file_change),
    CALL(rename, nm_on_file_change), CALL(renameat, nm_on_file_change),
    CALL(renameat2, nm_on_file_change), CALL(link, nm_on_file_change),
    CALL(linkat, nm_on_file_change), CALL(symlink, nm_on_file_change),
    CALL(symlinkat, nm_on_file_change), CALL(chmod, nm_on_file_change),
    CALL(fchmodat, nm_on_file_change), CALL(chown, nm_on_file_change),
    CALL(lchown, nm_on_file_change), CALL(fchownat, nm_on_file_change),
    CALL(utime, nm_on_file_change), CALL(utimes, nm_on_file_change),
    CALL(utimensat, nm_on_file_change), CALL(mknod, nm_on_file_change),
    CALL(mknodat, nm_on_file_change),

    /* Memory */
    CALL(brk, nm_on_brk), CALL(mmap, nm_on_mmap), CALL(munmap, nm_on_munmap),
    CALL(mprotect, nm_on_mprotect), CALL(mremap, nm_on_mremap), CALL(madvise, nm_on_madvise),

    /* Time and signals */
    CALL(clock_gettime, nm_on_clock_gettime), CALL(nanosleep, nm_on_nanosleep),
    CALL(clock_nanosleep, nm_on_clock_nanosleep), CALL(alarm, nm_on_alarm),
    CALL(setitimer, nm_on_setitimer), CALL(getitimer, nm_on_getitimer),
    CALL(timer_create, nm_on_timer_create), CALL(rt_sigaction, nm_on_sigaction),
    CALL(rt_sigprocmask, nm_on_sigprocmask), CALL(rt_sigpending, nm_on_sigpending),
    CALL(rt_sigsuspend, nm_on_sigsuspend), CALL(pause, nm_on_sigsuspend),
    CALL(rt_sigtimedwait, nm_on_sigtimedwait), CALL(sigaltstack, nm_on_sigaltstack),
    CALL(kill, nm_on_kill), CALL(tkill, nm_on_tgkill), CALL(tgkill, nm_on_tgkill),

    /* Threads and processes */
    CALL(clone, nm_on_clone), CALL(fork, nm_on_fork), CALL(vfork, nm_on_fork),
    CALL(execve, nm_on_exec), CALL(execveat, nm_on_exec), CALL(wait4, nm_on_wait),
    CALL(waitid, nm_on_wait), CALL(exit, nm_on_exit), CALL(exit_group, nm_on_exit_group),
    CALL(futex, nm_on_futex), CALL(sched_yield, nm_on_sched_yield),
    CALL(set_tid_address, nm_on_set_tid_address), CALL(chdir, nm_on_chdir),
    ON_FD(fchdir, nm_on_chdir), CALL(umask, nm_on_umask), CALL(getrandom, nm_on_getrandom),
    CALL(prctl, nm_on_prctl), CALL(prlimit64, nm_on_prlimit), CALL(setrlimit, spoil),

    /* Privileges */
    CALL(setresuid, nm_on_set_ids), CALL(setresgid, nm_on_set_ids),
    CALL(setuid, nm_on_privilege_change), CALL(setgid, nm_on_privilege_change),
    CALL(setreuid, nm_on_privilege_change), CALL(setregid, nm_on_privilege_change),
    CALL(setfsuid, nm_on_privilege_change), CALL(setfsgid, nm_on_privilege_change),
    CALL(setgroups, nm_on_privilege_change), CALL(chroot, nm_on_privilege_change),
    CALL(capset, nm_on_privilege_change),
};
/* clang-format on */

static long handle_once(struct nm_syscall *call)
{
    if ((unsigned long)call->number >= NM_COUNT(handlings) || !handlings[call->number].handle)
        return spoil_files_too(call);
    const struct handling *handling = &handlings[call->number];
    if (handling->takes_fd && nm_fd(call->args[0])->kind == NM_FD_CLOSED)
        return -EBADF;
    return handling->handle(call);
}

long nm_call_handle(struct nm_syscall *call)
{
    struct nm_thread *self = nm_current;
    if (!self)
        return nm_pass(call);
    self->call = call;
    long result;
    bool restarts;
    do {
        result = handle_once(call);
        restarts = !nm_signal_is_due(self) || nm_signals_deliver();
    } while (result == NM_RESTART && restarts);
    self->call = NULL;
    return result == NM_RESTART ? -EINTR : result;
}
