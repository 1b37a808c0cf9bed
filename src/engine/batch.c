/* The loop's body: choose a place, then mutate and run many tests that share its prefix. */
#include "engine/fuzzer.h"

enum {
    FIRST_TESTS = 160,
    MOST_TESTS = 640,
    TESTS_TO_GROW = 200, /* in the campaign, for each test that a batch gains */
    LEAST_TESTS = 8,
    BATCH_COST = 30000,
    MOST_DRAWS = 64, /* for one test, of strategies that do not apply or cases that are filtered */
};

struct batch {
    struct nm_fuzzer *fuzzer;
    struct nm_place place;
    const struct nm_case *original;
    bool on_shared_server;
};

/* What follows the mutated message mostly repeats what was seen, so it is mostly left out. */
static size_t suffix_length(struct nm_fuzzer *fuzzer)
{
    static const size_t lengths[] = {
        0, 0, 0, 1, 1, 2, NM_MAX_MUTATED_STEPS, NM_MAX_MUTATED_STEPS
    };
    return lengths[nm_fuzzer_has(fuzzer, NM_PART_STACKING)
                       ? nm_rng_below(&fuzzer->rng, NM_COUNT(lengths))
                       : NM_COUNT(lengths) - 1];
}

static struct nm_mutation start_mutation(const struct batch *batch)
{
    struct nm_fuzzer *fuzzer = batch->fuzzer;
    size_t step = batch->place.step;
    size_t end = step + 1 + suffix_length(fuzzer);
    size_t count = NM_MIN(batch->original->steps.count, end);
    nm_arena_reset(&fuzzer->scratch);
    struct nm_mutation mutation = {
        &fuzzer->mutator, &fuzzer->scratch, { fuzzer->protocol }, step, step
    };
    mutation.test.steps.capacity = count + 4;
    mutation.test.steps.items =
        NM_NEW(&fuzzer->scratch, struct nm_step, mutation.test.steps.capacity);
    mutation.test.steps.count = count;
    memcpy(mutation.test.steps.items, batch->original->steps.items, count * sizeof(struct nm_step));
    return mutation;
}

static size_t draw_strategy(struct nm_fuzzer *fuzzer)
{
    return nm_rng_weighted(&fuzzer->rng, fuzzer->strategy_shares, nm_strategy_count());
}

static void focus_bytes(const struct nm_mutation *mutation, struct nm_buffer *out)
{
    nm_buffer_clear(out);
    if (mutation->focus < mutation->test.steps.count)
        nm_node_write(mutation->test.steps.items[mutation->focus].root, out);
}

/* The filter sees only where a message changed, which says nothing about the other levels. */
static bool is_filtered(const struct nm_fuzzer *fuzzer, const struct nm_strategy *strategy)
{
    return fuzzer->filter != NULL && strategy->level == NM_LEVEL_BYTES;
}

static bool mutate(struct nm_fuzzer *fuzzer, struct nm_mutation *mutation,
                   const struct nm_strategy *strategy)
{
    bool stacks = nm_fuzzer_has(fuzzer, NM_PART_STACKING);
    bool may_insert = nm_fuzzer_has(fuzzer, 1U << NM_LEVEL_SEQUENCE);
    /* So that every message gets mutated in every state, and not only where one was kept. */
    if (strategy->level != NM_LEVEL_SEQUENCE && may_insert &&
        (mutation->focus == mutation->test.steps.count ||
         (stacks && nm_rng_one_in(&fuzzer->rng, 6))))
        nm_mutation_insert_any(mutation);
    if (is_filtered(fuzzer, strategy)) {
        focus_bytes(mutation, &fuzzer->before);
        if (!nm_mutate(mutation, strategy))
            return false;
        focus_bytes(mutation, &fuzzer->after);
        bool drops = nm_filter_should_drop(fuzzer->filter, nm_buffer_span(&fuzzer->before),
                                           nm_buffer_span(&fuzzer->after));
        fuzzer->stats.filtered += drops;
        return !drops;
    }
    if (!nm_mutate(mutation, strategy))
        return false;
    while (stacks && nm_rng_one_in(&fuzzer->rng, 4))
        nm_mutate(mutation, nm_strategy_at(draw_strategy(fuzzer)));
    return true;
}

static enum nm_status run_test(const struct batch *batch, const struct nm_mutation *mutation,
                               size_t strategy, struct nm_error *err)
{
    struct nm_fuzzer *fuzzer = batch->fuzzer;
    struct nm_trial trial = {
        .test = &mutation->test,
        .prefix = batch->place.step,
        .focus = mutation->focus,
        .gives_up = nm_fuzzer_has(fuzzer, NM_PART_STACKING) && !nm_rng_one_in(&fuzzer->rng, 4),
        .on_shared_server = batch->on_shared_server,
        .source = &fuzzer->strategy_yields[strategy],
    };
    struct nm_trial_result result;
    NM_TRY(nm_execute(fuzzer, &trial, &result, err));
    nm_schedule_record(fuzzer->schedule, batch->place, result.message, result.cost, result.gain);
    if (batch->on_shared_server)
        fuzzer->chore_costs[NM_CHORE_SHARED_STATE] += result.cost;
    if (is_filtered(fuzzer, nm_strategy_at(strategy)))
        nm_filter_observe(fuzzer->filter, nm_buffer_span(&fuzzer->before),
                          nm_buffer_span(&fuzzer->after), result.invalid, (double)result.cost);
    return nm_fuzzer_settle(fuzzer, err);
}

/* Leaves *ran false when nothing can be made of this place. */
static enum nm_status run_one(const struct batch *batch, bool *ran, struct nm_error *err)
{
    *ran = false;
    for (size_t draws = 0; draws < MOST_DRAWS; draws++) {
        size_t strategy = draw_strategy(batch->fuzzer);
        if (strategy == nm_strategy_count())
            break;
        struct nm_mutation mutation = start_mutation(batch);
        if (mutate(batch->fuzzer, &mutation, nm_strategy_at(strategy))) {
            *ran = true;
            return run_test(batch, &mutation, strategy, err);
        }
    }
    return NM_OK;
}

static void share_out_strategies(const struct batch *batch)
{
    struct nm_fuzzer *fuzzer = batch->fuzzer;
    size_t step = NM_MIN(batch->place.step, batch->original->steps.count - 1);
    nm_strategy_shares(&batch->original->steps.items[step],
                       fuzzer->campaign->method.parts & NM_PART_LEVELS, fuzzer->strategy_shares);
    if (nm_fuzzer_has(fuzzer, NM_PART_YIELD))
        nm_yield_weigh(fuzzer->strategy_yields, fuzzer->strategy_shares, nm_strategy_count());
}

enum nm_status nm_run_batch(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    struct nm_schedule *schedule = fuzzer->schedule;
    struct batch batch = { fuzzer, nm_schedule_choose(schedule, fuzzer->campaign->method.chooser,
                                                      &fuzzer->rng) };
    struct nm_entry *entry = &schedule->corpus.entries.items[batch.place.entry];
    batch.original = entry->steps;
    fuzzer->stats.imported_used += entry->imported;
    entry->imported = false;
    batch.on_shared_server =
        nm_fuzzer_may_share(fuzzer) && nm_fuzzer_can_afford(fuzzer, NM_CHORE_SHARED_STATE);
    if (nm_fuzzer_has(fuzzer, NM_PART_COMPARISONS) && !batch.on_shared_server)
        NM_TRY(nm_run_comparisons(fuzzer, batch.place, err));
    share_out_strategies(&batch);

    /* A batch pays for saving its prefix. With nothing to save, more variety is free. */
    bool saves = fuzzer->main.executor <= NM_EXECUTOR_FORK && !batch.on_shared_server;
    size_t most =
        saves ? NM_MIN(FIRST_TESTS + fuzzer->stats.tests / TESTS_TO_GROW, MOST_TESTS) : LEAST_TESTS;
    uint64_t cost_limit = fuzzer->cost + BATCH_COST;
    if (fuzzer->filter != NULL)
        nm_filter_begin_batch(fuzzer->filter);
    bool ran = true;
    for (size_t i = 0; i < most && ran && !nm_fuzzer_is_done(fuzzer); i++) {
        NM_TRY(run_one(&batch, &ran, err));
        if (i + 1 >= LEAST_TESTS && fuzzer->cost >= cost_limit)
            break;
        if (fuzzer->filter != NULL && nm_filter_ends_batch(fuzzer->filter))
            break;
    }
    fuzzer->barren_batches = ran ? 0 : fuzzer->barren_batches + 1;
    if (fuzzer->barren_batches > 10000)
        return nm_fail(err, NM_BAD_INPUT,
                       "the messages have nothing that the chosen levels can mutate");
    return NM_OK;
}
