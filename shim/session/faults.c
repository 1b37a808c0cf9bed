/* The signals that the kernel really delivers: faults, breakpoints, dispatched system calls, and
 * the ticks of processor time by which a spin is noticed. */
#include "session.h"

#include <dlfcn.h>
#include <sys/time.h>
#include <unwind.h>

enum {
    SIGNAL_STACK_SIZE = 256 << 10,
    MAX_FRAMES = 64,
    TICK_MICROSECONDS = 4000,
    TICKS_BEFORE_SAMPLING = 2,
    TICKS_FOR_KNOWN_SPIN = 6,
    TICKS_FOR_NEW_SPIN = 125, /* the first time, it may only be slow, like a password hash */
    SYS_USER_DISPATCH_CODE = 2,
};

static const int caught_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF };

/* Only frames of the server's own code, innermost first. */
struct trace {
    size_t count;
    uintptr_t places[MAX_FRAMES], functions[MAX_FRAMES];
};

struct watch {
    bool is_unwinding;
    void *unwinder_exit[5];
    uint64_t progress;
    unsigned ticks;
    struct trace latest, common;
};

static struct {
    __typeof__(&_Unwind_Backtrace) backtrace;
    __typeof__(&_Unwind_GetIPInfo) place;
    __typeof__(&_Unwind_GetRegionStart) function;
} unwinder;

static stack_t signal_stack;
static struct watch *watch;

void nm_faults_prepare(void)
{
    static bool has_tried;
    if (has_tried)
        return;
    has_tried = true;
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (library) {
        *(void **)&unwinder.place = dlsym(library, "_Unwind_GetIPInfo");
        *(void **)&unwinder.function = dlsym(library, "_Unwind_GetRegionStart");
        *(void **)&unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
    }
    dlerror();
}

/* Stacks */

static void add_frame(struct trace *trace, uintptr_t place, uintptr_t function)
{
    const struct nm_object *object = nm_object_at(place);
    if (!object || object->is_runtime)
        return;
    trace->places[trace->count] = place;
    trace->functions[trace->count++] = function;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct trace *trace = context;
    int is_exact = 0;
    uintptr_t place = unwinder.place(frame, &is_exact);
    add_frame(trace, is_exact ? place : place - 1, unwinder.function(frame));
    return trace->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void run_unwinder(struct trace *trace)
{
    watch->is_unwinding = true;
    if (!__builtin_setjmp(watch->unwinder_exit))
        unwinder.backtrace(visit_frame, trace);
    watch->is_unwinding = false;
}

/* On a wrecked stack the unwinder faults, and what it had found by then stands. */
static struct trace *trace_stack(uintptr_t place)
{
    struct trace *trace = &watch->latest;
    trace->count = 0;
    if (unwinder.backtrace)
        run_unwinder(trace);
    if (trace->count == 0)
        add_frame(trace, place, place);
    return trace;
}

static _Noreturn void report(enum nm_verdict verdict, int signal, const uintptr_t *places,
                             size_t count)
{
    struct nm_progress *progress = NM_PROGRESS;
    if (progress->verdict == NM_VERDICT_OPEN) {
        progress->signal = signal;
        progress->frame_count = (uint32_t)NM_MIN(count, NM_MAX_FAULT_FRAMES);
        memcpy(nm_shared->session.frames, places, progress->frame_count * sizeof *places);
    }
    /* It may have stopped anywhere, or have written over the logs of what to undo. */
    nm_session_spoil();
    nm_session_stop(verdict);
}

void nm_fault_here(enum nm_verdict verdict, int signal)
{
    const struct trace *trace = trace_stack(0);
    report(verdict, signal, trace->places, trace->count);
}

/* Faults */

static bool is_in_library(uintptr_t address)
{
    return nm_object_at(address) == nm_object_at((uintptr_t)is_in_library);
}

/* Where a recursion runs out of stack is chance. Which functions recur is not. */
static uintptr_t recurring_function(const struct trace *trace)
{
    uintptr_t lowest = UINTPTR_MAX;
    for (size_t i = MAX_FRAMES / 2; i < MAX_FRAMES; i++)
        lowest = NM_MIN(lowest, trace->functions[i]);
    return lowest;
}

static void on_fault(int signal, siginfo_t *info, void *data)
{
    ucontext_t *context = data;
    if (signal == SIGTRAP && nm_take_breakpoint(info, context))
        return;
    if (watch->is_unwinding)
        __builtin_longjmp(watch->unwinder_exit, 1);
    if (!nm_current)
        nm_sys(SYS_exit_group, 1);
    /* The server gave a system call a bad address, for which the kernel would not kill it. */
    if (nm_current->call && is_in_library(nm_context_pc(context))) {
        nm_context_fail_call(context, nm_current->call, -EFAULT);
        nm_current->call = NULL;
        return;
    }
    uintptr_t address = (uintptr_t)info->si_addr;
    if (signal == SIGSEGV && address == nm_context_pc(context))
        nm_context_undo_jump(context);
    const struct trace *trace = trace_stack(nm_context_pc(context));
    bool is_near_stack_end = address - (nm_context_sp(context) - (64 << 10)) < (128 << 10);
    if (signal == SIGSEGV && is_near_stack_end && trace->count == MAX_FRAMES) {
        uintptr_t function = recurring_function(trace);
        report(NM_VERDICT_SIGNAL, signal, &function, 1);
    }
    report(NM_VERDICT_SIGNAL, signal, trace->places, trace->count);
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

/* Spins */

/* Keeps the outer frames that every sample has had. The innermost of them holds the loop. */
static void narrow_to_common_frames(struct trace *common, const struct trace *sample)
{
    size_t shared = 0;
    while (shared < common->count && shared < sample->count &&
           common->functions[common->count - 1 - shared] ==
               sample->functions[sample->count - 1 - shared])
        shared++;
    if (shared == 0 && common->count > 0)
        return;
    size_t count = shared ? shared : sample->count;
    memcpy(common->functions, sample->functions + (sample->count - count),
           count * sizeof *common->functions);
    common->count = count;
}

static bool is_known_spin(uintptr_t function)
{
    const struct nm_shared_session *session = &nm_shared->session;
    for (uint32_t i = 0; i < NM_MIN(session->spin_site_count, NM_MAX_SPIN_SITES); i++)
        if (session->spin_sites[i] == function)
            return true;
    return false;
}

void nm_note_step(void)
{
    watch->ticks = 0;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    struct nm_shared_session *session = &nm_shared->session;
    if (!nm_current || watch->is_unwinding)
        return;
    /* Breakpoints and a sanitizer's report take time, but there are only so many of them. */
    uint64_t progress = nm_shared->hit_count + NM_MIN(session->progress.output_size, 16 << 10);
    if (progress != watch->progress)
        watch->ticks = 0;
    watch->progress = progress;
    if (++watch->ticks <= TICKS_BEFORE_SAMPLING) {
        watch->common.count = 0;
        return;
    }
    narrow_to_common_frames(&watch->common, trace_stack(nm_context_pc(context)));
    uintptr_t function = watch->common.count ? watch->common.functions[0] : 0;
    bool is_known = is_known_spin(function);
    if (watch->ticks < (is_known ? TICKS_FOR_KNOWN_SPIN : TICKS_FOR_NEW_SPIN))
        return;
    if (!is_known)
        session->spin_sites[session->spin_site_count++ % NM_MAX_SPIN_SITES] = function;
    report(NM_VERDICT_SPIN, 0, watch->common.functions, watch->common.count);
}

void nm_watch_for_spins(bool watches)
{
    struct timeval tick = { .tv_usec = watches ? TICK_MICROSECONDS : 0 };
    nm_sys(SYS_setitimer, ITIMER_PROF, (&(struct itimerval){ tick, tick }));
}

/* Setting up */

static uint64_t blocked_signals(void)
{
    uint64_t blocked = UINT64_MAX;
    for (size_t i = 0; i < NM_COUNT(caught_signals); i++)
        blocked &= ~nm_signal_bit(caught_signals[i]);
    return blocked;
}

void nm_faults_start(void)
{
    watch = nm_keep(sizeof *watch);
    signal_stack = (stack_t){ .ss_sp = nm_keep(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
    nm_install_handler(SIGSYS, on_system_call);
}

void nm_faults_catch(void)
{
    for (size_t i = 0; i < NM_COUNT(caught_signals); i++) {
        int signal = caught_signals[i];
        nm_install_handler(signal, signal == SIGSYS    ? on_system_call
                                   : signal == SIGPROF ? on_tick
                                                       : on_fault);
    }
    uint64_t blocked = blocked_signals();
    nm_sys(SYS_sigaltstack, &signal_stack);
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
}

void nm_faults_fit_context(ucontext_t *context)
{
    context->uc_sigmask.__val[0] = blocked_signals();
    context->uc_stack = signal_stack;
}
