/* Feedback from comparisons. Where the server compared some of a message's bytes with a word of
 * its own, that word is put in their place. */
#include "engine/stages/stage.h"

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

static void propose(struct nm_stage *stage, const struct nm_step *step, const struct nm_node *leaf,
                    struct replacement replacement, struct replacements *out)
{
    struct nm_work *work = stage->work;
    /* Each word once for each place: the text before it tells SITE X from SITE CHMOD X. */
    uint64_t key = nm_mix(nm_mix(step->message->index, leaf->type->id), replacement.size > 0);
    struct nm_span before = nm_span_slice(leaf->bytes, 0, NM_MIN(replacement.at, 12));
    key = nm_span_hash(replacement.word, nm_span_hash(before, key));
    if (out->count == MOST_REPLACEMENTS || !nm_map_add(&stage->tried, key))
        return;
    /* A comparison of a word's first letters is for the whole word. */
    while (work->protocol->textual && replacement.at + replacement.size < leaf->bytes.size &&
           isalnum(leaf->bytes.bytes[replacement.at + replacement.size]) &&
           isalnum(replacement.word.bytes[replacement.word.size - 1]))
        replacement.size++;
    replacement.word = nm_arena_copy(&out->arena, replacement.word);
    nm_words_add(&work->mutator.words[NM_WORDS_COMPARED], replacement.word);
    out->items[out->count++] = replacement;
}

static void match(struct nm_stage *stage, const struct nm_case *test, size_t index,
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
            propose(stage, step, node,
                    (struct replacement){ index, place, 0, node->bytes.size, theirs }, out);
        else if (at != NM_NOT_FOUND && (ours.size > 1 || node->bytes.size == 1))
            propose(stage, step, node, (struct replacement){ index, place, at, ours.size, theirs },
                    out);
    }
}

static enum nm_status collect(struct nm_stage *stage, const struct nm_case *test, size_t step,
                              struct replacements *out, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_target *target = nm_runner_target(&work->runner);
    struct nm_run run;
    NM_TRY(nm_player_prepare(work->runner.main.player, test, step, err));
    nm_target_watch(target, NULL, 0);
    NM_TRY(nm_runner_chore(&work->runner, test, &(struct nm_play_options){ .prefix = step }, &run,
                           err));
    const struct nm_comparison *comparisons;
    size_t count = nm_target_comparisons(target, &comparisons);
    /* The message before it too: a user's name, say, is looked up when the password comes. */
    for (size_t back = 0; back <= NM_MIN(step, 1); back++) {
        for (size_t i = 0; i < count; i++) {
            match(stage, test, step - back, comparisons[i].left, comparisons[i].right, out);
            match(stage, test, step - back, comparisons[i].right, comparisons[i].left, out);
        }
    }
    return NM_OK;
}

static enum nm_status try_replacement(struct nm_stage *stage, const struct nm_case *original,
                                      const struct replacement *replacement, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    size_t step = replacement->step;
    nm_arena_reset(&work->scratch);
    struct nm_case test = nm_case_clone(&work->scratch, original);
    struct nm_node *leaf = nm_node_at(test.steps.items[step].root, replacement->leaf);
    nm_buffer_replace(&work->bytes, 0, SIZE_MAX, leaf->bytes);
    nm_buffer_replace(&work->bytes, replacement->at, replacement->size, replacement->word);
    nm_node_set_bytes(&work->scratch, leaf, nm_buffer_span(&work->bytes));

    struct nm_trial trial = { &test, step, step, .source = &stage->yield };
    struct nm_trial_result result;
    return nm_work_test(work, &trial, &result, err);
}

static enum nm_status compare_at(struct nm_stage *stage, struct nm_place place,
                                 struct nm_error *err)
{
    struct nm_work *work = stage->work;
    const struct nm_entry *entry = &work->schedule->corpus.entries.items[place.entry];
    if (place.step >= entry->length || work->runner.main.traits->is_remote ||
        !nm_budget_allows(&stage->budget, work->runner.cost))
        return NM_OK;
    struct nm_case test = *entry->steps;
    test.steps.count = place.step + 1;
    const struct nm_visit *visit = &entry->visits[place.step];
    uint64_t key = nm_step_hash(&test.steps.items[place.step], nm_mix(visit->from, visit->to));
    if (!nm_map_add(&stage->tried, key))
        return NM_OK;

    uint64_t cost_before = work->runner.cost;
    struct replacements found = { 0 };
    enum nm_status status = collect(stage, &test, place.step, &found, err);
    for (size_t i = 0; i < found.count && status == NM_OK && !nm_work_is_done(work); i++)
        status = try_replacement(stage, &test, &found.items[i], err);
    stage->budget.spent += work->runner.cost - cost_before;
    nm_arena_free(&found.arena);
    return status;
}

/* Throughout each valid session; where a case that brought code was changed, and just after. */
static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    uint32_t *cases_done = stage->state;
    const struct nm_corpus *corpus = &work->schedule->corpus;
    while (*cases_done < corpus->entries.count && nm_stage_may_go_on(stage)) {
        uint32_t index = (*cases_done)++;
        const struct nm_entry *entry = &corpus->entries.items[index];
        if (entry->merit < NM_MERIT_CODE)
            continue;
        size_t step = entry->merit == NM_MERIT_VALID ? 0 : entry->focus;
        for (size_t end = entry->merit == NM_MERIT_VALID ? entry->length : step + 2; step < end;
             step++)
            NM_TRY(compare_at(stage, (struct nm_place){ index, (uint32_t)step }, err));
    }
    return NM_OK;
}

static enum nm_status compare_before_batch(void *stage, struct nm_place place, struct nm_error *err)
{
    return compare_at(stage, place, err);
}

static void open_compare(struct nm_stage *stage)
{
    stage->work->before_batch = compare_before_batch;
    stage->work->before_batch_context = stage;
}

static enum nm_status begin(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    const struct nm_span *words;
    size_t count = nm_coverage_words(stage->work->seen.coverage, &words);
    for (size_t i = 0; i < count; i++)
        nm_words_add(&stage->work->mutator.words[NM_WORDS_BINARY], words[i]);
    return NM_OK;
}

const struct nm_stage_kind nm_compare_stage = {
    "compared-word",      NM_PART_COMPARISONS, .percent = 15, .state_size = sizeof(uint32_t),
    .open = open_compare, .begin = begin,      .run = run
};
