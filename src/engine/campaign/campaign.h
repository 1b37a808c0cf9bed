/* One run of a campaign: workers that fuzz, and the process that watches them. */
#ifndef NM_ENGINE_CAMPAIGN_CAMPAIGN_H
#define NM_ENGINE_CAMPAIGN_CAMPAIGN_H

#include "engine/method.h"
#include "filter/filter.h"
#include "inputs/seeds.h"
#include "plan/suite.h"
#include "play/player.h"
#include "store/store.h"

struct nm_campaign {
    struct nm_store *store;
    struct nm_player_config server; /* with the protocol; each worker adds its own coverage */
    bool chooses_executor;

    struct nm_method method;
    enum nm_selector_group states_by, sequences_by;
    bool filters;
    struct nm_filter_options filter;
    const struct nm_suite *suite; /* for NM_PART_SUITE */
    struct nm_seeds seeds;
    struct nm_seeds mutants; /* a client's sessions, each with one message mutated on its way */
    const struct nm_words *dictionary;
    struct nm_names ignored; /* ids of findings */

    unsigned workers;
    bool joined;
    uint64_t seed;
    double seconds; /* 0 for no limit, as with tests */
    uint64_t tests;
};

/* Shows progress, and keeps summary.json current, until the limits are met or the user stops it.
 * *tests gets the number that this run made. */
NM_MUST_USE enum nm_status nm_campaign_run(const struct nm_campaign *campaign, uint64_t *tests,
                                           struct nm_error *err);

#endif
