/* Notices a spin by the processor time of one step, and finds the function that holds the loop:
 * for one tick every frame returns into a trap, and the innermost that has not returned is it. */
#include "trace.h"

#include <sys/time.h>

enum {
    TICK_MICROSECONDS = 4000,
    TICKS_FOR_KNOWN_SPIN = 6,
    TICKS_FOR_NEW_SPIN = 125, /* the first time, it may only be slow, like a password hash */
    OUTPUT_THAT_IS_PROGRESS = 16 << 10,
};

struct watch {
    uint64_t progress;
    unsigned ticks;
    bool has_traps;
    size_t returned; /* how many of the trapped frames have */
    struct nm_trace trapped;
    uintptr_t return_addresses[NM_MAX_TRACED];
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
    watch->has_traps = false;
}

static void set_return_traps(uintptr_t place)
{
    watch->trapped = *nm_trace_stack(place);
    watch->returned = 0;
    watch->has_traps = true;
    for (size_t i = 0; i < watch->trapped.count; i++) {
        uintptr_t *slot = watch->trapped.returns[i];
        if (slot) {
            watch->return_addresses[i] = *slot;
            *slot = (uintptr_t)nm_return_trap;
        }
    }
}

void nm_clear_return_traps(void)
{
    for (size_t i = watch->returned; watch->has_traps && i < watch->trapped.count; i++) {
        uintptr_t *slot = watch->trapped.returns[i];
        if (slot && *slot == (uintptr_t)nm_return_trap)
            *slot = watch->return_addresses[i];
    }
    watch->has_traps = false;
}

bool nm_take_return(ucontext_t *context)
{
    if (nm_context_pc(context) != (uintptr_t)nm_return_trap)
        return false;
    for (size_t i = 0; i < watch->trapped.count; i++) {
        if (watch->trapped.returns[i] == (uintptr_t *)nm_context_sp(context) - 1) {
            watch->returned = NM_MAX(watch->returned, i + 1);
            nm_context_set_pc(context, watch->return_addresses[i]);
            return true;
        }
    }
    return false;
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
    const uintptr_t *functions = watch->trapped.functions + watch->returned;
    size_t count = watch->trapped.count - watch->returned;
    uintptr_t function = count > 0 ? functions[0] : 0;
    if (!is_known_spin(function)) {
        if (watch->ticks < TICKS_FOR_NEW_SPIN)
            return;
        session->spin_sites[session->spin_site_count++ % NM_MAX_SPIN_SITES] = function;
    }
    nm_report_fault(NM_SESSION_SPIN, 0, functions, count);
}

void nm_on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    /* A function that has just returned must get to its trap first. */
    if (!nm_current || nm_is_tracing() || nm_context_pc(context) == (uintptr_t)nm_return_trap ||
        nm_is_signal_stack(nm_context_sp(context)))
        return;
    if (watch->has_traps) {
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
        set_return_traps(nm_context_pc(context));
}
