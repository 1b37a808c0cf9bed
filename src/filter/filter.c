/* When to predict, when to train, and which verdicts to learn from. */
#include "filter/state.h"

#include <math.h>

enum {
    MOST_PIECES = 16, /* of training, in one observation */
    MOST_INVALID_IN_BATCH = 4,
    MOST_WASTED_ROUNDS = 4, /* each halves what an idle filter spends */
};

/* Training's shares of the tests' cost. */
#define SHARE_WHEN_ON 0.25
#define SHARE_WHILE_IDLE 0.02

struct nm_filter *nm_filter_new(struct nm_filter_options options)
{
    struct nm_filter *filter = nm_alloc(1, sizeof *filter);
    filter->options = options;
    filter->rng.state = options.seed;
    filter->work = nm_qrnn_work_new(NM_QRNN_FASTEST);
    nm_trainer_init(&filter->trainer, &filter->rng);
    return filter;
}

void nm_filter_free(struct nm_filter *filter)
{
    if (filter != NULL)
        free(filter->work);
    free(filter);
}

struct nm_filter_stats nm_filter_stats(const struct nm_filter *filter)
{
    return filter->stats;
}

void nm_filter_review(struct nm_filter *filter)
{
    const struct nm_trainer *trainer = &filter->trainer;
    struct nm_score score = nm_confusion_score(&trainer->chosen_trial.tests[0]);
    filter->policy = nm_policy_choose(trainer, filter->options.mode);
    filter->stats.rounds = trainer->rounds;
    filter->stats.hidden = trainer->chosen.hidden;
    filter->stats.precision = score.precision;
    filter->stats.recall = score.recall;
    filter->stats.f1 = score.f1;
    filter->stats.dropping = filter->policy.drops;
    filter->last_mask.length = 0;
    if (filter->stats.dropping || trainer->rounds < NM_OPENING_ROUNDS)
        filter->wasted_rounds = 0;
    else if (filter->options.mode == NM_FILTER_AUTO && filter->wasted_rounds < MOST_WASTED_ROUNDS)
        filter->wasted_rounds++;
}

static bool predicts_invalid(struct nm_filter *filter, const struct nm_mask *mask)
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

bool nm_filter_should_drop(struct nm_filter *filter, struct nm_span original,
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

void nm_filter_begin_batch(struct nm_filter *filter)
{
    filter->invalid_in_batch = 0;
}

bool nm_filter_ends_batch(const struct nm_filter *filter)
{
    return filter->options.mode == NM_FILTER_ON &&
           filter->invalid_in_batch >= MOST_INVALID_IN_BATCH;
}

/* While dropping, the tests that run are mostly those that the network liked, and training on them
 * all would unlearn what it drops. Thinning them as the bypass thins the rest keeps the samples a
 * fair draw from the mutator. */
static bool is_fair_sample(struct nm_filter *filter, const struct nm_mask *mask)
{
    return !filter->stats.dropping || nm_rng_one_in(&filter->rng, filter->policy.bypass_one_in) ||
           predicts_invalid(filter, mask);
}

static double training_share(const struct nm_filter *filter)
{
    if (filter->options.mode == NM_FILTER_ON)
        return SHARE_WHEN_ON;
    return filter->stats.dropping ? NM_TRAINING_SHARE
                                  : SHARE_WHILE_IDLE / (1U << filter->wasted_rounds);
}

static void train(struct nm_filter *filter, double test_cost)
{
    struct nm_trainer *trainer = &filter->trainer;
    bool hurried = filter->options.mode == NM_FILTER_ON && trainer->rounds < NM_OPENING_ROUNDS;
    filter->allowance += training_share(filter) * test_cost;
    for (int piece = 0; piece < MOST_PIECES && (hurried || filter->allowance > 0); piece++) {
        double cost = nm_trainer_advance(trainer, &filter->rng, filter->work);
        filter->stats.spent += cost;
        if (!hurried)
            filter->allowance -= cost;
    }
    /* What a slow test leaves over is not hoarded. */
    filter->allowance = fmin(filter->allowance, 0);
    if (trainer->rounds != filter->stats.rounds)
        nm_filter_review(filter);
}

void nm_filter_observe(struct nm_filter *filter, struct nm_span original, struct nm_span mutated,
                       bool invalid, double cost)
{
    cost = fmin(fmax(cost, 1), NM_FILTER_MOST_COST);
    filter->stats.observed++;
    filter->stats.observed_invalid += invalid;
    filter->invalid_in_batch += invalid;

    bool looks = nm_rng_one_in(&filter->rng, 1U << filter->wasted_rounds);
    if (looks || filter->options.samples != NULL) {
        struct nm_test_sample sample = { nm_mask_of(original, mutated), invalid, (float)cost };
        if (filter->options.samples != NULL)
            nm_sample_print(&sample, filter->options.samples);
        bool is_fair = looks && is_fair_sample(filter, &sample.mask);
        /* Valid samples are the scarce ones, so none is thrown away. */
        if (is_fair || (looks && !invalid))
            nm_samples_add(&filter->trainer.samples, &sample, is_fair);
    }
    if (nm_trainer_ready(&filter->trainer))
        train(filter, cost);
}
