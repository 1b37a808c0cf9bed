/* Whether and how hard to drop, forecast from the chosen network's held-out trial. */
#ifndef NM_FILTER_PAPER_POLICY_H
#define NM_FILTER_PAPER_POLICY_H

#include "filter/paper/trainer.h"

struct nm_policy {
    bool drops;
    float odds;           /* a test whose log odds are past this is predicted invalid */
    size_t bypass_one_in; /* of those predicted invalid */
    double dropped_cost;  /* what a dropped test would have cost, on average */
    double invalid_rate;  /* of the tests that will run */
};

struct nm_policy nm_policy_choose(const struct nm_trainer *trainer);

#endif
