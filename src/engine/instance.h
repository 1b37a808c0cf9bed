/* A server that tests run on, under one executor. Where sessions can leave traces in it, the
 * instance remembers the latest, since a fault may need them. All zeroes is a closed instance. */
#ifndef NM_ENGINE_INSTANCE_H
#define NM_ENGINE_INSTANCE_H

#include "triage/scenario.h"

enum { NM_INSTANCE_MEMORY = 512 };

struct nm_instance {
    struct nm_player *player;
    const struct nm_executor_traits *traits;
    uint64_t sessions;
    struct nm_remembered *ring;
};

NM_MUST_USE enum nm_status nm_instance_open(struct nm_instance *instance,
                                            struct nm_player_config config,
                                            enum nm_executor_kind executor, struct nm_error *err);
void nm_instance_close(struct nm_instance *instance);

NM_MUST_USE enum nm_status nm_instance_play(struct nm_instance *instance,
                                            const struct nm_case *test,
                                            const struct nm_play_options *options,
                                            struct nm_run *run, struct nm_error *err);

/* Copies of the sessions that the server had before this run, the instance's latest; oldest first.
 */
struct nm_scenario nm_instance_history(const struct nm_instance *instance, const struct nm_run *run,
                                       struct nm_arena *arena);

#endif
