#include "engine/compare/guesses.h"

#include "message/secrets.h"

enum {
    PLACES_ON_THE_FRONTIER = 6, /* a value such as 1 stands in many; the solver sorts out more */
    PLACES_ELSEWHERE = 2,
    CONTEXTS = 4, /* in which one guess at the frontier is tried */
    SIGNIFICANT_BEFORE = 12,
};

struct guessing {
    struct nm_guesses *guesses;
    const struct nm_prober *prober;
    struct nm_splices splices;
};

void nm_guesses_free(struct nm_guesses *guesses)
{
    nm_map_free(&guesses->made);
    nm_arena_free(&guesses->arena);
}

/* The text before a place tells SITE X from SITE CHMOD X. */
static uint64_t kind_of_place(const struct nm_view *view, struct nm_splice splice, bool is_text)
{
    const struct nm_view_leaf *leaf = nm_view_leaf_of(view, splice.at, splice.size);
    size_t offset = splice.at - leaf->at;
    uint64_t key = nm_mix(view->step.message->index, leaf->node->type->id);
    return is_text
               ? nm_span_hash(
                     nm_span_slice(view->bytes, leaf->at, NM_MIN(offset, SIGNIFICANT_BEFORE)), key)
               : nm_mix(key, offset);
}

/* Takes the splices that are new. True when one was. */
static bool take(struct guessing *guessing, size_t back, const struct nm_comparer *comparer)
{
    struct nm_guesses *guesses = guessing->guesses;
    const struct nm_view *view = &guesses->views[back];
    size_t before = guesses->list.count;
    for (size_t i = 0; i < guessing->splices.count && guesses->list.count < guesses->most; i++) {
        struct nm_splice splice = guessing->splices.items[i];
        uint64_t key = kind_of_place(view, splice, comparer == NULL);
        if (comparer != NULL && comparer->is_open)
            key = nm_mix(nm_mix(key, comparer->index), nm_step_hash(&view->step, 0) % CONTEXTS);
        uint64_t exact = nm_span_hash(splice.with, nm_mix(nm_mix(back, splice.at), splice.size));
        if (nm_map_add(guesses->tried, nm_span_hash(splice.with, key)) &&
            nm_map_add(&guesses->made, exact) &&
            !nm_word_is_secret(guesses->test->protocol, splice.with))
            NM_ARENA_PUSH(&guesses->arena, guesses->list,
                          (struct nm_guess){ back, splice, comparer });
    }
    guessing->splices.count = 0;
    return guesses->list.count > before;
}

static struct nm_substitution where_in(const struct guessing *guessing, size_t back, size_t most)
{
    return (struct nm_substitution){ &guessing->guesses->views[back],
                                     guessing->prober->work->protocol->textual, most };
}

static void guess_strings(struct guessing *guessing)
{
    const struct nm_prober *prober = guessing->prober;
    /* A user's name, say, is looked up when the password comes. */
    for (size_t back = 0; back < NM_MIN(guessing->guesses->step_count, 2); back++) {
        struct nm_substitution where = where_in(guessing, back, PLACES_ON_THE_FRONTIER);
        for (size_t i = 0; i < prober->strings.count; i++) {
            struct nm_comparison pair = prober->strings.items[i];
            nm_substitute_string(&where, pair.left, pair.right, &guessing->splices);
            nm_substitute_string(&where, pair.right, pair.left, &guessing->splices);
            take(guessing, back, NULL);
        }
    }
}

static void guess_operand(struct guessing *guessing, struct nm_comparer *comparer, uint64_t have,
                          uint64_t other)
{
    uint64_t wants[NM_MAX_WANTS];
    size_t count = nm_comparer_wants(comparer, have, other, wants);
    /* Small numbers stand in every message by chance. */
    bool looks_back = comparer->is_open && !comparer->tests_result && (have > 1 || other > 1);
    for (size_t back = 0; back < (looks_back ? guessing->guesses->step_count : 1); back++) {
        struct nm_substitution where =
            where_in(guessing, back,
                     comparer->is_open && back == 0 ? PLACES_ON_THE_FRONTIER : PLACES_ELSEWHERE);
        for (size_t i = 0; i < count; i++)
            nm_substitute_integer(&where, have, wants[i], comparer->instruction.width,
                                  &guessing->splices);
        if (take(guessing, back, comparer))
            comparer->barren_logs = 0;
    }
}

static void guess_operands(struct guessing *guessing, bool on_the_frontier)
{
    struct nm_guesses *guesses = guessing->guesses;
    const struct nm_prober *prober = guessing->prober;
    for (size_t i = 0; i < prober->operands.count && guesses->list.count < guesses->most; i++) {
        const struct nm_operands *hit = &prober->operands.items[i];
        struct nm_comparer *comparer = hit->comparer;
        bool is_constant = comparer->instruction.right.kind == NM_OPERAND_CONSTANT;
        if (comparer->is_open != on_the_frontier ||
            !nm_map_add(&guesses->made, nm_mix(nm_mix(comparer->index, hit->left), hit->right)))
            continue;
        comparer->barren_logs += nm_map_add(&guesses->made, nm_mix(UINT64_MAX, comparer->index));
        /* Whether a pointer is null, or a call has failed, does not stand in a message. */
        if (is_constant && hit->right <= 1 &&
            (comparer->tests_result || comparer->instruction.width == 8))
            continue;
        guess_operand(guessing, comparer, hit->left, hit->right);
        if (!is_constant)
            guess_operand(guessing, comparer, hit->right, hit->left);
    }
}

void nm_guesses_make(struct nm_guesses *guesses, const struct nm_prober *prober)
{
    guesses->step_count = NM_MIN(guesses->step_count, guesses->step + 1);
    for (size_t back = 0; back < guesses->step_count; back++)
        guesses->views[back] =
            nm_view_of(&guesses->arena, &guesses->test->steps.items[guesses->step - back]);
    struct guessing guessing = { guesses, prober, { &guesses->arena } };
    guess_strings(&guessing);
    guess_operands(&guessing, true);
    guess_operands(&guessing, false);
}

bool nm_guess_case(const struct nm_guesses *guesses, const struct nm_guess *guess,
                   struct nm_arena *arena, struct nm_case *out)
{
    struct nm_step step;
    if (!nm_view_splice(&guesses->views[guess->back], guess->splice, arena, &step))
        return false;
    *out = nm_case_with(arena, guesses->test, guesses->step - guess->back, step);
    return true;
}

enum nm_status nm_guesses_try(const struct nm_guesses *guesses, struct nm_prober *prober,
                              struct nm_error *err)
{
    struct nm_work *work = prober->work;
    for (size_t i = 0; i < guesses->list.count && !nm_work_is_done(work); i++) {
        const struct nm_guess *guess = &guesses->list.items[i];
        struct nm_case test;
        nm_arena_reset(&work->scratch);
        if (nm_guess_case(guesses, guess, &work->scratch, &test))
            NM_TRY(nm_prober_run(prober, &test, guesses->step - guess->back, guesses->step, err));
    }
    return NM_OK;
}
