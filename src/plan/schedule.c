#include "plan/schedule.h"

#include <math.h>

/* A case's share has halved once this much has been spent on it in vain. */
static const double patience = 20000;

/* A new way through known code opens less than new code does, and there are more of them. */
static const double worth_of_a_path = 0.4;

/* In blocks. Most of what lies behind a branch is behind others too, so a case's share grows only
 * by the root of what it can still open, to four times. */
static const double small_prospect = 20, large_prospect = 300;

struct nm_schedule *nm_schedule_new(size_t message_count)
{
    struct nm_schedule *schedule = nm_alloc(1, sizeof *schedule);
    schedule->message_count = message_count;
    schedule->message_weights = nm_alloc(message_count, sizeof(double));
    schedule->message_shares = nm_alloc(message_count, sizeof(double));
    schedule->message_yields = nm_alloc(message_count, sizeof(struct nm_yield));
    return schedule;
}

void nm_schedule_free(struct nm_schedule *schedule)
{
    if (schedule == NULL)
        return;
    nm_corpus_free(&schedule->corpus);
    nm_machine_free(&schedule->machine);
    nm_state_selector_free(&schedule->selector);
    free(schedule->message_weights);
    free(schedule->message_shares);
    free(schedule->message_yields);
    free(schedule->entry_weights.items);
    free(schedule);
}

static struct nm_place by_valid_run(const struct nm_corpus *corpus, struct nm_rng *rng)
{
    if (corpus->valid.count == 0)
        return (struct nm_place){ (uint32_t)nm_rng_below(rng, corpus->entries.count), 0 };
    return corpus->valid.items[nm_rng_below(rng, corpus->valid.count)];
}

static struct nm_place by_message(const struct nm_schedule *schedule, const double *weights,
                                  struct nm_rng *rng)
{
    struct nm_place place;
    size_t message = nm_rng_weighted(rng, weights, schedule->message_count);
    if (nm_corpus_pick(&schedule->corpus, (uint32_t)message, rng, &place))
        return place;
    return by_valid_run(&schedule->corpus, rng);
}

static double entry_weight(const struct nm_schedule *schedule, const struct nm_entry *entry)
{
    static const double by_merit[] = {
        [NM_MERIT_TRANSITION] = 0.1,
        [NM_MERIT_RULE] = 0.2,
        [NM_MERIT_CODE] = 1,
        [NM_MERIT_VALID] = 1,
    };
    uint32_t message = entry->visits[entry->focus].message;
    double share = schedule->message_shares[message];
    double weight = by_merit[entry->merit] * sqrt(NM_MAX(share, 0.05));
    if (entry->merit == NM_MERIT_CODE)
        weight *= entry->new_code > 0 ? sqrt(sqrt((double)entry->new_code + 1)) : worth_of_a_path;
    weight *= sqrt(1 + NM_MIN((double)entry->prospect, large_prospect) / small_prospect);
    double spent = (double)entry->yield.cost / (patience * (1 + entry->yield.recent_gain));
    return weight / (1 + spent) / (1 + (double)entry->focus / 8);
}

static struct nm_place by_yield(struct nm_schedule *schedule, struct nm_rng *rng)
{
    /* Among a sample, so that a choice costs the same however large the corpus grows. */
    enum { SAMPLE = 1024 };
    size_t count = schedule->corpus.entries.count;
    size_t stride = (count + SAMPLE - 1) / SAMPLE;
    size_t first = nm_rng_below(rng, stride);
    schedule->entry_weights.count = 0;
    for (size_t i = first; i < count; i += stride)
        NM_PUSH(schedule->entry_weights,
                entry_weight(schedule, &schedule->corpus.entries.items[i]));
    size_t drawn =
        nm_rng_weighted(rng, schedule->entry_weights.items, schedule->entry_weights.count);
    size_t index = NM_MIN(first + drawn * stride, count - 1);

    const struct nm_entry *entry = &schedule->corpus.entries.items[index];
    size_t step = entry->focus;
    if (entry->merit == NM_MERIT_VALID || nm_rng_one_in(rng, 8))
        step = nm_rng_below(rng, entry->length);
    else if (!entry->visits[step].ended && !entry->visits[step].invalid && nm_rng_one_in(rng, 4))
        step++;
    return (struct nm_place){ (uint32_t)index, (uint32_t)step };
}

struct nm_place nm_schedule_choose(struct nm_schedule *schedule, enum nm_chooser chooser,
                                   struct nm_rng *rng)
{
    memcpy(schedule->message_shares, schedule->message_weights,
           schedule->message_count * sizeof(double));
    if (chooser >= NM_CHOOSE_YIELD)
        nm_yield_weigh(schedule->message_yields, schedule->message_shares, schedule->message_count);
    if (chooser == NM_CHOOSE_BLEND) {
        static const double shares[NM_CHOOSE_BLEND] = { 1, 4, 2, 13 };
        chooser = (enum nm_chooser)nm_rng_weighted(rng, shares, NM_CHOOSE_BLEND);
    }
    switch (chooser) {
    case NM_CHOOSE_VALID_RUN:
        return by_valid_run(&schedule->corpus, rng);
    case NM_CHOOSE_MESSAGE_WEIGHT:
        return by_message(schedule, schedule->message_shares, rng);
    case NM_CHOOSE_STATE:
        return nm_state_selector_choose(&schedule->selector, &schedule->corpus, &schedule->machine,
                                        rng);
    default:
        return by_yield(schedule, rng);
    }
}

void nm_schedule_record(struct nm_schedule *schedule, struct nm_place place, uint32_t message,
                        uint64_t cost, double gain)
{
    struct nm_entry *entry = &schedule->corpus.entries.items[place.entry];
    uint32_t state = place.step < entry->length ? entry->visits[place.step].from
                                                : entry->visits[entry->length - 1].to;
    nm_yield_record(&entry->yield, cost, gain);
    nm_yield_record(&schedule->message_yields[message], cost, gain);
    nm_yield_record(&schedule->selector.yields[state], cost, gain);
    schedule->selector.yields[state].kept += gain > 0;
}

void nm_schedule_age(struct nm_schedule *schedule)
{
    nm_yield_age(schedule->message_yields, schedule->message_count);
    nm_yield_age(schedule->selector.yields, schedule->machine.states.count);
}
