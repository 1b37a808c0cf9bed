/* Puts blockers into words, for the statistics. */
#ifndef NM_ENGINE_CAMPAIGN_BLOCKER_STATS_H
#define NM_ENGINE_CAMPAIGN_BLOCKER_STATS_H

#include "cover/binary/debug_info.h"
#include "cover/frontier/blockers.h"
#include "protocol/model.h"
#include "store/stats.h"

/* All zeroes is a new one. Debug information is slow to read, so each address is named once. */
struct nm_blocker_namer {
    NM_ARRAY(struct nm_debug_info) infos;
    NM_ARRAY(struct nm_source_place) places;
    struct nm_map known; /* an index into places, plus 1 */
    struct nm_arena names, list;
};

void nm_blocker_namer_free(struct nm_blocker_namer *namer);

/* Replaces stats->blockers. They last until the next call, and show no secret. */
void nm_blockers_describe(struct nm_blocker_namer *namer, const struct nm_blockers *blockers,
                          const struct nm_protocol *protocol, const struct nm_corpus *corpus,
                          struct nm_stats *stats);

#endif
