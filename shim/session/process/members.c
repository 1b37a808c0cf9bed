#include "session/process/members.h"

#include "session/base/clock.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/slot.h"
#include "session/base/state.h"
#include "session/io/connection.h"
#include "session/io/ends.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

_Static_assert((int)NM_FD_LIMIT == (int)NM_MAX_INHERITED, "an heir can get every descriptor");

static struct nm_member *own_record(void)
{
    return &nm_family->members[nm_session.member];
}

/* NM_MAX_MEMBERS when there is none. */
static unsigned find_member(int pid)
{
    unsigned i = 0;
    while (i < NM_MAX_MEMBERS &&
           (nm_family->members[i].life == NM_UNBORN || nm_family->members[i].pid != pid))
        i++;
    return i;
}

/* It has a slot of its own, with no saved process, until the family is next saved. */
static unsigned add_member(int pid, int parent_pid, uint32_t *generation)
{
    unsigned i = 0;
    while (i < NM_MAX_MEMBERS && nm_family->members[i].life != NM_UNBORN)
        i++;
    if (i == NM_MAX_MEMBERS)
        nm_session_give_up("it has too many processes");
    uint32_t slot = NM_FIRST_SPARE_SLOT + i;
    nm_family->members[i] = (struct nm_member){ NM_ALIVE, pid, parent_pid, .slot = slot };
    nm_family->due |= nm_member_bit(i);
    *generation = nm_slot_vacate(slot);
    nm_shared->session.slots[slot].busy = true;
    return i;
}

void nm_member_enrol(void)
{
    uint32_t generation;
    nm_session.member = add_member(nm_session.pid, nm_session.parent_pid, &generation);
    nm_slot_enter(own_record()->slot, generation);
}

/* Turns */

static void reap_if_ignored(void)
{
    for (unsigned i = 0; i < NM_MAX_MEMBERS && nm_signal_is_ignored(SIGCHLD); i++) {
        struct nm_member *member = &nm_family->members[i];
        if (member->life == NM_ZOMBIE && member->parent_pid == nm_session.pid)
            member->life = NM_UNBORN;
    }
}

void nm_member_begin_turn(void)
{
    nm_family->due &= ~nm_own_bit();
    nm_family->drowsy &= ~nm_own_bit();
    nm_clock_follow(nm_family);
    for (uint64_t *left = &own_record()->signals; *left; *left &= *left - 1) {
        int signal = __builtin_ctzll(*left) + 1;
        if (signal == SIGCHLD)
            reap_if_ignored();
        nm_session.signals_from_relatives |= nm_signal_bit(signal);
        nm_signal_raise(NULL, signal);
    }
    nm_descriptors_stir();
}

bool nm_member_gives_way(void)
{
    nm_ends_publish(nm_session.member, true);
    return nm_family->due != 0;
}

void nm_member_end_turn(void)
{
    nm_family->now = NM_MAX(nm_family->now, nm_now);
    nm_family->is_closed = nm_connection_is_closed();
}

static void send_signal(unsigned member, int signal)
{
    nm_family->members[member].signals |= nm_signal_bit(signal);
    nm_family->due |= nm_member_bit(member);
}

void nm_member_bury(void)
{
    unsigned parent = find_member(own_record()->parent_pid);
    bool is_awaited = parent < NM_MAX_MEMBERS && nm_family->members[parent].life == NM_ALIVE;
    own_record()->life = is_awaited ? NM_ZOMBIE : NM_UNBORN;
    own_record()->status = nm_session.exit_status;
    if (is_awaited)
        send_signal(parent, SIGCHLD);
    nm_ends_publish(nm_session.member, false);
    nm_family->due &= ~nm_own_bit();
    nm_family->listening &= ~nm_own_bit();
    nm_member_end_turn();
}

/* New processes and programs */

long nm_member_fork(struct nm_syscall *call, long flags)
{
    nm_family->last_pid = NM_MAX(nm_family->last_pid + 1, NM_FIRST_MADE_UP_PID);
    int pid = nm_family->last_pid;
    uint32_t generation;
    unsigned child = add_member(pid, nm_session.pid, &generation);
    nm_ends_publish(child, true);
    long real_pid = nm_sys(SYS_clone, SIGCHLD);
    if (real_pid < 0) {
        nm_shared->session.slots[NM_FIRST_SPARE_SLOT + child].busy = false;
        nm_session_give_up("no new process can be made");
    }
    if (real_pid > 0) {
        if (flags & CLONE_PARENT_SETTID)
            *(int *)call->args[2] = pid;
        return pid;
    }
    if (flags & CLONE_CHILD_SETTID)
        *(int *)call->args[3] = pid;
    nm_session.member = child;
    nm_session.parent_pid = nm_session.pid;
    nm_session.pid = pid;
    nm_slot_enter(NM_FIRST_SPARE_SLOT + child, generation);
    nm_await_order();
    if (nm_shared->session.order.kind == NM_ORDER_LEAVE) {
        nm_slot->busy = false;
        nm_answer();
        nm_leave();
    }
    return 0;
}

void nm_member_prepare_to_exec(void)
{
    struct nm_bequest *bequest = &nm_shared->session.bequest;
    nm_member_end_turn();
    bequest->real_pid = (int)nm_sys(SYS_getpid);
    bequest->member = nm_session.member;
    bequest->is_child = nm_session.is_child;
    bequest->fd_count = (uint32_t)nm_fd_limit();
    for (int fd = 0; fd < nm_fd_limit(); fd++) {
        nm_fd_place(fd);
        memcpy(bequest->entries[fd], nm_fd(fd), sizeof(struct nm_fd));
    }
}

bool nm_member_is_heir(void)
{
    return nm_shared->session.bequest.real_pid == nm_sys(SYS_getpid);
}

void nm_member_succeed(void)
{
    struct nm_bequest *bequest = &nm_shared->session.bequest;
    bequest->real_pid = 0;
    nm_session.member = bequest->member % NM_MAX_MEMBERS;
    nm_session.is_child = bequest->is_child;
    nm_session.pid = own_record()->pid;
    nm_session.parent_pid = own_record()->parent_pid;
    uint32_t slot = own_record()->slot % NM_ALL_SLOTS;
    nm_slot_enter(slot, nm_shared->session.slots[slot].generation);
    for (uint32_t fd = 0; fd < NM_MIN(bequest->fd_count, NM_MAX_INHERITED); fd++) {
        const struct nm_fd *entry = (const struct nm_fd *)bequest->entries[fd];
        if (entry->kind != NM_FD_UNKNOWN && nm_sys(SYS_fcntl, fd, F_GETFD) >= 0)
            nm_fd_inherit(fd, entry);
    }
}

/* Waiting and signalling */

static long report_zombie(struct nm_syscall *call, struct nm_member *child)
{
    if (call->number == SYS_wait4) {
        if (call->args[1])
            *(int *)call->args[1] = child->status;
        if (call->args[3])
            memset((void *)call->args[3], 0, sizeof(struct rusage));
        child->life = NM_UNBORN;
        return child->pid;
    }
    siginfo_t *info = (siginfo_t *)call->args[2];
    bool has_exited = WIFEXITED(child->status);
    info->si_signo = SIGCHLD;
    info->si_code = has_exited ? CLD_EXITED : CLD_KILLED;
    info->si_pid = child->pid;
    info->si_status = has_exited ? WEXITSTATUS(child->status) : WTERMSIG(child->status);
    if (!(call->args[3] & WNOWAIT))
        child->life = NM_UNBORN;
    return 0;
}

/* wait4 and waitid. Process groups are pretended, so a group stands for any child. */
long nm_member_wait(struct nm_syscall *call)
{
    bool is_waitid = call->number == SYS_waitid;
    int wanted = (int)(!is_waitid ? call->args[0] : call->args[0] == P_PID ? call->args[1] : -1);
    if (is_waitid)
        memset((void *)call->args[2], 0, sizeof(siginfo_t));
    for (;;) {
        bool has_any = false;
        for (unsigned i = 0; i < NM_MAX_MEMBERS; i++) {
            struct nm_member *child = &nm_family->members[i];
            if (child->life == NM_UNBORN || child->parent_pid != nm_session.pid ||
                (wanted > 0 && child->pid != wanted))
                continue;
            if (child->life == NM_ZOMBIE)
                return report_zombie(call, child);
            has_any = true;
        }
        if (!has_any || (call->args[is_waitid ? 3 : 2] & WNOHANG))
            return has_any ? 0 : -ECHILD;
        if (nm_wait(NM_ON_KERNEL, NM_NEVER) == NM_INTERRUPTED)
            return NM_RESTART;
    }
}

long nm_member_kill(int pid, int signal)
{
    unsigned member = find_member(pid < -1 ? -pid : pid);
    if (member == NM_MAX_MEMBERS)
        return -ESRCH;
    if (signal < 0 || signal > NSIG - 1)
        return -EINVAL;
    if (signal != 0 && nm_family->members[member].life == NM_ALIVE)
        send_signal(member, signal);
    return 0;
}
