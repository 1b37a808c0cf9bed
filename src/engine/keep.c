#include "engine/keep.h"

#include "message/case_file.h"
#include "mutate/mutate.h"
#include "store/stored_case.h"

enum {
    TRIMMING_PERCENT = 10, /* reached only at the start, when most tests bring something */
    TRACING_PERCENT = 3,   /* a trace only helps `merge` and other workers */
    MOST_TRIM_TRIALS = 12,
    WORTH_SHORTENING = 48, /* bytes; a shorter value costs no more than the message around it */
};

void nm_keeping_init(struct nm_keeping *keeping, struct nm_runner *runner, struct nm_corpus *corpus)
{
    *keeping = (struct nm_keeping){ runner, corpus, { TRIMMING_PERCENT }, { TRACING_PERCENT } };
}

void nm_keeping_free(struct nm_keeping *keeping)
{
    nm_map_free(&keeping->tree_places);
    nm_map_free(&keeping->names);
    nm_map_free(&keeping->exits);
    nm_buffer_free(&keeping->bytes);
}

static bool can_trim(const struct nm_keeping *keeping)
{
    return nm_budget_allows(&keeping->trimming, keeping->runner->cost);
}

/* Takes the smaller case if it still reaches all the features that made the novelty new. */
static enum nm_status try_smaller(struct nm_keeping *keeping, struct nm_novelty *novelty,
                                  struct nm_case smaller, size_t prefix, bool *taken,
                                  struct nm_error *err)
{
    struct nm_run run;
    struct nm_play_options options = { .prefix = prefix, .once = true };
    nm_target_watch(nm_runner_target(keeping->runner), novelty->features.items,
                    novelty->features.count);
    NM_TRY(nm_runner_chore(keeping->runner, &smaller, &options, &run, err));
    keeping->trimming.spent += run.result.cost;
    *taken = run.result.outcome == NM_OUTCOME_FINISHED && run.turn_count > 0 &&
             run.result.feature_count >= novelty->features.count;
    if (*taken) {
        novelty->test = smaller;
        novelty->focus -= prefix < novelty->focus;
        nm_runner_observe(keeping->runner, novelty, &run);
    }
    return NM_OK;
}

static enum nm_status drop_idle_steps(struct nm_keeping *keeping, struct nm_novelty *novelty,
                                      struct nm_error *err)
{
    size_t trials = 0;
    for (size_t step = novelty->test.steps.count; step-- > 0 && trials < MOST_TRIM_TRIALS;) {
        size_t count = novelty->test.steps.count;
        if (count == 1 || step >= count || (step == novelty->focus && step + 1 == count))
            continue;
        if (!can_trim(keeping))
            break;
        struct nm_case fewer = nm_case_clone(&keeping->runner->novelty_arena, &novelty->test);
        nm_case_remove(&fewer, step);
        bool taken;
        trials++;
        NM_TRY(try_smaller(keeping, novelty, fewer, NM_MIN(step, novelty->focus), &taken, err));
    }
    return NM_OK;
}

static struct nm_node *longest_value(struct nm_node *root)
{
    struct nm_node *longest = NULL;
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        if (nm_node_is_leaf(node) && node->type->derived == NULL &&
            node->bytes.size >= (longest ? longest->bytes.size : WORTH_SHORTENING))
            longest = node;
    return longest;
}

/* Each later mutation of a long value costs more, and is less likely to hit what matters. */
static enum nm_status shorten_focus(struct nm_keeping *keeping, struct nm_novelty *novelty,
                                    struct nm_error *err)
{
    struct nm_arena *arena = &keeping->runner->novelty_arena;
    for (bool reaches = true; reaches && can_trim(keeping);) {
        struct nm_case shorter = nm_case_clone(arena, &novelty->test);
        struct nm_node *leaf = longest_value(shorter.steps.items[novelty->focus].root);
        if (leaf == NULL)
            break;
        size_t quarter = leaf->bytes.size / 4;
        nm_buffer_replace(&keeping->bytes, 0, SIZE_MAX, leaf->bytes);
        nm_buffer_replace(&keeping->bytes, quarter, 2 * quarter, NM_SPAN(""));
        nm_node_set_bytes(arena, leaf, nm_buffer_span(&keeping->bytes));
        NM_TRY(try_smaller(keeping, novelty, shorter, novelty->focus, &reaches, err));
    }
    return NM_OK;
}

/* Its mutations will run on a clean server, so its replies there are the ones to go by. */
static enum nm_status observe_afresh(struct nm_keeping *keeping, struct nm_novelty *novelty,
                                     struct nm_error *err)
{
    struct nm_run run;
    struct nm_play_options options = { .prefix = novelty->focus, .once = true };
    NM_TRY(nm_runner_chore(keeping->runner, &novelty->test, &options, &run, err));
    if (run.result.outcome == NM_OUTCOME_FINISHED && run.turn_count > 0)
        nm_runner_observe(keeping->runner, novelty, &run);
    return NM_OK;
}

/* Adds all the code that the case reaches to what was new in it. */
static enum nm_status trace(struct nm_keeping *keeping, const struct nm_case *test,
                            struct nm_features *features, struct nm_error *err)
{
    struct nm_run run;
    nm_target_trace(nm_runner_target(keeping->runner));
    NM_TRY(nm_runner_chore(keeping->runner, test, NULL, &run, err));
    keeping->tracing.spent += run.result.cost;
    for (size_t i = 0; i < run.result.feature_count; i++)
        NM_ARENA_PUSH(&keeping->runner->novelty_arena, *features, run.result.features[i]);
    return NM_OK;
}

static enum nm_status store(struct nm_keeping *keeping, struct nm_novelty *novelty,
                            struct nm_error *err)
{
    struct nm_arena *arena = &keeping->runner->novelty_arena;
    struct nm_features features = novelty->features;
    if (features.count > 0 && nm_budget_allows(&keeping->tracing, keeping->runner->cost))
        NM_TRY(trace(keeping, &novelty->test, &features, err));
    uint64_t *transitions = NM_NEW(arena, uint64_t, novelty->test.steps.count);
    for (size_t i = 0; i < novelty->test.steps.count; i++)
        transitions[i] = nm_visit_key(&keeping->runner->seen->replies, &novelty->visits[i]);

    nm_buffer_clear(&keeping->bytes);
    nm_case_write(&novelty->test, NULL, &keeping->bytes);
    struct nm_kept kept = {
        .text = nm_buffer_span(&keeping->bytes),
        .identity = nm_coverage_identity(keeping->runner->seen->coverage),
        .features = features.items,
        .feature_count = features.count,
        .transitions = transitions,
        .transition_count = novelty->test.steps.count,
        .rule = novelty->rule != NULL ? novelty->rule->id : NULL,
        .cost = novelty->cost,
    };
    novelty->name = nm_arena_format(arena, "%s", nm_stored_case_name(kept.text).text);
    return nm_worker_keep(keeping->runner->job->worker, &kept, err);
}

struct nm_case nm_keep_copy(struct nm_keeping *keeping, const struct nm_case *test)
{
    struct nm_arena *arena = &keeping->corpus->arena;
    struct nm_case copy = *test;
    copy.steps.capacity = copy.steps.count;
    copy.steps.items = NM_NEW(arena, struct nm_step, copy.steps.count);
    for (size_t i = 0; i < copy.steps.count; i++) {
        uint64_t *place = nm_map_at(&keeping->tree_places, nm_step_hash(&test->steps.items[i], 0));
        if (*place == 0) {
            NM_ARENA_PUSH(arena, keeping->trees, nm_node_copy(arena, test->steps.items[i].root));
            *place = keeping->trees.count;
        }
        copy.steps.items[i] = test->steps.items[i];
        copy.steps.items[i].root = keeping->trees.items[*place - 1];
    }
    return copy;
}

static void add_to_corpus(struct nm_keeping *keeping, const struct nm_novelty *novelty,
                          bool imported)
{
    /* A method that takes no guidance from code still leaves its finds in the folder. So is a
     * session left that is too long to be replayed for each batch. */
    bool guides =
        novelty->merit == NM_MERIT_VALID || nm_job_has(keeping->runner->job, NM_PART_KEEP_CODE);
    if (!guides || novelty->test.steps.count == 0 ||
        novelty->test.steps.count > NM_MAX_GROWN_STEPS + NM_MAX_MUTATED_STEPS ||
        !nm_map_add(&keeping->names, nm_span_hash(nm_span_of_text(novelty->name), 2)))
        return;
    struct nm_corpus *corpus = keeping->corpus;
    struct nm_case *steps = NM_NEW(&corpus->arena, struct nm_case, 1);
    *steps = nm_keep_copy(keeping, &novelty->test);
    nm_corpus_add(corpus,
                  &(struct nm_entry){ steps, novelty->name, novelty->visits, steps->steps.count,
                                      novelty->focus, novelty->merit, novelty->new_code,
                                      .harms = novelty->outcome != NM_OUTCOME_FINISHED,
                                      .imported = imported });
}

void nm_keep_import(struct nm_keeping *keeping, const struct nm_novelty *import)
{
    add_to_corpus(keeping, import, true);
}

/* A master may give up when a connection's process ends. No saved session holds the master, so a
 * running server is asked. */
static enum nm_status try_ending_on_master(struct nm_keeping *keeping,
                                           const struct nm_novelty *novelty, struct nm_error *err)
{
    const struct nm_visit *last = &novelty->visits[novelty->test.steps.count - 1];
    if (!last->ended || !nm_runner_may_share(keeping->runner) ||
        !(nm_map_add(&keeping->exits, nm_mix(last->message, 1)) || novelty->merit == NM_MERIT_CODE))
        return NM_OK;
    struct nm_trial_result result;
    struct nm_trial trial = { &novelty->test, .focus = novelty->focus, .on_shared_server = true };
    return nm_runner_test(keeping->runner, &trial, &result, err);
}

enum nm_status nm_keep_novelties(struct nm_keeping *keeping, struct nm_error *err)
{
    /* The list can grow meanwhile, as trimming happens on new code. */
    for (size_t i = 0; i < keeping->runner->novelties.count; i++) {
        struct nm_novelty novelty = keeping->runner->novelties.items[i];
        if (novelty.has_past)
            NM_TRY(observe_afresh(keeping, &novelty, err));
        if (novelty.merit == NM_MERIT_CODE && novelty.rule == NULL &&
            nm_job_has(keeping->runner->job, NM_PART_TRIMMING)) {
            NM_TRY(drop_idle_steps(keeping, &novelty, err));
            NM_TRY(shorten_focus(keeping, &novelty, err));
        }
        NM_TRY(store(keeping, &novelty, err));
        add_to_corpus(keeping, &novelty, false);
        if (novelty.merit != NM_MERIT_VALID)
            NM_TRY(try_ending_on_master(keeping, &novelty, err));
    }
    keeping->runner->novelties.count = 0;
    nm_arena_reset(&keeping->runner->novelty_arena);
    return NM_OK;
}
