/* Changes to the order of the messages, from the end of the prefix onward. */
#include "mutate/fields.h"

static size_t steps_free(const struct nm_mutation *mutation)
{
    return mutation->test.steps.count - mutation->first;
}

static size_t any_step(const struct nm_mutation *mutation)
{
    return mutation->first + nm_rng_below(mutation->mutator->rng, steps_free(mutation));
}

static size_t any_gap(const struct nm_mutation *mutation)
{
    return mutation->first + nm_rng_below(mutation->mutator->rng, steps_free(mutation) + 1);
}

static void refocus(struct nm_mutation *mutation, size_t step)
{
    mutation->focus = NM_MIN(step, mutation->test.steps.count - 1);
    mutation->owns_focus = false;
}

static struct nm_step step_of_type(struct nm_mutation *mutation, const struct nm_message *message)
{
    struct nm_mutator *mutator = mutation->mutator;
    size_t at;
    const struct nm_case *donor =
        nm_rng_one_in(mutator->rng, 2) ? mutator->find_donor(mutator->context, message, &at) : NULL;
    return donor ? donor->steps.items[at] : nm_step_build(mutation->arena, message, mutator->rng);
}

/* Mostly after what it needs, as a transfer needs its second connection. */
static bool insert_any_at(struct nm_mutation *mutation, size_t at)
{
    const struct nm_message *message = nm_mutation_any_message(mutation);
    if (message == NULL)
        return false;
    bool with_needs = !nm_rng_one_in(mutation->mutator->rng, 3);
    for (size_t i = 0; with_needs && i < message->needs.count; i++)
        if (message->needs.items[i]->enabled)
            at += nm_mutation_insert(mutation, at,
                                     nm_step_build(mutation->arena, message->needs.items[i], NULL));
    return nm_mutation_insert(mutation, at, step_of_type(mutation, message));
}

bool nm_mutation_insert_any(struct nm_mutation *mutation)
{
    return insert_any_at(mutation, mutation->focus);
}

/* The paper's one operator: a message, chosen by weight, at a random place. */
static bool insert_message(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    return insert_any_at(mutation, any_gap(mutation));
}

static bool insert_several(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    bool inserted = false;
    for (size_t left = nm_rng_between(mutation->mutator->rng, 2, 4); left > 0; left--)
        inserted |= insert_message(mutation, strategy);
    return inserted;
}

static bool drop_message(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    if (steps_free(mutation) < 2)
        return false;
    size_t at = mutation->first + nm_rng_below(mutation->mutator->rng, steps_free(mutation) - 1);
    nm_case_remove(&mutation->test, at);
    refocus(mutation, at);
    return true;
}

static bool repeat_message(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    if (steps_free(mutation) == 0)
        return false;
    struct nm_rng *rng = mutation->mutator->rng;
    size_t at =
        nm_rng_one_in(rng, 3) ? nm_rng_below(rng, mutation->test.steps.count) : any_step(mutation);
    struct nm_step step = mutation->test.steps.items[at];
    size_t to = at < mutation->first || nm_rng_one_in(rng, 3) ? any_gap(mutation) : at + 1;
    bool repeated = false;
    for (size_t left = nm_rng_one_in(rng, 8) ? nm_rng_between(rng, 2, 24) : 1; left > 0; left--)
        repeated |= nm_mutation_insert(mutation, to++, step);
    return repeated;
}

static bool swap_messages(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t a = any_step(mutation), b = any_step(mutation);
    if (a == b)
        return false;
    struct nm_step held = mutation->test.steps.items[a];
    mutation->test.steps.items[a] = mutation->test.steps.items[b];
    mutation->test.steps.items[b] = held;
    refocus(mutation, NM_MIN(a, b));
    return true;
}

static bool splice_sessions(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_mutator *mutator = mutation->mutator;
    const struct nm_message *message = nm_mutation_any_message(mutation);
    size_t middle;
    const struct nm_case *donor =
        message ? mutator->find_donor(mutator->context, message, &middle) : NULL;
    size_t at = any_gap(mutation);
    if (donor == NULL || at >= NM_MIN(mutation->first + NM_MAX_MUTATED_STEPS, NM_MAX_GROWN_STEPS))
        return false;
    size_t from = middle - nm_rng_below(mutator->rng, NM_MIN(middle, 3) + 1);
    size_t end = middle + nm_rng_between(mutator->rng, 1, 4);
    mutation->test.steps.count = at;
    for (size_t i = from; i < NM_MIN(end, donor->steps.count); i++)
        nm_mutation_insert(mutation, SIZE_MAX, donor->steps.items[i]);
    refocus(mutation, at + middle - from);
    return true;
}

const struct nm_strategy nm_sequence_strategies[] = {
    { "insert-message", NM_LEVEL_SEQUENCE, 4, insert_message },
    { "insert-several", NM_LEVEL_SEQUENCE, 1, insert_several },
    { "drop-message", NM_LEVEL_SEQUENCE, 1, drop_message },
    { "repeat-message", NM_LEVEL_SEQUENCE, 1.5, repeat_message },
    { "swap-messages", NM_LEVEL_SEQUENCE, 1, swap_messages },
    { "splice-sessions", NM_LEVEL_SEQUENCE, 2, splice_sessions },
    { 0 },
};
