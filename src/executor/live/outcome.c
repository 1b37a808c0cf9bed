#include "executor/live/outcome.h"

#include "base/fd.h"
#include "fault/checker.h"
#include "fault/site.h"

#include <signal.h>

enum { MAX_FAULTS = 16, SHOWN_OUTPUT = 4096 };

/* How much processor time a function may take and still count as returning. */
static const uint64_t plain_return_ns = 300000000, quick_return_ns = 30000000;

struct scene {
    struct nm_server *server;
    struct nm_arena *arena;
    struct nm_address_space *layout;
    struct nm_span output;
};

/* The frame count when there is none. */
static size_t first_own(const struct nm_fault *fault)
{
    size_t i = 0;
    while (i < fault->frame_count && !fault->frames[i].own)
        i++;
    return i;
}

static struct nm_fault describe(struct scene *scene, const char *cause,
                                const struct nm_backtrace *backtrace, bool is_out_of_stack)
{
    struct nm_span output = scene->output;
    struct nm_fault fault = {
        .cause = nm_arena_format(scene->arena, "%s", cause),
        .report = nm_span_slice(output, output.size - NM_MIN(output.size, SHOWN_OUTPUT), SIZE_MAX),
        .is_loop = strcmp(cause, "spin") == 0,
        .is_out_of_stack = is_out_of_stack,
    };
    nm_address_space_frames(scene->layout, backtrace->addresses, backtrace->count,
                            scene->server->config.plain, scene->arena, &fault);
    fault.site = nm_site_of(&fault);
    return fault;
}

/* A forked process lies where its parent does, so any relative's map will do for one that is gone.
 */
static void open_layout(struct scene *scene, const struct nm_conversation *conversation)
{
    struct nm_server *server = scene->server;
    const struct nm_crash *crash = &server->tracer.crash;
    const struct nm_buffer *maps = &server->first_maps;
    if (crash->pid != 0 && crash->has_stack)
        maps = &crash->stack.maps;
    else if (nm_proc_read(&server->text, "%d/maps",
                          conversation->hang != NM_NO_HANG ? conversation->hung_task
                                                           : conversation->reader_pid) &&
             server->text.size > 0)
        maps = &server->text;
    scene->layout = nm_address_space_open(nm_buffer_span(maps), server->keeper.root);
}

static bool has_broken_guard(const struct nm_fault *fault)
{
    for (size_t i = 0; i < first_own(fault); i++)
        if (fault->frames[i].function != NULL &&
            strcmp(fault->frames[i].function, "__stack_chk_fail") == 0)
            return true;
    return false;
}

static struct nm_fault describe_crash(struct scene *scene)
{
    const struct nm_crash *crash = &scene->server->tracer.crash;
    struct nm_backtrace backtrace = { .count = 0 };
    if (crash->has_stack)
        nm_address_space_unwind(scene->layout, &crash->stack, &backtrace);
    const char *cause = nm_arena_format(scene->arena, "SIG%s", sigabbrev_np(crash->signal));
    struct nm_fault fault =
        describe(scene, cause, &backtrace, crash->signal == SIGSEGV && crash->stack.is_exhausted);
    fault.owns_abort = crash->raised && first_own(&fault) == 0;
    fault.is_smash = first_own(&fault) < fault.frame_count &&
                     (crash->signal == SIGABRT ? has_broken_guard(&fault) : backtrace.is_smashed);
    fault.site = nm_site_of(&fault);
    return fault;
}

static bool take_backtrace(struct scene *scene, pid_t tid, struct nm_backtrace *out)
{
    struct nm_stack stack = { 0 };
    bool copied = nm_stack_copy(&stack, tid);
    if (copied)
        nm_address_space_unwind(scene->layout, &stack, out);
    nm_stack_free(&stack);
    return copied;
}

/* Wherever a spinning task was stopped, lets each function return that will: the one that does not
 * holds the loop. */
static void step_out_to_loop(struct scene *scene, pid_t tid, struct nm_backtrace *backtrace)
{
    enum { MAX_NUDGES = 200 };
    struct nm_tracer *tracer = &scene->server->tracer;
    uint64_t limit = scene->server->config.plain ? plain_return_ns : quick_return_ns;
    /* The vDSO has no file, so a stack that starts there cannot be trusted. */
    for (int nudges = 0; nudges < MAX_NUDGES && backtrace->count > 0 &&
                         nm_address_space_function(scene->layout, backtrace->addresses[0]) == 0;
         nudges++) {
        nm_tracer_resume(tid);
        usleep(100);
        if (!nm_tracer_halt(tracer, tid) || !take_backtrace(scene, tid, backtrace))
            return;
    }
    for (int steps = 0; steps < NM_MAX_FRAMES && backtrace->count > 1; steps++)
        if (!nm_tracer_run_to(tracer, tid, backtrace->addresses[1] + 1, limit) ||
            !take_backtrace(scene, tid, backtrace))
            return;
}

static struct nm_fault describe_hang(struct scene *scene, enum nm_hang hang, pid_t tid)
{
    struct nm_backtrace backtrace = { .count = 0 };
    const char *cause = hang == NM_HANG_SPIN ? "spin" : "deadlock";
    if (nm_tracer_halt(&scene->server->tracer, tid) && take_backtrace(scene, tid, &backtrace) &&
        hang == NM_HANG_SPIN)
        step_out_to_loop(scene, tid, &backtrace);
    /* Halted, it would never take the signal that asks it to write its counts. */
    if (scene->server->config.gentle_stop)
        nm_tracer_resume(tid);
    return describe(scene, cause, &backtrace, false);
}

static struct nm_fault describe_report(struct scene *scene, const struct nm_checker_report *report)
{
    struct nm_fault fault = describe(scene, report->cause, &report->backtrace,
                                     strcmp(report->cause, "stack-overflow") == 0);
    fault.report = nm_arena_copy(scene->arena, report->text);
    return fault;
}

/* Valgrind's last words add nothing to an earlier report, and are no fault for SIGTERM or SIGPIPE.
 */
static bool next_report(const struct scene *scene, struct nm_cursor *cursor, bool is_first,
                        struct nm_checker_report *out)
{
    while (nm_checker_next_report(cursor, out))
        if (!out->is_signal || (is_first && scene->server->tracer.crash.pid != 0))
            return true;
    return false;
}

void nm_live_outcome(struct nm_conversation *conversation, struct nm_arena *arena,
                     struct nm_result *result)
{
    struct nm_server *server = conversation->server;
    struct scene scene = { server, arena, .output = nm_server_output(server) };
    const struct nm_buffer *kept = &server->tracer.kept_report;
    struct nm_cursor cursor = nm_cursor_over(kept->size > 0 ? nm_buffer_span(kept) : scene.output);
    struct nm_checker_report report;
    bool reported = next_report(&scene, &cursor, true, &report);
    bool crashed = server->tracer.crash.pid != 0;
    result->outcome = NM_OUTCOME_FINISHED;
    if (!reported && !crashed && conversation->hang == NM_NO_HANG)
        return;

    struct nm_fault *faults = NM_NEW(arena, struct nm_fault, MAX_FAULTS);
    size_t count = 0;
    open_layout(&scene, conversation);
    /* A sanitizer may itself crash on the stack that it is to report; ours then stands in. */
    const struct nm_crash *crash = &server->tracer.crash;
    if (!reported && crashed && crash->has_stack && nm_checker_began_report(cursor.span, &report)) {
        nm_address_space_unwind(scene.layout, &crash->stack, &report.backtrace);
        reported = report.backtrace.count > 0;
    }
    if (reported) {
        result->outcome = report.is_signal ? NM_OUTCOME_CRASHED : NM_OUTCOME_MEMORY;
        do
            faults[count++] = describe_report(&scene, &report);
        while (count < MAX_FAULTS && next_report(&scene, &cursor, false, &report));
    } else {
        result->outcome = crashed ? NM_OUTCOME_CRASHED : NM_OUTCOME_HUNG;
        faults[count] = crashed
                            ? describe_crash(&scene)
                            : describe_hang(&scene, conversation->hang, conversation->hung_task);
        faults[count].report = nm_arena_copy(arena, faults[count].report);
        count++;
    }
    nm_address_space_close(scene.layout);
    result->fault = faults[0];
    result->later_faults = faults + 1;
    result->later_fault_count = count - 1;
}
