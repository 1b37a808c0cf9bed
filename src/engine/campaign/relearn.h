/* The second half of learning a description: what the live server adds to the user's inputs. */
#ifndef NM_ENGINE_CAMPAIGN_RELEARN_H
#define NM_ENGINE_CAMPAIGN_RELEARN_H

#include "learn/learn.h"
#include "play/player.h"

/* Plays the evidence's inputs, as the server's protocol reads them, and adds each conversation. */
NM_MUST_USE enum nm_status nm_evidence_add_replays(struct nm_evidence *evidence,
                                                   struct nm_player_config server,
                                                   struct nm_arena *arena, struct nm_error *err);

#endif
