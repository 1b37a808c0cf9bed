/* The worker processes of one run, and what they share with the process that watches them. */
#ifndef NM_ENGINE_CAMPAIGN_POOL_H
#define NM_ENGINE_CAMPAIGN_POOL_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A place in the pool. It outlives a worker that dies, so the next goes on within its limits. */
struct nm_pool_member {
    unsigned index;
    unsigned deaths;
    double began; /* the clock at the first test; 0 until then */
    uint64_t tests;
    unsigned pool_size;
    uint64_t tests_before; /* by the campaign's earlier runs */
    atomic_bool stop;
};

struct nm_pool_plan {
    unsigned size;
    uint64_t tests_before;
    /* Runs in a process of its own, and returns soon after member->stop is set. */
    enum nm_status (*work)(void *context, struct nm_pool_member *member, struct nm_error *err);
    /* Runs in the calling process, about once a second. */
    enum nm_status (*watch)(void *context, struct nm_error *err);
    void *context;
};

/* Returns when all have ended. SIGINT, SIGTERM or SIGHUP asks them to stop, and a second SIGINT
 * kills them. A worker that is killed is replaced; one that fails stops the rest. Their tests are
 * added to *tests. */
NM_MUST_USE enum nm_status nm_pool_run(const struct nm_pool_plan *plan, uint64_t *tests,
                                       struct nm_error *err);

/* The tests of the whole campaign so far, as far as this pool knows of them. */
uint64_t nm_pool_tests(const struct nm_pool_member *member);

#endif
