/* The second half of learning a description: what the live server adds to the user's inputs. */
#ifndef NM_ENGINE_RELEARN_H
#define NM_ENGINE_RELEARN_H

#include "engine/campaign.h"
#include "learn/learn.h"

/* Plays the seeds, which were read with the first description,
 * and adds each conversation to the evidence. */
NM_MUST_USE enum nm_status nm_evidence_add_replays(struct nm_evidence *evidence,
                                                   const struct nm_seeds *seeds,
                                                   struct nm_player_config server,
                                                   struct nm_arena *arena, struct nm_error *err);

#endif
