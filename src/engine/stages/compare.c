/* Where the server compared some of a message with a value of its own, that value is put in its
 * place. Each new case is probed once; with none left, any kept case is. */
#include "engine/compare/spelling.h"
#include "engine/compare/variants.h"
#include "engine/stages/stage.h"
#include "message/secrets.h"

#include <ctype.h>

/* For one message; those that are left come up again with the next. A dear one gets fewer, or
 * one login or delivery would take seconds. */
enum { MOST_GUESSES = 256, LEAST_GUESSES = 12, GUESSING_COST = 250000 };

struct compare {
    struct nm_prober prober;
    uint32_t entries_done, entries_begun;
    struct nm_probe_cursor cursor; /* in the entry that was begun last */
    size_t words_sent;
};

static void open_compare(struct nm_stage *stage)
{
    ((struct compare *)stage->state)->prober = (struct nm_prober){ stage->work, &stage->yield };
}

static void close_compare(struct nm_stage *stage)
{
    nm_prober_free(&((struct compare *)stage->state)->prober);
}

static enum nm_status take_binary_words(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    const struct nm_span *words;
    size_t count = nm_coverage_words(stage->work->seen.coverage, &words);
    for (size_t i = 0; i < count; i++)
        if (!nm_word_is_secret(stage->work->protocol, words[i]))
            nm_words_add(&stage->work->mutator.words[NM_WORDS_BINARY], words[i]);
    return NM_OK;
}

/* For the stages that go on from the case that came closest. */
static void note_places(const struct nm_prober *prober, uint32_t entry)
{
    const struct nm_entry *kept = &prober->work->schedule->corpus.entries.items[entry];
    struct nm_map hits = { 0 };
    for (size_t i = 0; i < prober->operands.count; i++) {
        const struct nm_operands *hit = &prober->operands.items[i];
        struct nm_comparer *comparer = hit->comparer;
        if (!comparer->is_open || hit->step >= kept->length)
            continue;
        uint64_t count = ++*nm_map_at(&hits, comparer->index);
        comparer->most_hits = NM_MAX(comparer->most_hits, (uint32_t)count);
        bool is_better =
            !comparer->place_is_small || nm_operands_distance(hit) < comparer->place_distance;
        if (comparer->has_place && !is_better)
            continue;
        bool is_small = nm_step_is_small(kept->steps->steps.items[hit->step]);
        if (comparer->has_place && !is_small)
            continue;
        comparer->place = (struct nm_place){ entry, hit->step };
        comparer->place_distance = nm_operands_distance(hit);
        comparer->place_is_small = is_small;
        comparer->has_place = true;
    }
    nm_map_free(&hits);
}

static bool is_a_name(struct nm_span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isgraph(word.bytes[i]))
            return false;
    return isalpha(word.bytes[0]);
}

/* A word may be a command that the description lacks, whatever it was compared with here. So it is
 * sent as a line of its own: alone, and with the arguments of the probed one. */
static enum nm_status send_new_words(struct nm_stage *stage, const struct nm_guesses *guesses,
                                     struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct compare *compare = stage->state;
    const struct nm_words *words = &work->mutator.words[NM_WORDS_COMPARED];
    struct nm_span line = guesses->views[0].bytes;
    if (!work->protocol->textual || !nm_span_ends_with(line, NM_SPAN("\n")))
        return NM_OK;
    size_t gap = nm_span_find(line, NM_SPAN(" "));
    bool has_return = nm_span_ends_with(line, NM_SPAN("\r\n"));
    const struct nm_span rests[] = {
        has_return ? NM_SPAN("\r\n") : NM_SPAN("\n"),
        gap != NM_NOT_FOUND ? nm_span_slice(line, gap, SIZE_MAX)
        : has_return        ? NM_SPAN(" 1\r\n")
                            : NM_SPAN(" 1\n"),
    };
    for (; compare->words_sent < words->list.count && nm_stage_may_go_on(stage);
         compare->words_sent++) {
        struct nm_span word = words->list.items[compare->words_sent];
        for (size_t i = 0; i < NM_COUNT(rests) && is_a_name(word) && !nm_work_is_done(work); i++) {
            nm_arena_reset(&work->scratch);
            nm_buffer_replace(&work->bytes, 0, SIZE_MAX, word);
            nm_buffer_add(&work->bytes, rests[i]);
            struct nm_step step = nm_step_build(&work->scratch, work->protocol->unknown, NULL);
            nm_node_set_bytes(&work->scratch, step.root, nm_buffer_span(&work->bytes));
            struct nm_case test = nm_case_with(&work->scratch, guesses->test, guesses->step, step);
            NM_TRY(nm_prober_run(&compare->prober, &test, guesses->step, guesses->step, err));
        }
    }
    return NM_OK;
}

static enum nm_status try_guesses(struct nm_stage *stage, const struct nm_guesses *guesses,
                                  struct nm_error *err)
{
    struct nm_prober *prober = &((struct compare *)stage->state)->prober;
    struct nm_words *words = &stage->work->mutator.words[NM_WORDS_COMPARED];
    for (size_t i = 0; i < guesses->list.count; i++) {
        const struct nm_guess *guess = &guesses->list.items[i];
        if (guess->comparer == NULL ||
            (guess->comparer->for_equality && guess->splice.with.size > 2))
            nm_words_add(words, guess->splice.with);
    }
    nm_prober_disarm(prober);
    NM_TRY(nm_guesses_try(guesses, prober, err));
    NM_TRY(nm_spell_out(guesses, prober, words, err));
    nm_prober_disarm(prober);
    return send_new_words(stage, guesses, err);
}

static enum nm_status compare_last(struct nm_stage *stage, const struct nm_case *test,
                                   const struct nm_place *place, struct nm_error *err)
{
    struct nm_prober *prober = &((struct compare *)stage->state)->prober;
    size_t step = test->steps.count - 1;
    nm_prober_arm_widely(prober, false);
    uint64_t before = stage->yield.cost;
    NM_TRY(nm_prober_run(prober, test, step, step, err));
    if (place != NULL)
        note_places(prober, place->entry);
    /* A probe's traps cost about as much again as the test. */
    uint64_t usual_cost = stage->yield.cost / (stage->yield.tests + 1);
    size_t affordable = GUESSING_COST / (NM_MAX(usual_cost, (stage->yield.cost - before) / 2) + 1);
    size_t most = NM_MIN(NM_MAX(affordable, LEAST_GUESSES), MOST_GUESSES);
    struct nm_guesses guesses = { test, step, NM_GUESSED_STEPS, most, &stage->tried };
    nm_guesses_make(&guesses, prober);
    enum nm_status status = try_guesses(stage, &guesses, err);
    nm_guesses_free(&guesses);
    return status;
}

static enum nm_status compare_at(struct nm_stage *stage, struct nm_place place,
                                 struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_case test, longer;
    if (!nm_claim_place(&work->schedule->corpus, place, &stage->tried, &test))
        return NM_OK;
    NM_TRY(compare_last(stage, &test, &place, err));

    /* A search through names ends at a valid one. With more letters it goes through them all. */
    struct nm_arena arena = { 0 };
    enum nm_status status = NM_OK;
    if (work->schedule->corpus.entries.items[place.entry].merit == NM_MERIT_VALID &&
        nm_map_add(&stage->tried, nm_mix(test.steps.items[place.step].message->index, 0)) &&
        nm_case_variant(work, &test, NM_WITH_LONG_VALUES, &arena, &longer))
        status = compare_last(stage, &longer, NULL, err);
    nm_arena_free(&arena);
    return status;
}

/* Gives the first step that reaches a comparer with no place yet, unless the focus does. */
static enum nm_status find_new_comparers(struct nm_stage *stage, uint32_t index, size_t *step,
                                         struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_prober *prober = &((struct compare *)stage->state)->prober;
    struct nm_entry entry = work->schedule->corpus.entries.items[index];
    *step = NM_NOT_FOUND;
    if (entry.length == 1 || !nm_job_has(&work->job, NM_PART_OPERANDS))
        return NM_OK;
    struct nm_frontier *frontier = &work->seen.frontier;
    nm_frontier_update(frontier);
    nm_prober_disarm(prober);
    for (size_t i = 0; i < frontier->comparers.count; i++)
        if (frontier->comparers.items[i]->is_open && !frontier->comparers.items[i]->has_place)
            nm_prober_arm(prober, frontier->comparers.items[i], 1);
    NM_TRY(nm_prober_run(prober, entry.steps, 0, 0, err));
    note_places(prober, index);
    for (size_t i = 0; i < prober->operands.count; i++)
        if (prober->operands.items[i].step < entry.length &&
            (*step == NM_NOT_FOUND || prober->operands.items[i].step == entry.focus))
            *step = prober->operands.items[i].step;
    return NM_OK;
}

/* Stops between two messages when the stage has had its share, and goes on from there. */
static enum nm_status compare_next_entry(struct nm_stage *stage, struct nm_error *err)
{
    struct compare *compare = stage->state;
    struct nm_corpus *corpus = &stage->work->schedule->corpus;
    uint32_t index = compare->entries_done;
    enum nm_merit merit = corpus->entries.items[index].merit;
    size_t step = NM_NOT_FOUND;
    if (compare->entries_begun == index) {
        compare->entries_begun++;
        compare->cursor = (struct nm_probe_cursor){ index };
        /* The message that was changed need not be the one that reached the new code. */
        if (merit == NM_MERIT_CODE)
            NM_TRY(find_new_comparers(stage, index, &step, err));
        if (step != NM_NOT_FOUND)
            corpus->entries.items[index].focus = step;
    }
    struct nm_place place;
    while (nm_probe_cursor_next(&compare->cursor, corpus, &place) && place.entry == index) {
        NM_TRY(compare_at(stage, place, err));
        if (!nm_stage_may_go_on(stage))
            return NM_OK;
    }
    compare->entries_done++;
    if (merit != NM_MERIT_VALID)
        return NM_OK;

    /* A valid message that has been probed before may go further after others. */
    NM_TRY(find_new_comparers(stage, index, &step, err));
    struct nm_case test = *corpus->entries.items[index].steps;
    test.steps.count = step + 1;
    return step != NM_NOT_FOUND ? compare_last(stage, &test, NULL, err) : NM_OK;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct compare *compare = stage->state;
    const struct nm_corpus *corpus = &work->schedule->corpus;
    struct nm_place place;
    if (work->runner.main.traits->is_remote)
        return NM_OK;
    while (nm_stage_may_go_on(stage) && compare->entries_done < corpus->entries.count)
        NM_TRY(compare_next_entry(stage, err));
    if (!nm_stage_may_go_on(stage))
        return NM_OK;
    place.entry = (uint32_t)nm_rng_below(&work->rng, corpus->entries.count);
    place.step = (uint32_t)corpus->entries.items[place.entry].focus;
    return compare_at(stage, place, err);
}

/* Its tests find the most for their cost, but run out. */
const struct nm_stage_kind nm_compare_stage = {
    "compared-word",
    NM_PART_COMPARISONS,
    .percent = 20,
    .must_pay = true,
    .state_size = sizeof(struct compare),
    .open = open_compare,
    .begin = take_binary_words,
    .run = run,
    .close = close_compare,
};
