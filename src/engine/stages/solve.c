/* Solves for the operands on the frontier that each new case reaches: in the message as it is, with
 * its values made longer, and with them made numbers. */
#include "engine/compare/solver.h"
#include "engine/stages/stage.h"
#include "mutate/view.h"

#include <ctype.h>

enum variant { AS_IT_IS, LONGER, AS_NUMBERS, VARIANTS };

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

/* The letters differ from place to place, so that an operand shows where it came from. */
static bool vary_value(struct nm_buffer *value, enum variant variant, size_t nth)
{
    enum { LONG_ENOUGH = 24 }; /* for a word that a compiler compares in place */
    static const char letters[] = "qzjxkvbwyfgmpuhcdlrsniteoaQZJXKVBWYFGMPUHCDLRSNITEOA";
    if (variant == LONGER) {
        bool grows = value->size < LONG_ENOUGH;
        while (value->size < LONG_ENOUGH)
            nm_buffer_add_byte(value, letters[(value->size + 13 * nth) % (sizeof letters - 1)]);
        return grows;
    }
    if (value->size > 0 && isdigit(value->bytes[0]))
        return false;
    nm_buffer_clear(value);
    nm_buffer_printf(value, "%zu", 1234 + nth);
    return true;
}

/* False when the variant is no different. */
static bool vary(struct nm_work *work, struct nm_step *step, enum variant variant,
                 struct nm_arena *arena)
{
    enum { MOST_VALUES = 4 };
    struct nm_view view = nm_view_of(arena, step);
    *step = nm_step_clone(arena, step);
    size_t varied = 0;
    for (size_t i = 0; i < view.leaves.count && varied < MOST_VALUES; i++) {
        const struct nm_view_leaf *leaf = &view.leaves.items[i];
        nm_buffer_replace(&work->bytes, 0, SIZE_MAX, leaf->node->bytes);
        if (!nm_view_leaf_can_grow(leaf) || !vary_value(&work->bytes, variant, varied))
            continue;
        nm_node_set_bytes(arena, nm_node_at(step->root, leaf->place), nm_buffer_span(&work->bytes));
        varied++;
    }
    return varied > 0;
}

static enum nm_status solve_at(struct nm_stage *stage, struct nm_place place, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct solve *solve = stage->state;
    struct nm_case test;
    if (!nm_claim_place(&work->schedule->corpus, place, &stage->tried, &test))
        return NM_OK;
    for (enum variant variant = AS_IT_IS; variant < VARIANTS; variant++) {
        struct nm_step step = test.steps.items[place.step];
        nm_arena_reset(&solve->arena);
        if ((variant == AS_NUMBERS && !work->protocol->textual) ||
            (variant != AS_IT_IS && !vary(work, &step, variant, &solve->arena)))
            continue;
        struct nm_case varied = nm_case_with(&solve->arena, &test, place.step, step);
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
    .percent = 10,        .state_size = sizeof(struct solve),
    .open = open_solve,   .run = run,
    .close = close_solve,
};
