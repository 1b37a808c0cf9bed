#include "plan/yield.h"

#include "base/error.h"

/* A choice is taken to be average until it has had the time to bring this much. */
static const double prior_gain = 2;
static const double least_factor = 0.3, most_factor = 6;

void nm_yield_record(struct nm_yield *yield, uint64_t cost, double gain)
{
    yield->tests++;
    yield->cost += cost;
    yield->recent_tests++;
    yield->recent_cost += (double)cost;
    yield->recent_gain += gain;
}

void nm_yield_weigh(const struct nm_yield *yields, double *weights, size_t count)
{
    double tests = 1, cost = 1, gain = 1;
    for (size_t i = 0; i < count; i++) {
        tests += yields[i].recent_tests;
        cost += yields[i].recent_cost;
        gain += yields[i].recent_gain;
    }
    for (size_t i = 0; i < count; i++) {
        const struct nm_yield *yield = &yields[i];
        double expected = gain * yield->recent_cost / cost;
        double factor = (yield->recent_gain + prior_gain) / (expected + prior_gain);
        /* The factor shares out time, and a choice whose tests are dear needs fewer of them. */
        double dearness = (yield->recent_cost / (cost / tests) + 8) / (yield->recent_tests + 8);
        weights[i] *= NM_MIN(NM_MAX(factor, least_factor), most_factor) / NM_MAX(dearness, 1);
    }
}

void nm_yield_age(struct nm_yield *yields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        yields[i].recent_tests /= 2;
        yields[i].recent_cost /= 2;
        yields[i].recent_gain /= 2;
    }
}
