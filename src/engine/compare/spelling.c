#include "engine/compare/spelling.h"

#include "message/mask.h"

#include <ctype.h>

enum {
    LONGEST_WORD = 40,
    MOST_RUNS = 400, /* for one message: a table of fifty names */
    MOST_HITS = 512,
    FILLER = 'q', /* stands where the next letter will, and is seldom that letter */
};

struct spelling {
    const struct nm_guesses *guesses;
    struct nm_prober *prober;
    struct nm_words *words;
    size_t runs;

    const struct nm_comparer *comparer;
    size_t at, size; /* of the word that the message has */
    uint8_t word[LONGEST_WORD + 2];
};

static bool compares_letters(const struct nm_comparer *comparer)
{
    return comparer != NULL && comparer->instruction.right.kind != NM_OPERAND_CONSTANT &&
           comparer->instruction.width <= 4 && comparer->instruction.how == NM_BY_SUBTRACTING &&
           (comparer->for_equality || !comparer->is_last);
}

static uint32_t function_of(const struct nm_comparer *comparer)
{
    return comparer->module->graph.blocks.items[comparer->block].function;
}

/* A compiler may give the loop's first round a comparison of its own. */
static void arm_the_loop(struct spelling *spelling)
{
    struct nm_frontier *frontier = &spelling->prober->work->seen.frontier;
    nm_frontier_update(frontier);
    nm_prober_disarm(spelling->prober);
    for (size_t i = 0; i < frontier->comparers.count; i++) {
        struct nm_comparer *other = frontier->comparers.items[i];
        if (other->module == spelling->comparer->module &&
            function_of(other) == function_of(spelling->comparer) && compares_letters(other))
            nm_prober_arm(spelling->prober, other, MOST_HITS);
    }
}

static enum nm_status run_with(struct spelling *spelling, size_t replaced, size_t length,
                               struct nm_error *err)
{
    struct nm_work *work = spelling->prober->work;
    struct nm_guess guess = { 0, { spelling->at, replaced, nm_span_of(spelling->word, length) } };
    struct nm_case test;
    nm_arena_reset(&work->scratch);
    if (!nm_guess_case(spelling->guesses, &guess, &work->scratch, &test))
        test = *spelling->guesses->test;
    spelling->runs++;
    return nm_prober_run(spelling->prober, &test, spelling->guesses->step, spelling->guesses->step,
                         err);
}

static bool is_letter(uint64_t operand, uint8_t letter)
{
    return operand <= UINT8_MAX && tolower((int)operand) == tolower(letter);
}

/* Marks each letter that the server wanted after the word's first so many. */
static void read_next_letters(const struct spelling *spelling, size_t length, uint8_t next,
                              bool wanted[UINT8_MAX + 1])
{
    const struct nm_prober *prober = spelling->prober;
    for (size_t i = 0, matched = 0; i < prober->operands.count; i++) {
        uint64_t left = prober->operands.items[i].left, right = prober->operands.items[i].right;
        uint64_t theirs = is_letter(left, next) ? right : left;
        if (matched == length && (is_letter(left, next) || is_letter(right, next)) &&
            theirs <= UINT8_MAX)
            wanted[theirs] = true;
        bool goes_on =
            left == right && matched < length && is_letter(left, spelling->word[matched]);
        matched = goes_on ? matched + 1 : left == right && is_letter(left, spelling->word[0]);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): LONGEST_WORD deep at most */
static enum nm_status spell(struct spelling *spelling, size_t length, struct nm_error *err)
{
    struct nm_work *work = spelling->prober->work;
    /* The server may be comparing with the password, which is to stay out of cases. */
    if (spelling->runs >= MOST_RUNS || nm_work_is_done(work) ||
        nm_ends_in_start_of_secret(work->protocol, nm_span_of(spelling->word, length)))
        return NM_OK;
    /* The word keeps its length while it can, in case that is compared first. */
    bool is_within = length < spelling->size;
    spelling->word[length] =
        is_within ? spelling->guesses->views[0].bytes.bytes[spelling->at + length] : FILLER;
    NM_TRY(run_with(spelling, NM_MIN(length, spelling->size), length + !is_within, err));
    bool wanted[UINT8_MAX + 1] = { 0 }, goes_on = false;
    read_next_letters(spelling, length, spelling->word[length], wanted);
    for (size_t letter = '!'; letter <= '~' && length < LONGEST_WORD; letter++) {
        if (!wanted[letter])
            continue;
        goes_on = true;
        spelling->word[length] = (uint8_t)letter;
        NM_TRY(spell(spelling, length + 1, err));
    }
    if (length < 2 || (goes_on && !wanted[0]))
        return NM_OK;
    nm_words_add(spelling->words, nm_span_of(spelling->word, length));
    NM_TRY(run_with(spelling, spelling->size, length, err));
    spelling->word[length] = '\0';
    return work->protocol->textual
               ? NM_OK
               : run_with(spelling, NM_MIN(length + 1, spelling->size), length + 1, err);
}

static size_t word_size(const struct nm_view *view, size_t at, bool is_text)
{
    const struct nm_view_leaf *leaf = nm_view_leaf_of(view, at, 1);
    if (!is_text && leaf->size > 1)
        return leaf->at + leaf->size - at;
    size_t size = 1;
    while (at + size < view->bytes.size && isgraph(view->bytes.bytes[at + size]))
        size++;
    return size;
}

enum nm_status nm_spell_out(const struct nm_guesses *guesses, struct nm_prober *prober,
                            struct nm_words *words, struct nm_error *err)
{
    struct spelling spelling = { guesses, prober, words };
    for (size_t i = 0; i < guesses->list.count; i++) {
        const struct nm_guess *guess = &guesses->list.items[i];
        struct nm_splice splice = guess->splice;
        if (!compares_letters(guess->comparer) || guess->back > 0 || splice.size != 1 ||
            splice.with.size != 1 || !isgraph(splice.with.bytes[0]))
            continue;
        spelling.comparer = guess->comparer;
        spelling.at = splice.at;
        spelling.size = word_size(&guesses->views[0], splice.at, prober->work->protocol->textual);
        spelling.word[0] = splice.with.bytes[0];
        arm_the_loop(&spelling);
        NM_TRY(spell(&spelling, 1, err));
    }
    return NM_OK;
}
