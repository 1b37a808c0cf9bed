/* Cases that brought something are trimmed, stored, and join the corpus. So do other workers'. */
#include "engine/fuzzer.h"

#include "message/case_file.h"
#include "store/stored_case.h"

enum { MOST_TRIM_TRIALS = 12, WORTH_SHORTENING = 48 };

/* Takes the smaller case if it still reaches all the features that made the novelty new. */
static enum nm_status try_smaller(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                                  struct nm_case smaller, size_t prefix, bool *taken,
                                  struct nm_error *err)
{
    struct nm_run run;
    struct nm_play_options options = { .prefix = prefix, .once = true };
    nm_target_watch(nm_player_target(fuzzer->main.player), novelty->features.items,
                    novelty->features.count);
    NM_TRY(nm_execute_chore(fuzzer, &smaller, &options, &run, err));
    fuzzer->chore_costs[NM_CHORE_TRIM] += run.result.cost;
    *taken = run.result.outcome == NM_OUTCOME_FINISHED && run.turn_count > 0 &&
             run.result.feature_count >= novelty->features.count;
    if (*taken) {
        novelty->test = smaller;
        novelty->focus -= prefix < novelty->focus;
        nm_novelty_observe(fuzzer, novelty, &run);
    }
    return NM_OK;
}

static enum nm_status drop_idle_steps(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                                      struct nm_error *err)
{
    size_t trials = 0;
    for (size_t step = novelty->test.steps.count; step-- > 0 && trials < MOST_TRIM_TRIALS;) {
        size_t count = novelty->test.steps.count;
        if (count == 1 || step >= count || (step == novelty->focus && step + 1 == count))
            continue;
        if (!nm_fuzzer_can_afford(fuzzer, NM_CHORE_TRIM))
            break;
        struct nm_case fewer = nm_case_clone(&fuzzer->novelty_arena, &novelty->test);
        nm_case_remove(&fewer, step);
        bool taken;
        trials++;
        NM_TRY(try_smaller(fuzzer, novelty, fewer, NM_MIN(step, novelty->focus), &taken, err));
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
static enum nm_status shorten_focus(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                                    struct nm_error *err)
{
    struct nm_arena *arena = &fuzzer->novelty_arena;
    for (bool reaches = true; reaches && nm_fuzzer_can_afford(fuzzer, NM_CHORE_TRIM);) {
        struct nm_case shorter = nm_case_clone(arena, &novelty->test);
        struct nm_node *leaf = longest_value(shorter.steps.items[novelty->focus].root);
        if (leaf == NULL)
            break;
        size_t quarter = leaf->bytes.size / 4;
        nm_buffer_replace(&fuzzer->after, 0, SIZE_MAX, leaf->bytes);
        nm_buffer_replace(&fuzzer->after, quarter, 2 * quarter, NM_SPAN(""));
        nm_node_set_bytes(arena, leaf, nm_buffer_span(&fuzzer->after));
        NM_TRY(try_smaller(fuzzer, novelty, shorter, novelty->focus, &reaches, err));
    }
    return NM_OK;
}

/* Adds all the code that the case reaches to what was new in it. */
static enum nm_status trace(struct nm_fuzzer *fuzzer, const struct nm_case *test,
                            struct nm_features *features, struct nm_error *err)
{
    struct nm_run run;
    nm_target_trace(nm_player_target(fuzzer->main.player));
    NM_TRY(nm_execute_chore(fuzzer, test, NULL, &run, err));
    fuzzer->chore_costs[NM_CHORE_TRACE] += run.result.cost;
    for (size_t i = 0; i < run.result.feature_count; i++)
        NM_ARENA_PUSH(&fuzzer->novelty_arena, *features, run.result.features[i]);
    return NM_OK;
}

static enum nm_status store(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                            struct nm_error *err)
{
    struct nm_arena *arena = &fuzzer->novelty_arena;
    struct nm_features features = novelty->features;
    if (features.count > 0 && nm_fuzzer_can_afford(fuzzer, NM_CHORE_TRACE))
        NM_TRY(trace(fuzzer, &novelty->test, &features, err));
    uint64_t *transitions = NM_NEW(arena, uint64_t, novelty->test.steps.count);
    for (size_t i = 0; i < novelty->test.steps.count; i++)
        transitions[i] = nm_visit_key(fuzzer, &novelty->visits[i]);

    nm_buffer_clear(&fuzzer->after);
    nm_case_write(&novelty->test, NULL, &fuzzer->after);
    struct nm_kept kept = {
        .text = nm_buffer_span(&fuzzer->after),
        .identity = nm_coverage_identity(fuzzer->server.target.coverage),
        .features = features.items,
        .feature_count = features.count,
        .transitions = transitions,
        .transition_count = novelty->test.steps.count,
        .rule = novelty->rule != NULL ? novelty->rule->id : NULL,
        .cost = novelty->cost,
    };
    novelty->name = nm_arena_format(arena, "%s", nm_stored_case_name(kept.text).text);
    return nm_worker_keep(fuzzer->worker, &kept, err);
}

/* A lasting copy. Most steps are a prefix that other cases have too, so equal ones share a tree. */
static struct nm_case share_trees(struct nm_fuzzer *fuzzer, const struct nm_case *test)
{
    struct nm_arena *arena = &fuzzer->schedule->corpus.arena;
    struct nm_case copy = *test;
    copy.steps.capacity = copy.steps.count;
    copy.steps.items = NM_NEW(arena, struct nm_step, copy.steps.count);
    for (size_t i = 0; i < copy.steps.count; i++) {
        uint64_t *place = nm_map_at(&fuzzer->tree_places, nm_step_hash(&test->steps.items[i], 0));
        if (*place == 0) {
            NM_ARENA_PUSH(arena, fuzzer->trees, nm_node_copy(arena, test->steps.items[i].root));
            *place = fuzzer->trees.count;
        }
        copy.steps.items[i] = test->steps.items[i];
        copy.steps.items[i].root = fuzzer->trees.items[*place - 1];
    }
    return copy;
}

static void add_to_corpus(struct nm_fuzzer *fuzzer, const struct nm_novelty *novelty, bool imported)
{
    /* A method that takes no guidance from code still leaves its finds in the folder. */
    bool guides = novelty->merit == NM_MERIT_VALID || nm_fuzzer_has(fuzzer, NM_PART_KEEP_CODE);
    if (!guides || novelty->test.steps.count == 0 ||
        !nm_map_add(&fuzzer->known, nm_span_hash(nm_span_of_text(novelty->name), 2)))
        return;
    struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    struct nm_case *steps = NM_NEW(&corpus->arena, struct nm_case, 1);
    *steps = share_trees(fuzzer, &novelty->test);
    nm_corpus_add(corpus, &(struct nm_entry){ steps, novelty->name, novelty->visits,
                                              steps->steps.count, novelty->focus, novelty->merit,
                                              novelty->features.count, .imported = imported });
}

/* A server that a client can make exit has no finding to show, but its maintainer wants to know. A
 * saved session ends alike whether or not the server would go on, so a running one is asked. */
static enum nm_status warn_of_exit(struct nm_fuzzer *fuzzer, const struct nm_novelty *novelty,
                                   struct nm_error *err)
{
    const struct nm_visit *last = &novelty->visits[novelty->test.steps.count - 1];
    uint64_t warned = nm_mix(last->message, UINT64_MAX), asked = nm_mix(warned, 1);
    int exit_status = novelty->exit_status;
    if (!last->ended || nm_map_find(&fuzzer->tried, warned) != NULL)
        return NM_OK;
    if (nm_fuzzer_may_share(fuzzer) &&
        (nm_map_add(&fuzzer->tried, asked) || novelty->merit == NM_MERIT_CODE)) {
        struct nm_trial_result result;
        struct nm_trial trial = { &novelty->test, .focus = novelty->focus,
                                  .on_shared_server = true };
        NM_TRY(nm_execute(fuzzer, &trial, &result, err));
        exit_status = result.examined ? 0 : result.run.result.exit_status;
    }
    if (exit_status != 0 && nm_map_add(&fuzzer->tried, warned))
        nm_fuzzer_warn(fuzzer, "the whole server exits, with status %d, after %s in corpus/%s",
                       exit_status, fuzzer->protocol->messages[last->message].name, novelty->name);
    return NM_OK;
}

enum nm_status nm_keep_novelties(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    /* The list can grow meanwhile, as trimming happens on new code. */
    for (size_t i = 0; i < fuzzer->novelties.count; i++) {
        struct nm_novelty novelty = fuzzer->novelties.items[i];
        if (novelty.merit == NM_MERIT_CODE && novelty.rule == NULL &&
            nm_fuzzer_has(fuzzer, NM_PART_TRIMMING)) {
            NM_TRY(drop_idle_steps(fuzzer, &novelty, err));
            NM_TRY(shorten_focus(fuzzer, &novelty, err));
        }
        NM_TRY(store(fuzzer, &novelty, err));
        add_to_corpus(fuzzer, &novelty, false);
        if (novelty.merit != NM_MERIT_VALID)
            NM_TRY(warn_of_exit(fuzzer, &novelty, err));
    }
    fuzzer->novelties.count = 0;
    nm_arena_reset(&fuzzer->novelty_arena);
    return NM_OK;
}

/* Features count at once if they are of the same binaries. Otherwise the case has to earn them. */
static enum nm_status on_case(void *context, const struct nm_kept *kept, struct nm_error *err)
{
    struct nm_fuzzer *fuzzer = context;
    struct nm_coverage *coverage = fuzzer->server.target.coverage;
    struct nm_novelty import = { .focus = SIZE_MAX, .merit = NM_MERIT_NONE };
    nm_arena_reset(&fuzzer->import_arena);
    if (nm_case_read(&fuzzer->import_arena, fuzzer->protocol, kept->name, kept->text, &import.test,
                     err) != NM_OK) {
        nm_fuzzer_warn(fuzzer, "a kept case is passed over: %s", err->text);
        return NM_OK;
    }
    if (import.test.steps.count == 0)
        return NM_OK;
    import.name = nm_arena_text(&fuzzer->arena, nm_span_of_text(kept->name));
    import.focus = import.test.steps.count - 1;
    if (kept->identity == nm_coverage_identity(coverage)) {
        for (size_t i = 0; i < kept->feature_count; i++)
            if (kept->features[i] < nm_coverage_feature_limit(coverage))
                import.features.count += nm_coverage_add(coverage, kept->features[i]);
        for (size_t i = 0; i < kept->transition_count; i++) {
            if (nm_map_add(&fuzzer->known, kept->transitions[i])) {
                fuzzer->transitions_claimed++;
                import.merit = NM_MERIT_TRANSITION;
            }
        }
        if (kept->rule != NULL && kept->rule[0] != '\0' &&
            nm_map_add(&fuzzer->known, nm_rule_key(kept->rule)))
            import.merit = NM_MERIT_RULE;
        if (import.features.count > 0)
            import.merit = NM_MERIT_CODE;
        if (import.merit == NM_MERIT_NONE)
            return NM_OK;
    }
    import.test = share_trees(fuzzer, &import.test);
    fuzzer->stats.imported++;
    NM_PUSH(fuzzer->imports[import.merit == NM_MERIT_TRANSITION], import);
    return NM_OK;
}

static void on_finding(void *context, const struct nm_finding *finding)
{
    nm_triage_adopt(&((struct nm_fuzzer *)context)->triage, finding);
}

enum nm_status nm_sync(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    return nm_worker_sync(fuzzer->worker, &(struct nm_sync_handler){ on_case, on_finding, fuzzer },
                          err);
}

static enum nm_status run_import(struct nm_fuzzer *fuzzer, struct nm_novelty import,
                                 struct nm_error *err)
{
    if (import.merit != NM_MERIT_NONE) {
        struct nm_run run;
        struct nm_play_options options = { .prefix = import.focus, .once = true };
        NM_TRY(nm_execute_chore(fuzzer, &import.test, &options, &run, err));
        nm_novelty_observe(fuzzer, &import, &run);
        add_to_corpus(fuzzer, &import, true);
    } else {
        struct nm_trial_result result;
        NM_TRY(nm_execute(fuzzer, &(struct nm_trial){ &import.test, .focus = import.focus },
                          &result, err));
    }
    return nm_fuzzer_settle(fuzzer, err);
}

enum nm_status nm_run_imports(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    for (size_t queue = 0; queue < NM_COUNT(fuzzer->imports); queue++) {
        size_t *done = &fuzzer->imports_done[queue];
        while (*done < fuzzer->imports[queue].count && !nm_fuzzer_is_done(fuzzer) &&
               (queue == 0 || nm_fuzzer_can_afford(fuzzer, NM_CHORE_IMPORT))) {
            uint64_t cost_before = fuzzer->cost;
            NM_TRY(run_import(fuzzer, fuzzer->imports[queue].items[(*done)++], err));
            fuzzer->chore_costs[NM_CHORE_IMPORT] += queue * (fuzzer->cost - cost_before);
        }
    }
    return NM_OK;
}
