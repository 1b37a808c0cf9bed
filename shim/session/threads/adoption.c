/* A fork copies only the thread that calls it. So each of the others is stopped by a signal, and
 * its place is noted; from there it goes on as one of the library's threads, in every fork. */
#include "session/threads/adoption.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/proc.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <sys/prctl.h>

/* Two seconds at least: on a loaded machine, a thread may wait long for its turn. */
enum { PATIENCE_IN_NAPS = 20000 };

static struct nm_thread *volatile asked;
static volatile bool is_given_up;
static bool has_failed, found_new;

static void note_own_state(struct nm_thread *thread)
{
    thread->key_rights = nm_key_rights();
    thread->thread_pointer = nm_thread_pointer();
    nm_sys(SYS_prctl, PR_GET_TID_ADDRESS, &thread->clear_tid);
}

void nm_adopt_context(struct nm_thread *thread, ucontext_t *context)
{
    thread->adopted = context;
    thread->blocked_signals = context->uc_sigmask.__val[0];
    nm_real_signals_fit_context(context);
    nm_context_repeat_call(context);
}

void nm_give_up_thread(ucontext_t *context)
{
    uint64_t all = UINT64_MAX;
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    struct nm_thread *thread = asked;
    note_own_state(thread);
    nm_adopt_context(thread, context);
    nm_sleep_forever(&is_given_up);
}

static void adopt(int tid)
{
    if (has_failed || nm_thread_find(tid))
        return;
    found_new = true;
    is_given_up = false;
    asked = nm_thread_add(tid);
    int signal = SIGSYS;
    for (int naps = 0; asked && naps < PATIENCE_IN_NAPS; naps++) {
        if (is_given_up)
            return;
        if (nm_sys(SYS_tgkill, nm_session.pid, tid, signal) == -ESRCH) {
            asked->tid = 0;
            return;
        }
        signal = 0;
        nm_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = NM_MILLISECOND / 10 }));
    }
    has_failed = true;
}

bool nm_adopt_threads(void)
{
    struct nm_thread *self = nm_thread_add((int)nm_sys(SYS_gettid));
    self->is_involved = true;
    note_own_state(self);
    nm_release_thread_storage();
    /* One that has not been stopped yet may start another. */
    do {
        found_new = false;
        has_failed |= !nm_list_proc("self/task", adopt);
    } while (found_new && !has_failed);
    nm_current = self;
    return !has_failed;
}

bool nm_is_thread_within(uintptr_t from, uintptr_t to)
{
    for (size_t i = 0; i < nm_thread_limit; i++) {
        const struct nm_thread *thread = &nm_threads[i];
        uintptr_t place = thread->call                              ? thread->call->resume
                          : thread->adopted && !thread->saved_stack ? nm_context_pc(thread->adopted)
                                                                    : 0;
        if (thread->tid && place >= from && place < to)
            return true;
    }
    return false;
}
