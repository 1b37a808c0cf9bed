/* Cases from other workers and earlier runs are run once here, to learn what they draw. */
#include "engine/stages/stage.h"

struct sight {
    struct nm_runner *runner;
    struct nm_novelty *import;
};

static void look(void *context, const struct nm_run *run)
{
    const struct sight *sight = context;
    nm_runner_observe(sight->runner, sight->import, run);
}

/* As a trial, which goes to a running server where a chore would not. */
static enum nm_status run_with_company(struct nm_work *work, struct nm_novelty *import,
                                       struct nm_error *err)
{
    struct nm_case whole = import->test;
    struct nm_trial trial = { &whole, .focus = import->focus, .on_shared_server = true,
                              .look = look, .context = &(struct sight){ &work->runner, import } };
    struct nm_trial_result result;
    NM_TRY(nm_runner_test(&work->runner, &trial, &result, err));
    nm_keep_import(&work->keeping, import);
    return nm_work_settle(work, err);
}

static enum nm_status run_next(struct nm_work *work, struct nm_import_queue *queue,
                               struct nm_error *err)
{
    struct nm_novelty import = queue->cases.items[queue->done++];
    if (import.merit == NM_MERIT_NONE) {
        struct nm_trial_result result;
        return nm_work_test(work, &(struct nm_trial){ &import.test, .focus = import.focus },
                            &result, err);
    }
    if (nm_case_has_company(&import.test))
        return run_with_company(work, &import, err);
    struct nm_run run;
    struct nm_play_options options = { .prefix = import.focus, .once = true };
    NM_TRY(nm_runner_chore(&work->runner, &import.test, &options, &run, err));
    nm_runner_observe(&work->runner, &import, &run);
    nm_keep_import(&work->keeping, &import);
    return nm_work_settle(work, err);
}

static enum nm_status begin(struct nm_stage *stage, struct nm_error *err)
{
    return nm_inbox_fetch(&stage->work->inbox, err);
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_import_queue *queue = &work->inbox.urgent;
    while (queue->done < queue->cases.count && !nm_work_is_done(work))
        NM_TRY(run_next(work, queue, err));
    queue = &work->inbox.transitions_only;
    while (queue->done < queue->cases.count && nm_stage_may_go_on(stage))
        NM_TRY(run_next(work, queue, err));
    return NM_OK;
}

/* The budget is for cases that only make a transition, which are many and worth little. */
const struct nm_stage_kind nm_imports_stage = { "imports", .percent = 3, .begin = begin,
                                                .run = run };
