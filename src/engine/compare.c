/* Feedback from comparisons. Where the server compared some of a message's bytes with a word of
 * its own, that word is put in their place. */
#include "engine/fuzzer.h"

#include <ctype.h>

enum { MOST_REPLACEMENTS = 256 };

struct replacement {
    size_t step;
    size_t leaf; /* its place in the walk of the message's tree */
    size_t at, size;
    struct nm_span word;
};

struct replacements {
    struct replacement items[MOST_REPLACEMENTS];
    size_t count;
    struct nm_arena arena;
};

/* Servers often change a word's case before they compare it. */
static size_t find_any_case(struct nm_span value, struct nm_span wanted)
{
    for (size_t at = 0; at + wanted.size <= value.size; at++)
        if (nm_span_equal_any_case(nm_span_slice(value, at, wanted.size), wanted))
            return at;
    return NM_NOT_FOUND;
}

static void propose(struct nm_fuzzer *fuzzer, const struct nm_step *step,
                    const struct nm_node *leaf, struct replacement replacement,
                    struct replacements *out)
{
    /* Each word once for each place: the text before it tells SITE X from SITE CHMOD X. */
    uint64_t key = nm_mix(nm_mix(step->message->index, leaf->type->id), replacement.size > 0);
    struct nm_span before = nm_span_slice(leaf->bytes, 0, NM_MIN(replacement.at, 12));
    key = nm_span_hash(replacement.word, nm_span_hash(before, key));
    if (out->count == MOST_REPLACEMENTS || !nm_map_add(&fuzzer->tried, key))
        return;
    /* A comparison of a word's first letters is for the whole word. */
    while (fuzzer->protocol->textual && replacement.at + replacement.size < leaf->bytes.size &&
           isalnum(leaf->bytes.bytes[replacement.at + replacement.size]) &&
           isalnum(replacement.word.bytes[replacement.word.size - 1]))
        replacement.size++;
    replacement.word = nm_arena_copy(&out->arena, replacement.word);
    nm_words_add(&fuzzer->mutator.words[NM_WORDS_COMPARED], replacement.word);
    out->items[out->count++] = replacement;
}

static void match(struct nm_fuzzer *fuzzer, const struct nm_case *test, size_t index,
                  struct nm_span ours, struct nm_span theirs, struct replacements *out)
{
    enum { SEARCHED = 512 };
    const struct nm_step *step = &test->steps.items[index];
    if (ours.size == 0 || theirs.size < 2 || nm_span_equal_any_case(ours, theirs))
        return;
    size_t place = 0;
    for (const struct nm_node *node = step->root; node;
         node = nm_node_walk(step->root, node), place++) {
        if (!nm_node_is_leaf(node) || node->bytes.size == 0 || node->type->derived != NULL ||
            node->type->extent == NM_EXTENT_EOL || nm_node_is_fixed(node))
            continue;
        size_t at = find_any_case(nm_span_slice(node->bytes, 0, SEARCHED), ours);
        /* Or the comparison began at this field, and ran on into the next. */
        bool runs_on = at == NM_NOT_FOUND && node->bytes.size > 1 &&
                       find_any_case(nm_span_slice(ours, 0, node->bytes.size), node->bytes) == 0;
        if (runs_on)
            propose(fuzzer, step, node,
                    (struct replacement){ index, place, 0, node->bytes.size, theirs }, out);
        else if (at != NM_NOT_FOUND && (ours.size > 1 || node->bytes.size == 1))
            propose(fuzzer, step, node, (struct replacement){ index, place, at, ours.size, theirs },
                    out);
    }
}

static enum nm_status collect(struct nm_fuzzer *fuzzer, const struct nm_case *test, size_t step,
                              struct replacements *out, struct nm_error *err)
{
    struct nm_target *target = nm_player_target(fuzzer->main.player);
    struct nm_run run;
    NM_TRY(nm_player_prepare(fuzzer->main.player, test, step, err));
    nm_target_watch(target, NULL, 0);
    NM_TRY(nm_execute_chore(fuzzer, test, &(struct nm_play_options){ .prefix = step }, &run, err));
    const struct nm_comparison *comparisons;
    size_t count = nm_target_comparisons(target, &comparisons);
    /* The message before it too: a user's name, say, is looked up when the password comes. */
    for (size_t back = 0; back <= NM_MIN(step, 1); back++) {
        for (size_t i = 0; i < count; i++) {
            match(fuzzer, test, step - back, comparisons[i].left, comparisons[i].right, out);
            match(fuzzer, test, step - back, comparisons[i].right, comparisons[i].left, out);
        }
    }
    return NM_OK;
}

static enum nm_status try_replacement(struct nm_fuzzer *fuzzer, const struct nm_case *original,
                                      const struct replacement *replacement, struct nm_error *err)
{
    size_t step = replacement->step;
    nm_arena_reset(&fuzzer->scratch);
    struct nm_case test = nm_case_clone(&fuzzer->scratch, original);
    struct nm_node *leaf = nm_node_at(test.steps.items[step].root, replacement->leaf);
    nm_buffer_replace(&fuzzer->after, 0, SIZE_MAX, leaf->bytes);
    nm_buffer_replace(&fuzzer->after, replacement->at, replacement->size, replacement->word);
    nm_node_set_bytes(&fuzzer->scratch, leaf, nm_buffer_span(&fuzzer->after));

    struct nm_trial trial = { &test, step, step,
                              .source = nm_fuzzer_stage(fuzzer, NM_STAGE_COMPARISONS) };
    struct nm_trial_result result;
    NM_TRY(nm_execute(fuzzer, &trial, &result, err));
    return nm_fuzzer_settle(fuzzer, err);
}

enum nm_status nm_run_comparisons(struct nm_fuzzer *fuzzer, struct nm_place place,
                                  struct nm_error *err)
{
    const struct nm_entry *entry = &fuzzer->schedule->corpus.entries.items[place.entry];
    if (place.step >= entry->length || fuzzer->main.executor == NM_EXECUTOR_CONNECT ||
        !nm_fuzzer_can_afford(fuzzer, NM_CHORE_COMPARE))
        return NM_OK;
    struct nm_case test = *entry->steps;
    test.steps.count = place.step + 1;
    const struct nm_visit *visit = &entry->visits[place.step];
    uint64_t key = nm_step_hash(&test.steps.items[place.step], nm_mix(visit->from, visit->to));
    if (!nm_map_add(&fuzzer->tried, key))
        return NM_OK;

    uint64_t cost_before = fuzzer->cost;
    struct replacements found = { 0 };
    enum nm_status status = collect(fuzzer, &test, place.step, &found, err);
    for (size_t i = 0; i < found.count && status == NM_OK && !nm_fuzzer_is_done(fuzzer); i++)
        status = try_replacement(fuzzer, &test, &found.items[i], err);
    fuzzer->chore_costs[NM_CHORE_COMPARE] += fuzzer->cost - cost_before;
    nm_arena_free(&found.arena);
    return status;
}

enum nm_status nm_compare_new_cases(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    while (fuzzer->cases_compared < corpus->entries.count && !nm_fuzzer_is_done(fuzzer) &&
           nm_fuzzer_can_afford(fuzzer, NM_CHORE_COMPARE)) {
        uint32_t index = fuzzer->cases_compared++;
        const struct nm_entry *entry = &corpus->entries.items[index];
        if (entry->merit < NM_MERIT_CODE)
            continue;
        size_t step = entry->merit == NM_MERIT_VALID ? 0 : entry->focus;
        for (size_t end = entry->merit == NM_MERIT_VALID ? entry->length : step + 2; step < end;
             step++)
            NM_TRY(nm_run_comparisons(fuzzer, (struct nm_place){ index, (uint32_t)step }, err));
    }
    return NM_OK;
}
