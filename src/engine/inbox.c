#include "engine/inbox.h"

#include "message/case_file.h"

void nm_inbox_free(struct nm_inbox *inbox)
{
    free(inbox->urgent.cases.items);
    free(inbox->transitions_only.cases.items);
    nm_arena_free(&inbox->arena);
}

/* Features count at once if they are of the same binaries. Otherwise the case has to earn them. */
static enum nm_status on_case(void *context, const struct nm_kept *kept, struct nm_error *err)
{
    struct nm_inbox *inbox = context;
    struct nm_runner *runner = inbox->keeping->runner;
    struct nm_novelty import = { .merit = NM_MERIT_NONE };
    nm_arena_reset(&inbox->arena);
    if (nm_case_read(&inbox->arena, runner->server.protocol, kept->name, kept->text, &import.test,
                     err) != NM_OK) {
        nm_job_warn(runner->job, "a kept case is passed over: %s", err->text);
        return NM_OK;
    }
    if (import.test.steps.count == 0)
        return NM_OK;
    if (kept->identity == nm_coverage_identity(runner->seen->coverage)) {
        nm_feedback_adopt(runner->seen, kept, &import);
        if (import.merit == NM_MERIT_NONE)
            return NM_OK;
    }
    import.name = nm_arena_text(&runner->job->arena, nm_span_of_text(kept->name));
    import.focus = import.test.steps.count - 1;
    import.test = nm_keep_copy(inbox->keeping, &import.test);
    runner->job->stats.imported++;
    struct nm_import_queue *queue =
        import.merit == NM_MERIT_TRANSITION ? &inbox->transitions_only : &inbox->urgent;
    NM_PUSH(queue->cases, import);
    return NM_OK;
}

static void on_finding(void *context, const struct nm_finding *finding)
{
    nm_triage_adopt(&((struct nm_inbox *)context)->keeping->runner->triage, finding);
}

enum nm_status nm_inbox_fetch(struct nm_inbox *inbox, struct nm_error *err)
{
    return nm_worker_sync(inbox->keeping->runner->job->worker,
                          &(struct nm_sync_handler){ on_case, on_finding, inbox }, err);
}
