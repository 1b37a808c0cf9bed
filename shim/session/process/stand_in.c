/* A login may change the root folder and give up privileges for good. The kernel keeps both for
 * each thread. So the session first moves to a new kernel thread, the stand-in, and the old one
 * sleeps with all that it had until the stand-in ends. */
#include "session/process/stand_in.h"

#include "session/base/calls_x86_64.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"

#include <linux/futex.h>
#include <sched.h>

enum {
    STACK_SIZE = 16 << 10, /* it only waits there */
    /* Not CLONE_FS, which would share the root. */
    THREAD_FLAGS = CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                   CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
};

struct stand_in {
    _Atomic uint32_t tid; /* 0 when there is none */
    void (*afterwards)(void);
    uint8_t waiting_stack[STACK_SIZE];
};

static struct stand_in *stand_in;

void nm_stand_in_start(void)
{
    stand_in = nm_keep(sizeof *stand_in);
}

void nm_stand_in_forget(void)
{
    stand_in->tid = 0;
}

static void await_stand_in(void)
{
    for (uint32_t tid; (tid = stand_in->tid);)
        nm_sys(SYS_futex, &stand_in->tid, FUTEX_WAIT, tid);
    nm_real_signals_unblock();
    stand_in->afterwards();
}

long nm_on_privilege_change(struct nm_syscall *call)
{
    if (nm_session.can_rewind && !stand_in->tid) {
        uint64_t all = UINT64_MAX;
        nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
        if (nm_move_to_new_thread(THREAD_FLAGS, stand_in->waiting_stack + STACK_SIZE,
                                  &stand_in->tid, await_stand_in) < 0)
            nm_session_spoil();
        nm_dispatch_calls();
        nm_real_signals_unblock();
    }
    return nm_pass(call);
}

void nm_stand_in_end(void (*afterwards)(void))
{
    if (!stand_in || !stand_in->tid || !nm_session.can_rewind)
        return;
    stand_in->afterwards = afterwards;
    nm_sys(SYS_exit, 0);
}
