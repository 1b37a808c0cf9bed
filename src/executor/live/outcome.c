#include "executor/live/outcome.h"

#include "base/fd.h"
#include "executor/live/service.h"
#include "fault/checker.h"
#include "fault/ending.h"
#include "fault/panic.h"
#include "fault/site.h"

#include <signal.h>
#include <sys/wait.h>

enum { MAX_FAULTS = 16, SHOWN_OUTPUT = 4096 };

/* How much processor time a function may take and still count as returning. */
static const uint64_t plain_return_ns = 300000000, quick_return_ns = 30000000;

struct scene {
    const struct nm_conversation *conversation;
    struct nm_server *server;
    struct nm_arena *arena;
    struct nm_span texts[2];      /* what it wrote: to a tapped standard error, and to our pipe */
    const struct nm_crash *crash; /* or NULL */
    struct nm_address_space *layout; /* opened once there is a fault */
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
    struct nm_span output = scene->texts[scene->texts[1].size > 0];
    output = nm_span_slice(output, output.size - NM_MIN(output.size, SHOWN_OUTPUT), SIZE_MAX);
    struct nm_fault fault = {
        .cause = nm_arena_format(scene->arena, "%s", cause),
        .report = nm_arena_copy(scene->arena, output),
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
static void open_layout(struct scene *scene)
{
    const struct nm_conversation *conversation = scene->conversation;
    struct nm_server *server = scene->server;
    const struct nm_crash *crash = scene->crash;
    const struct nm_buffer *maps = &server->first_maps;
    if (crash != NULL && crash->has_stack)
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
    const struct nm_crash *crash = scene->crash;
    struct nm_backtrace backtrace = { .count = 0 };
    if (crash->has_stack)
        nm_address_space_unwind(scene->layout, &crash->stack, &backtrace);
    int status = WEXITSTATUS(scene->server->tracer.deaths.main_status);
    const char *cause = nm_ending_cause(crash->signal, status, scene->arena);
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
 * holds the loop. If the task comes to rest instead, it was only slow, where it took longest. */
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
    struct nm_backtrace slowest = *backtrace;
    uint64_t longest = 0;
    for (int steps = 0; steps < NM_MAX_FRAMES && backtrace->count > 1; steps++) {
        uint64_t cpu_time = limit;
        enum nm_run_end end = nm_tracer_run_to(tracer, tid, backtrace->addresses[1] + 1, &cpu_time);
        if (cpu_time > longest) {
            longest = cpu_time;
            slowest = *backtrace;
        }
        if (end == NM_RUN_RESTED)
            *backtrace = slowest;
        if (end != NM_RUN_ARRIVED || !take_backtrace(scene, tid, backtrace))
            return;
    }
}

static struct nm_fault describe_hang(struct scene *scene, enum nm_hang hang, pid_t tid)
{
    struct nm_backtrace backtrace = { .count = 0 };
    static const char *const causes[] = { [NM_HANG_SPIN] = "spin",
                                          [NM_HANG_DEADLOCK] = "deadlock",
                                          [NM_HANG_NO_SERVICE] = "stopped serving" };
    if (nm_tracer_halt(&scene->server->tracer, tid) && take_backtrace(scene, tid, &backtrace) &&
        hang == NM_HANG_SPIN)
        step_out_to_loop(scene, tid, &backtrace);
    /* Halted, it would never take the signal that asks it to write its counts. */
    if (scene->server->config.gentle_stop)
        nm_tracer_resume(tid);
    return describe(scene, causes[hang], &backtrace, false);
}

static struct nm_fault describe_report(struct scene *scene, const struct nm_checker_report *report)
{
    struct nm_fault fault = describe(scene, report->cause, &report->backtrace,
                                     strcmp(report->cause, "stack-overflow") == 0);
    fault.report = nm_arena_copy(scene->arena, report->text);
    return fault;
}

/* Valgrind's last words add nothing to an earlier report, and count only where the death does. */
static bool next_report(const struct scene *scene, struct nm_cursor *cursor, bool is_first,
                        struct nm_checker_report *out)
{
    while (nm_checker_next_report(cursor, out))
        if (!out->is_signal || (is_first && scene->crash != NULL))
            return true;
    return false;
}

/* A sanitizer cannot unwind from code that we have moved, but we saw the signal first. */
static void mend_backtrace(struct scene *scene, struct nm_backtrace *backtrace)
{
    const struct nm_deaths *deaths = &scene->server->tracer.deaths;
    for (size_t i = 0; i <= NM_MAX_SUSPECTS && backtrace->count > 0; i++) {
        const struct nm_stack *stack =
            i == 0 ? &deaths->crash.stack : &deaths->suspects[i - 1].stack;
        if (stack->moved_from != 0 && stack->registers.pc == backtrace->addresses[0])
            nm_address_space_unwind(scene->layout, stack, backtrace);
    }
}

/* The kinds of fault, each of which says more than those after it. */

static bool find_reports_in(struct scene *scene, struct nm_span text, struct nm_result *result)
{
    struct nm_cursor cursor = nm_cursor_over(text);
    struct nm_checker_report report;
    if (!next_report(scene, &cursor, true, &report))
        return false;
    open_layout(scene);
    mend_backtrace(scene, &report.backtrace);
    struct nm_fault *faults = NM_NEW(scene->arena, struct nm_fault, MAX_FAULTS);
    size_t count = 0;
    result->outcome = report.is_signal ? NM_OUTCOME_CRASHED : NM_OUTCOME_MEMORY;
    do
        faults[count++] = describe_report(scene, &report);
    while (count < MAX_FAULTS && next_report(scene, &cursor, false, &report));
    result->fault = faults[0];
    result->later_faults = faults + 1;
    result->later_fault_count = count - 1;
    return true;
}

/* A sanitizer may itself crash on the stack that it is to report; ours then stands in. */
static bool find_broken_report_in(struct scene *scene, struct nm_span text,
                                  struct nm_result *result)
{
    struct nm_checker_report report;
    if (scene->crash == NULL || !scene->crash->has_stack || !nm_checker_began_report(text, &report))
        return false;
    open_layout(scene);
    nm_address_space_unwind(scene->layout, &scene->crash->stack, &report.backtrace);
    result->outcome = NM_OUTCOME_MEMORY;
    result->fault = describe_report(scene, &report);
    return true;
}

static bool find_panic_in(struct scene *scene, struct nm_span text, struct nm_result *result)
{
    const struct nm_server *server = scene->server;
    struct nm_panic_scene known = { server->tracer.deaths.any_has_failed,
                                    nm_buffer_span(&server->first_maps) };
    if (!nm_panic_find(text, &known, scene->arena, &result->fault))
        return false;
    result->outcome = NM_OUTCOME_CRASHED;
    return true;
}

static bool find_written_fault(struct scene *scene, struct nm_result *result)
{
    static bool (*const finders[])(struct scene *, struct nm_span,
                                   struct nm_result *) = { find_reports_in, find_broken_report_in,
                                                           find_panic_in };
    for (size_t i = 0; i < NM_COUNT(finders); i++)
        for (size_t j = 0; j < NM_COUNT(scene->texts); j++)
            if (finders[i](scene, scene->texts[j], result))
                return true;
    return false;
}

static bool find_crash(struct scene *scene, struct nm_result *result)
{
    if (scene->crash == NULL)
        return false;
    open_layout(scene);
    result->outcome = NM_OUTCOME_CRASHED;
    result->fault = describe_crash(scene);
    result->may_be_usual = !nm_is_fault_signal(scene->crash->signal);
    return true;
}

static void find_hang(struct scene *scene, struct nm_result *result)
{
    const struct nm_conversation *conversation = scene->conversation;
    if (conversation->hang == NM_NO_HANG)
        return;
    open_layout(scene);
    result->outcome = NM_OUTCOME_HUNG;
    result->fault = describe_hang(scene, conversation->hang, conversation->hung_task);
}

static enum nm_server_end end_of(const struct nm_server *server)
{
    const struct nm_deaths *deaths = &server->tracer.deaths;
    if (deaths->main_has_ended && WIFSIGNALED(deaths->main_status))
        return NM_SERVER_KILLED;
    return nm_service_has_ended(server) ? NM_SERVER_EXITED : NM_SERVER_LIVES;
}

/* NULL where nothing has died that should not have. */
static const struct nm_crash *find_death(struct nm_server *server, enum nm_server_end end)
{
    static const struct nm_crash killed = { .signal = SIGKILL };
    const struct nm_deaths *deaths = &server->tracer.deaths;
    if (deaths->crash.pid != 0)
        return &deaths->crash;
    if (end == NM_SERVER_EXITED && deaths->main_status != 0)
        return &deaths->main_exit;
    /* Nothing shows who sent this one. It was no master, if none is left. */
    return end == NM_SERVER_KILLED && WTERMSIG(deaths->main_status) == SIGKILL &&
                   nm_tasks_first_alive(&server->tasks) == NULL
               ? &killed
               : NULL;
}

void nm_live_outcome(struct nm_conversation *conversation, struct nm_arena *arena,
                     struct nm_result *result)
{
    struct nm_server *server = conversation->server;
    result->outcome = NM_OUTCOME_FINISHED;
    result->server_end = end_of(server);
    struct scene scene = { conversation,
                           server,
                           arena,
                           { nm_buffer_span(&server->tracer.tapped), nm_server_output(server) },
                           find_death(server, result->server_end) };
    if (!find_written_fault(&scene, result) && !find_crash(&scene, result))
        find_hang(&scene, result);
    if (scene.layout != NULL)
        nm_address_space_close(scene.layout);
}
