#include "filter/paper/policy.h"

#include <math.h>

#define LEAST_ADVANTAGE 0.1   /* of recall over false alarms, which chance makes equal */
#define MOST_FALSE_ALARMS 0.5 /* past this, too few kinds of valid test are left */
#define LOW_INVALID_RATE 0.25 /* a rate that is not worth losing more valid tests to lower */

/* The bypass aims at this share of the tests that run, within the two bounds. */
#define BYPASS_SHARE 0.1
#define BYPASS_LEAST_ONE_IN 10.0
#define BYPASS_MOST_ONE_IN 200.0

/* Scales a class's held-out sums to all the fair samples of that class. */
static double class_weight(const struct nm_trainer *trainer, bool invalid)
{
    const double *counts = trainer->chosen_trial.tests[0].counts[invalid];
    return (double)trainer->samples.fair[invalid] / fmax(counts[0] + counts[1], 1);
}

static double predicted_sum(const struct nm_trainer *trainer, const struct nm_confusion *cells,
                            bool predicted)
{
    return class_weight(trainer, false) * cells->counts[false][predicted] +
           class_weight(trainer, true) * cells->counts[true][predicted];
}

static struct nm_policy forecast(const struct nm_trainer *trainer, size_t cut)
{
    const struct nm_paper_filter_trial *trial = &trainer->chosen_trial;
    double passed = predicted_sum(trainer, &trial->tests[cut], false);
    double condemned = predicted_sum(trainer, &trial->tests[cut], true);
    double condemned_cost = predicted_sum(trainer, &trial->costs[cut], true);
    double one_in = condemned / fmax(passed, 1) * (1 - BYPASS_SHARE) / BYPASS_SHARE;
    one_in = floor(fmin(fmax(one_in, BYPASS_LEAST_ONE_IN), BYPASS_MOST_ONE_IN));

    const double *valid = trial->tests[cut].counts[false];
    double valid_run = valid[false] + valid[true] / one_in;
    return (struct nm_policy){
        .drops = true,
        .odds = nm_cut_odds(cut),
        .bypass_one_in = (size_t)one_in,
        .dropped_cost = condemned_cost / fmax(condemned, 1),
        .invalid_rate =
            1 - class_weight(trainer, false) * valid_run / fmax(passed + condemned / one_in, 1),
    };
}

struct nm_policy nm_policy_choose(const struct nm_trainer *trainer)
{
    struct nm_policy best = { .invalid_rate = 1 };
    /* Dropping thins the samples, so the opening rounds get them all. */
    if (trainer->rounds < NM_OPENING_ROUNDS)
        return best;
    for (size_t cut = 0; cut < NM_CUTS && best.invalid_rate > LOW_INVALID_RATE; cut++) {
        struct nm_score score = nm_confusion_score(&trainer->chosen_trial.tests[cut]);
        if (score.recall - score.false_alarms < LEAST_ADVANTAGE ||
            score.false_alarms > MOST_FALSE_ALARMS)
            continue;
        struct nm_policy policy = forecast(trainer, cut);
        if (policy.invalid_rate < best.invalid_rate)
            best = policy;
    }
    return best;
}
