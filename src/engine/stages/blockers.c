/* Now and then, weighs what blocks the way: for the user, and for the choice of what to mutate. */
#include "cover/frontier/blockers.h"
#include "engine/campaign/blocker_stats.h"
#include "engine/stages/stage.h"

enum {
    MOST_FOUND = 100, /* the report lists fewer, but its advice and the schedule draw on all */
    /* Cost goes by microseconds, and a step takes a thirtieth of one: so this is under 1%. */
    COST_FOR_A_STEP = 4,
    FIRST_COST = 500000, /* until then, most tests open something anyway */
};

struct state {
    struct nm_blockers blockers;
    struct nm_blocker_namer namer;
    uint64_t due; /* by cost, since it steers */
};

static void open_stage(struct nm_stage *stage)
{
    struct state *state = stage->state;
    state->blockers.frontier = &stage->work->seen.frontier;
    state->due = FIRST_COST;
}

static void note_prospects(struct nm_corpus *corpus, const struct nm_blockers *blockers)
{
    for (size_t i = 0; i < corpus->entries.count; i++)
        corpus->entries.items[i].prospect = 0;
    for (size_t i = 0; i < blockers->found.count; i++) {
        const struct nm_comparer *comparer = blockers->found.items[i].comparer;
        if (comparer != NULL && comparer->has_place && comparer->has_moved)
            corpus->entries.items[comparer->place.entry].prospect +=
                blockers->found.items[i].behind;
    }
}

static enum nm_status search(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    struct nm_work *work = stage->work;
    struct state *state = stage->state;
    nm_frontier_update(&work->seen.frontier);
    nm_blockers_find(&state->blockers, MOST_FOUND);
    note_prospects(&work->schedule->corpus, &state->blockers);
    nm_blockers_describe(&state->namer, &state->blockers, work->protocol, &work->schedule->corpus,
                         &work->job.stats);
    /* Also ever more seldom, as what is shut changes ever less. */
    uint64_t cost = work->runner.cost;
    state->due = cost + NM_MAX(state->blockers.steps * COST_FOR_A_STEP, cost / 8);
    return NM_OK;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    const struct state *state = stage->state;
    return stage->work->runner.cost >= state->due ? search(stage, err) : NM_OK;
}

static void close_stage(struct nm_stage *stage)
{
    struct state *state = stage->state;
    nm_blocker_namer_free(&state->namer);
    nm_blockers_free(&state->blockers);
}

const struct nm_stage_kind nm_blockers_stage = {
    "blockers",         .state_size = sizeof(struct state),
    .open = open_stage, .run = run,
    .finish = search,   .close = close_stage,
};
