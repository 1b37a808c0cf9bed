/* The valid sessions that are too many or too long for the opening. They take turns with the tests,
 * and one is kept only if it brings something. */
#include "engine/stages/stage.h"
#include "message/case_file.h"

struct spares {
    size_t next;
};

static enum nm_status run_spare(struct nm_work *work, const struct nm_spare_seed *seed,
                                struct nm_error *err)
{
    struct nm_case test;
    nm_arena_reset(&work->scratch);
    if (nm_case_read(&work->scratch, work->protocol, seed->name, seed->text, &test, err) != NM_OK) {
        nm_job_warn(&work->job, "%s; it is left out", err->text);
        return NM_OK;
    }
    struct nm_trial_result result;
    struct nm_trial trial = { &test, .is_valid = true, .is_spare = true };
    NM_TRY(nm_work_test(work, &trial, &result, err));
    if (result.gain > 0)
        nm_mutator_learn_words(&work->mutator, &test);
    return NM_OK;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct spares *spares = stage->state;
    struct nm_job *job = &stage->work->job;
    const struct nm_seeds *seeds = &job->campaign->seeds;
    for (; spares->next < seeds->spares.count && nm_stage_may_go_on(stage); spares->next++)
        if (nm_job_owns(job, spares->next))
            NM_TRY(run_spare(stage->work, &seeds->spares.items[spares->next], err));
    return NM_OK;
}

/* A finite suite has no rounds. */
static enum nm_status begin(struct nm_stage *stage, struct nm_error *err)
{
    if (!nm_job_has(&stage->work->job, NM_PART_SUITE))
        return NM_OK;
    stage->budget.percent = 0;
    return run(stage, err);
}

static enum nm_status finish(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    const struct spares *spares = stage->state;
    struct nm_job *job = &stage->work->job;
    size_t left = job->campaign->seeds.spares.count - spares->next;
    if (left > 0 && job->member->index == 0)
        nm_job_warn(job, "the campaign ended before %zu of your sessions had been played in full",
                    left);
    return NM_OK;
}

const struct nm_stage_kind nm_spares_stage = {
    "spares",       .percent = 25, .after_tests = 1000, .state_size = sizeof(struct spares),
    .begin = begin, .run = run,    .finish = finish,
};
