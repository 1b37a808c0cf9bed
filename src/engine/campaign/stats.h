/* What a worker tells the folder about itself. */
#ifndef NM_ENGINE_CAMPAIGN_STATS_H
#define NM_ENGINE_CAMPAIGN_STATS_H

#include "engine/runner.h"

/* Where tests come from: a stage, or a strategy of mutation. */
struct nm_test_source {
    const char *name;
    const struct nm_yield *yield;
};

struct nm_sources {
    struct nm_test_source *items;
    size_t count, capacity;
};

NM_MUST_USE enum nm_status nm_stats_save(const struct nm_runner *runner,
                                         const struct nm_sources *sources, bool finished,
                                         struct nm_error *err);

#endif
