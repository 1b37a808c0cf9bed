/* When to predict, when to train, and which verdicts to learn from. */
#include "filter/paper/state.h"

#include <math.h>

enum { MOST_PIECES = 16 }; /* of training, in one observation */

#define TRAINING_SHARE 0.25 /* of the tests' cost */

struct nm_paper_filter *nm_paper_filter_new(uint64_t seed)
{
    struct nm_paper_filter *filter = nm_alloc(1, sizeof *filter);
    filter->rng.state = seed;
    filter->work = nm_qrnn_work_new(NM_QRNN_FASTEST);
    nm_trainer_init(&filter->trainer, &filter->rng);
    return filter;
}

void nm_paper_filter_free(struct nm_paper_filter *filter)
{
    if (filter != NULL)
        free(filter->work);
    free(filter);
}

struct nm_paper_filter_stats nm_paper_filter_stats(const struct nm_paper_filter *filter)
{
    return filter->stats;
}

void nm_paper_filter_review(struct nm_paper_filter *filter)
{
    const struct nm_trainer *trainer = &filter->trainer;
    struct nm_score score = nm_confusion_score(&trainer->chosen_trial.tests[0]);
    filter->policy = nm_policy_choose(trainer);
    filter->stats.rounds = trainer->rounds;
    filter->stats.hidden = trainer->chosen.hidden;
    filter->stats.f1 = score.f1;
    filter->stats.dropping = filter->policy.drops;
    filter->last_mask.length = 0;
}

static bool predicts_invalid(struct nm_paper_filter *filter, const struct nm_mask *mask)
{
    const struct nm_qrnn *network = &filter->trainer.chosen;
    if (!nm_mask_equal(mask, &filter->last_mask)) {
        filter->last_mask = *mask;
        filter->last_prediction =
            nm_qrnn_predict(network, mask, filter->work) > filter->policy.odds;
        filter->stats.spent += nm_qrnn_predict_cost(network->hidden, mask->length);
    }
    return filter->last_prediction;
}

bool nm_paper_filter_should_drop(struct nm_paper_filter *filter, struct nm_span original,
                                 struct nm_span mutated)
{
    filter->stats.offered++;
    if (!filter->stats.dropping)
        return false;
    struct nm_mask mask = nm_mask_of(original, mutated);
    if (!predicts_invalid(filter, &mask))
        return false;
    if (nm_rng_one_in(&filter->rng, filter->policy.bypass_one_in)) {
        filter->stats.bypassed++;
        return false;
    }
    filter->stats.dropped++;
    filter->stats.saved += filter->policy.dropped_cost;
    return true;
}

/* While dropping, the tests that run are mostly those that the network liked, and training on them
 * all would unlearn what it drops. Thinning them as the bypass thins the rest keeps the samples a
 * fair draw from the mutator. */
static bool is_fair_sample(struct nm_paper_filter *filter, const struct nm_mask *mask)
{
    return !filter->stats.dropping || nm_rng_one_in(&filter->rng, filter->policy.bypass_one_in) ||
           predicts_invalid(filter, mask);
}

static void train(struct nm_paper_filter *filter, double test_cost)
{
    struct nm_trainer *trainer = &filter->trainer;
    bool hurried = trainer->rounds < NM_OPENING_ROUNDS;
    filter->allowance += TRAINING_SHARE * test_cost;
    for (int piece = 0; piece < MOST_PIECES && (hurried || filter->allowance > 0); piece++) {
        double cost = nm_trainer_advance(trainer, &filter->rng, filter->work);
        filter->stats.spent += cost;
        if (!hurried)
            filter->allowance -= cost;
    }
    /* What a slow test leaves over is not hoarded. */
    filter->allowance = fmin(filter->allowance, 0);
    if (trainer->rounds != filter->stats.rounds)
        nm_paper_filter_review(filter);
}

void nm_paper_filter_observe(struct nm_paper_filter *filter, struct nm_span original,
                             struct nm_span mutated, bool invalid, double cost)
{
    cost = fmin(fmax(cost, 1), NM_FILTER_MOST_COST);
    filter->stats.observed++;
    filter->stats.observed_invalid += invalid;
    struct nm_test_sample sample = { nm_mask_of(original, mutated), invalid, (float)cost };
    bool is_fair = is_fair_sample(filter, &sample.mask);
    /* Valid samples are the scarce ones, so none is thrown away. */
    if (is_fair || !invalid)
        nm_samples_add(&filter->trainer.samples, &sample, is_fair);
    if (nm_trainer_ready(&filter->trainer))
        train(filter, cost);
}
