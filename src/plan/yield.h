/* What a choice (a strategy, a message, a state) has cost and brought. Recent results count most,
 * because what a choice can still find runs out. Cost is in microseconds, or a count of them. */
#ifndef NM_PLAN_YIELD_H
#define NM_PLAN_YIELD_H

#include <stddef.h>
#include <stdint.h>

struct nm_yield {
    uint64_t tests, cost, kept, findings; /* in all */
    double recent_tests, recent_cost, recent_gain;
};

void nm_yield_record(struct nm_yield *yield, uint64_t cost, double gain);

/* Scales each weight, a prior share, by that choice's gain for its cost against the others'. The
 * factor is bounded, so that luck neither starves a choice nor lets one take over. */
void nm_yield_weigh(const struct nm_yield *yields, double *weights, size_t count);

/* Halves the recent figures. */
void nm_yield_age(struct nm_yield *yields, size_t count);

#endif
