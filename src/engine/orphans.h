/* A feature is reported only once, and a case that harms the server is not kept. So code that such
 * a case was the first to reach has no case in the corpus, until a sound one is seen to reach it.
 */
#ifndef NM_ENGINE_ORPHANS_H
#define NM_ENGINE_ORPHANS_H

#include "cover/map/modules.h"
#include "executor/target.h"

/* All zeroes is an empty set. */
struct nm_orphans {
    struct nm_features features, claimed;
    uint64_t turns;
    bool are_watched;
};

void nm_orphans_free(struct nm_orphans *orphans);

/* Now and then, has the target's next session look out for them. */
void nm_orphans_watch(struct nm_orphans *orphans, struct nm_target *target);

/* After every run. Those that a sound one reached are added to its new features. */
void nm_orphans_settle(struct nm_orphans *orphans, struct nm_result *result, bool is_sound);

#endif
