/* Notices a spin by the processor time of one step, and finds the function that holds the loop:
 * for one tick every frame returns into a trap, and the innermost that has not returned is it. */
#include "session/threads/spins.h"

#include "session/base/calls_x86_64.h"
#include "session/base/keep.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/stacks/report.h"
#include "session/stacks/return_traps.h"
#include "session/stacks/trace.h"
#include "session/threads/threads.h"
#include "waiting.h"

#include <sys/time.h>

enum {
    TICK_MICROSECONDS = 4000, /* the kernel counts processor time no finer, at 250 Hz */
    TICKS_FOR_KNOWN_SPIN = 6, /* a test takes well under one; this leaves room for a slow fork */
    /* The first time, it may only be slow, like a password hash. */
    TICKS_FOR_NEW_SPIN = NM_SPIN_MILLISECONDS * 1000 / TICK_MICROSECONDS,
    OUTPUT_THAT_IS_PROGRESS = 16 << 10, /* a sanitizer's report fits */
};

struct watch {
    uint64_t progress;
    unsigned ticks;
};

static struct watch *watch;

void nm_spins_start(void)
{
    watch = nm_keep(sizeof *watch);
}

void nm_watch_for_spins(bool watches)
{
    struct timeval tick = { .tv_usec = watches ? TICK_MICROSECONDS : 0 };
    nm_sys(SYS_setitimer, ITIMER_PROF, (&(struct itimerval){ tick, tick }));
}

void nm_note_step(void)
{
    watch->ticks = 0;
    nm_forget_return_traps();
}

static bool is_known_spin(uintptr_t function)
{
    const struct nm_shared_session *session = &nm_shared->session;
    for (uint32_t i = 0; i < NM_MIN(session->spin_site_count, NM_MAX_SPIN_SITES); i++)
        if (session->spin_sites[i] == function)
            return true;
    return false;
}

static void judge_loop(void)
{
    struct nm_shared_session *session = &nm_shared->session;
    const uintptr_t *functions;
    size_t count = nm_unreturned_functions(&functions);
    uintptr_t function = count > 0 ? functions[0] : 0;
    if (!is_known_spin(function)) {
        if (watch->ticks < TICKS_FOR_NEW_SPIN)
            return;
        session->spin_sites[session->spin_site_count++ % NM_MAX_SPIN_SITES] = function;
    }
    nm_report_fault(NM_SESSION_SPIN, 0, functions, count);
}

static void trap_returns(ucontext_t *context)
{
    uintptr_t pc = nm_context_pc(context), sp = nm_context_sp(context);
    nm_leave_area(context);
    nm_set_return_traps(nm_context_pc(context));
    nm_context_set_pc(context, pc);
    nm_context_set_sp(context, sp);
}

void nm_on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    /* A function that has just returned must get to its trap first. */
    if (!nm_current || nm_is_tracing() || nm_context_pc(context) == (uintptr_t)nm_return_trap ||
        nm_is_signal_stack(nm_context_sp(context)))
        return;
    if (nm_has_return_traps()) {
        nm_clear_return_traps();
        judge_loop();
    }
    /* Breakpoints and a sanitizer's report take time, but there are only so many of them. */
    uint64_t progress =
        nm_shared->hit_count + NM_MIN(NM_PROGRESS->output_size, OUTPUT_THAT_IS_PROGRESS);
    watch->ticks = progress == watch->progress ? watch->ticks + 1 : 0;
    watch->progress = progress;
    bool may_be_known = nm_shared->session.spin_site_count > 0;
    if ((watch->ticks == TICKS_FOR_KNOWN_SPIN - 1 && may_be_known) ||
        watch->ticks >= TICKS_FOR_NEW_SPIN)
        trap_returns(context);
}
