/* Solves for the operands on the frontier that each new case reaches: in the message as it is, with
 * its values made longer, and with them made numbers. */
#include "engine/compare/solver.h"
#include "engine/compare/variants.h"
#include "engine/stages/stage.h"

struct solve {
    struct nm_prober prober;
    struct nm_probe_cursor cursor;
    struct nm_arena arena;
};

static void open_solve(struct nm_stage *stage)
{
    ((struct solve *)stage->state)->prober = (struct nm_prober){ stage->work, &stage->yield };
}

static void close_solve(struct nm_stage *stage)
{
    struct solve *solve = stage->state;
    nm_prober_free(&solve->prober);
    nm_arena_free(&solve->arena);
}

static enum nm_status solve_at(struct nm_stage *stage, struct nm_place place, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct solve *solve = stage->state;
    struct nm_case test;
    if (!nm_claim_place(&work->schedule->corpus, place, &stage->tried, &test))
        return NM_OK;
    for (enum nm_variant variant = NM_AS_IT_IS; variant < NM_VARIANTS; variant++) {
        struct nm_case varied;
        nm_arena_reset(&solve->arena);
        if (nm_case_variant(work, &test, variant, &solve->arena, &varied))
            NM_TRY(nm_solve_message(&solve->prober, &varied, variant, &stage->tried, err));
    }
    return NM_OK;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct solve *solve = stage->state;
    struct nm_place place;
    while (nm_coverage_module_count(work->seen.coverage) > 0 && nm_stage_may_go_on(stage) &&
           nm_probe_cursor_next(&solve->cursor, &work->schedule->corpus, &place))
        NM_TRY(solve_at(stage, place, err));
    return NM_OK;
}

const struct nm_stage_kind nm_solve_stage = {
    "solved-operand",     NM_PART_COMPARISONS | NM_PART_OPERANDS | NM_PART_SOLVING,
    .percent = 10,        .must_pay = true,
    .after_tests = 1000,  .state_size = sizeof(struct solve),
    .open = open_solve,   .run = run,
    .close = close_solve,
};
