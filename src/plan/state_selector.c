#include "plan/state_selector.h"

enum {
    POST_END_LENGTH = 4,    /* the share of high-priority states is taken within this many */
    RANDOM_SELECTIONS = 64, /* before yields count */
    RIVALS = 3,
};

void nm_state_selector_free(struct nm_state_selector *selector)
{
    for (size_t i = 0; i < NM_MAX_REPLY_STATES; i++) {
        free(selector->records[i].places.items);
        free(selector->records[i].accepted.items);
    }
}

struct nm_sequence_fitness nm_sequence_fitness(const struct nm_corpus *corpus,
                                               const struct nm_machine *machine,
                                               struct nm_place place)
{
    const struct nm_entry *entry = &corpus->entries.items[place.entry];
    struct nm_sequence_fitness fitness = {
        .refused = entry->visits[place.step].invalid,
        .pre_lead = place.step,
        .post_end = NM_MIN(entry->length - place.step - 1, POST_END_LENGTH),
    };
    for (size_t i = 1; i <= fitness.post_end; i++)
        if (!nm_machine_is_low_priority(machine, entry->visits[place.step + i].to))
            fitness.high_priority_share += 1.0 / (double)fitness.post_end;
    return fitness;
}

static bool is_fitter(enum nm_selector_group group, struct nm_sequence_fitness a,
                      struct nm_sequence_fitness b)
{
    if (a.refused != b.refused)
        return b.refused;
    if (a.pre_lead != b.pre_lead || group == NM_GROUP_NEUTRAL)
        return a.pre_lead < b.pre_lead;
    if (a.high_priority_share == b.high_priority_share)
        return a.post_end > b.post_end;
    return (a.high_priority_share > b.high_priority_share) == (group == NM_GROUP_HIGH_PRIORITY);
}

static struct nm_place fitter(const struct nm_state_selector *selector,
                              const struct nm_corpus *corpus, const struct nm_machine *machine,
                              struct nm_place holder, struct nm_place rival)
{
    return is_fitter(selector->sequences_by, nm_sequence_fitness(corpus, machine, rival),
                     nm_sequence_fitness(corpus, machine, holder))
               ? rival
               : holder;
}

static void consider(struct nm_state_selector *selector, const struct nm_corpus *corpus,
                     const struct nm_machine *machine, struct nm_place place)
{
    const struct nm_entry *entry = &corpus->entries.items[place.entry];
    struct nm_state_record *record = &selector->records[entry->visits[place.step].from];
    bool is_remembered = record->remembered && strcmp(record->remembered, entry->name) == 0;
    if (is_remembered)
        record->remembered = NULL;
    record->optimal = record->places.count == 0 || is_remembered
                          ? place
                          : fitter(selector, corpus, machine, record->optimal, place);
    /* The other messages of a mutated case are offered by the case that it came from. */
    if (record->places.count > 0 && entry->merit != NM_MERIT_VALID && place.step != entry->focus)
        return;
    NM_PUSH(record->places, place);
    if (!entry->visits[place.step].invalid)
        NM_PUSH(record->accepted, place);
}

void nm_state_selector_update(struct nm_state_selector *selector, const struct nm_corpus *corpus,
                              const struct nm_machine *machine)
{
    for (; selector->entries_seen < corpus->entries.count; selector->entries_seen++) {
        uint32_t entry = (uint32_t)selector->entries_seen;
        for (uint32_t step = 0; step < corpus->entries.items[entry].length; step++)
            consider(selector, corpus, machine, (struct nm_place){ entry, step });
    }
}

static size_t next_in_turn(const struct nm_state_selector *selector, size_t count)
{
    size_t chosen = count;
    for (size_t i = 0; i < count; i++) {
        const struct nm_state_record *record = &selector->records[i];
        if (record->places.count > 0 &&
            (chosen == count || record->selections < selector->records[chosen].selections))
            chosen = i;
    }
    return chosen;
}

static size_t choose_state(const struct nm_state_selector *selector,
                           const struct nm_machine *machine, struct nm_rng *rng)
{
    size_t count = machine->states.count;
    double weights[NM_MAX_REPLY_STATES] = { 0 };
    for (uint32_t i = 0; i < count; i++) {
        enum nm_selector_group group =
            nm_machine_is_low_priority(machine, i) ? NM_GROUP_LOW_PRIORITY : NM_GROUP_HIGH_PRIORITY;
        weights[i] = group == selector->states_by && selector->records[i].places.count > 0;
    }
    if (selector->selections >= RANDOM_SELECTIONS)
        nm_yield_weigh(selector->yields, weights, count);
    size_t chosen = nm_rng_weighted(rng, weights, count);
    return chosen < count ? chosen : next_in_turn(selector, count);
}

static struct nm_place any_of(const struct nm_places *places, struct nm_rng *rng)
{
    return places->items[nm_rng_below(rng, places->count)];
}

struct nm_place nm_state_selector_choose(struct nm_state_selector *selector,
                                         const struct nm_corpus *corpus,
                                         const struct nm_machine *machine, struct nm_rng *rng)
{
    nm_state_selector_update(selector, corpus, machine);
    struct nm_state_record *record = &selector->records[choose_state(selector, machine, rng)];
    record->selections++;
    selector->selections++;
    if (selector->sequences_by != NM_GROUP_NEUTRAL && nm_rng_one_in(rng, 4))
        return record->optimal;

    /* The optimal sequence alone would offer one message to mutate, so others get their turn. A
     * refused message is mostly refused again however it is changed, so those get few turns. */
    if (record->accepted.count == 0 || nm_rng_one_in(rng, 4))
        return any_of(&record->places, rng);
    struct nm_place best = any_of(&record->accepted, rng);
    for (size_t i = 1; i < RIVALS; i++)
        best = fitter(selector, corpus, machine, best, any_of(&record->accepted, rng));
    return best;
}
