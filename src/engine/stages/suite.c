/* SFSNP's finite suite, which takes the place of the rounds. */
#include "engine/stages/stage.h"

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_job *job = &work->job;
    const struct nm_suite *suite = job->campaign->suite;
    job->stats.suite_total = nm_suite_size(suite);
    uint64_t done_before = job->member->tests; /* by a worker that died in this place */
    for (size_t i = 0; i < nm_suite_size(suite) && nm_stage_may_go_on(stage); i++) {
        if (!nm_job_owns(job, i) || i / job->campaign->workers < done_before)
            continue;
        nm_arena_reset(&work->scratch);
        struct nm_suite_case next = nm_suite_case(suite, i, &work->scratch);
        struct nm_trial trial = { &next.test, next.step, next.step, .gives_up = true,
                                  .source = &stage->yield };
        struct nm_trial_result result;
        job->stats.suite_done++;
        NM_TRY(nm_work_test(work, &trial, &result, err));
    }
    return NM_OK;
}

const struct nm_stage_kind nm_suite_stage = { "suite", NM_PART_SUITE, .begin = run };
