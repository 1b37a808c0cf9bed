#include "executor/snapshot/outcome.h"

#include "fault/checker.h"
#include "fault/ending.h"
#include "fault/panic.h"
#include "fault/site.h"
#include "process/server_parts.h"

void nm_snapshot_faults_free(struct nm_snapshot_faults *faults)
{
    if (faults->layout)
        nm_address_space_close(faults->layout);
    nm_buffer_free(&faults->output);
    nm_arena_free(&faults->arena);
    *faults = (struct nm_snapshot_faults){ 0 };
}

static struct nm_span read_output(struct nm_snapshot_faults *faults,
                                  const struct nm_shared_session *session)
{
    uint64_t size = session->progress.output_size;
    struct nm_span ring = nm_span_of(session->output, NM_OUTPUT_SIZE);
    if (size <= ring.size)
        return nm_span_slice(ring, 0, size);
    nm_buffer_clear(&faults->output);
    nm_buffer_add(&faults->output, nm_span_slice(ring, size % ring.size, SIZE_MAX));
    nm_buffer_add(&faults->output, nm_span_slice(ring, 0, size % ring.size));
    return nm_buffer_span(&faults->output);
}

/* Each program of a family lies in a way of its own. Its file is named on the first line. */
static void find_layout(struct nm_snapshot_faults *faults, struct nm_server *server,
                        const struct nm_shared_session *session)
{
    struct nm_span maps = nm_span_of(session->maps, strnlen(session->maps, sizeof session->maps));
    if (!session->is_family || maps.size == 0)
        maps = nm_buffer_span(&server->first_maps);
    uint64_t program = nm_span_hash(nm_span_slice(maps, 0, nm_span_find(maps, NM_SPAN("\n"))), 0);
    if (faults->layout && faults->program == program)
        return;
    if (faults->layout)
        nm_address_space_close(faults->layout);
    faults->layout = nm_address_space_open(maps, server->keeper.root);
    faults->program = program;
}

static struct nm_fault describe(struct nm_snapshot_faults *faults, const char *cause,
                                const uint64_t *addresses, size_t count)
{
    count = NM_MIN(count, (size_t)NM_MAX_FAULT_FRAMES);
    struct nm_fault fault = { .cause = nm_arena_format(&faults->arena, "%s", cause),
                              .is_loop = strcmp(cause, "spin") == 0 };
    nm_address_space_frames(faults->layout, addresses, count, false, &faults->arena, &fault);
    fault.is_out_of_stack = strcmp(cause, "stack-overflow") == 0;
    /* A smashed stack leaves no frame, and such faults must not each seem new. */
    fault.site = count > 0 ? nm_site_of(&fault) : nm_span_hash(nm_span_of_text(cause), 0);
    return fault;
}

/* NULL where the verdict is no fault. */
static const char *cause_of(const struct nm_shared_progress *progress, struct nm_arena *arena)
{
    switch (progress->verdict) {
    case NM_SESSION_SIGNAL:
    case NM_SESSION_EXIT:
        return nm_ending_cause(progress->signal, progress->exit_status, arena);
    case NM_SESSION_SPIN:
        return "spin";
    case NM_SESSION_DEADLOCK:
        return "deadlock";
    case NM_SESSION_NO_SERVICE:
        return "stopped serving";
    default:
        return NULL;
    }
}

/* What a checker or a runtime wrote says more than how the process ended. */
static bool find_written_fault(struct nm_snapshot_faults *faults, struct nm_server *server,
                               const struct nm_shared_session *session, struct nm_span output,
                               struct nm_result *result)
{
    struct nm_cursor cursor = nm_cursor_over(output);
    struct nm_checker_report report;
    struct nm_panic_scene scene = { session->progress.any_has_failed,
                                    nm_buffer_span(&server->first_maps) };
    if (nm_checker_next_report(&cursor, &report)) {
        find_layout(faults, server, session);
        result->outcome = NM_OUTCOME_MEMORY;
        result->fault =
            describe(faults, report.cause, report.backtrace.addresses, report.backtrace.count);
        result->fault.report = report.text;
    } else if (nm_panic_find(output, &scene, &faults->arena, &result->fault)) {
        result->outcome = NM_OUTCOME_CRASHED;
    }
    return result->outcome != NM_OUTCOME_FINISHED;
}

void nm_snapshot_faults_judge(struct nm_snapshot_faults *faults, struct nm_server *server,
                              const struct nm_shared_session *session, struct nm_result *result)
{
    struct nm_shared_progress progress = session->progress;
    struct nm_span output = read_output(faults, session);
    bool has_died = progress.verdict == NM_SESSION_SIGNAL || progress.verdict == NM_SESSION_EXIT;
    result->outcome = NM_OUTCOME_FINISHED;
    if (progress.has_server_ended)
        result->server_end = progress.signal != 0 ? NM_SERVER_KILLED : NM_SERVER_EXITED;
    if (output.size == 0 && progress.verdict == NM_SESSION_FINISHED)
        return;
    nm_arena_reset(&faults->arena);
    if (find_written_fault(faults, server, session, output, result))
        return;
    const char *cause = cause_of(&progress, &faults->arena);
    if (cause != NULL) {
        find_layout(faults, server, session);
        result->outcome = has_died ? NM_OUTCOME_CRASHED : NM_OUTCOME_HUNG;
        result->may_be_usual = has_died && !nm_is_fault_signal(progress.signal);
        result->fault = describe(faults, cause, session->frames, progress.frame_count);
        result->fault.report = output;
    } else if (progress.verdict != NM_SESSION_FINISHED) {
        result->outcome = NM_OUTCOME_UNFAITHFUL;
        result->fault.report =
            nm_span_of(session->reason, strnlen(session->reason, sizeof session->reason));
    }
}
