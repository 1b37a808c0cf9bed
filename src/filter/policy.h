/* Whether and how hard to drop, forecast from the chosen network's held-out trial. */
#ifndef NM_FILTER_POLICY_H
#define NM_FILTER_POLICY_H

#include "filter/filter.h"
#include "filter/trainer.h"

/* Training's share of the tests' cost, while mode auto drops. */
#define NM_TRAINING_SHARE 0.05

struct nm_policy {
    bool drops;
    float odds;           /* a test whose log odds are past this is predicted invalid */
    size_t bypass_one_in; /* of those predicted invalid */
    double dropped_cost;  /* what a dropped test would have cost, on average */
    double invalid_rate;  /* of the tests that will run */
    double gain;          /* in valid tests per microsecond, over having no filter */
};

struct nm_policy nm_policy_choose(const struct nm_trainer *trainer, enum nm_filter_mode mode);

#endif
