/* A real client's sessions, each with one message that was mutated on its way. */
#include "engine/stages/stage.h"

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    const struct nm_seeds *mutants = &stage->work->job.campaign->mutants;
    for (size_t i = 0; i < mutants->count && nm_stage_may_go_on(stage); i++) {
        struct nm_trial_result result;
        NM_TRY(
            nm_work_test(stage->work, &(struct nm_trial){ &mutants->items[i].test }, &result, err));
    }
    return NM_OK;
}

const struct nm_stage_kind nm_mutants_stage = { "mutants", .begin = run };
