/* A server that tests run on, under one executor. Where sessions can leave traces in it, the lane
 * remembers the latest, since a fault may need them. All zeroes is a closed lane. */
#ifndef NM_ENGINE_LANE_H
#define NM_ENGINE_LANE_H

#include "triage/scenario.h"

enum { NM_LANE_MEMORY = 512 };

struct nm_lane {
    struct nm_player *player;
    enum nm_executor_kind executor;
    uint64_t sessions;
    struct nm_remembered *ring;
};

NM_MUST_USE enum nm_status nm_lane_open(struct nm_lane *lane, struct nm_player_config config,
                                        enum nm_executor_kind executor, struct nm_error *err);
void nm_lane_close(struct nm_lane *lane);

NM_MUST_USE enum nm_status nm_lane_play(struct nm_lane *lane, const struct nm_case *test,
                                        const struct nm_play_options *options, struct nm_run *run,
                                        struct nm_error *err);

/* Copies of the sessions that the server had before this run, the lane's latest; oldest first. */
struct nm_scenario nm_lane_history(const struct nm_lane *lane, const struct nm_run *run,
                                   struct nm_arena *arena);

#endif
