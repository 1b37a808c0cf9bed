/* A limit on one use's share of all that a worker spends. Cost is the time that runs took or, with
 * --tests, a count that stands for it, so that a seed repeats a campaign. */
#ifndef NM_ENGINE_BUDGET_H
#define NM_ENGINE_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct nm_budget {
    uint64_t percent, spent;
};

static inline bool nm_budget_allows(const struct nm_budget *budget, uint64_t total)
{
    return budget->spent * 100 <= total * budget->percent;
}

#endif
