/* Tries a learned description on the live server, and adds what is seen to the evidence. */
#ifndef NM_INPUTS_TRIALS_H
#define NM_INPUTS_TRIALS_H

#include "learn/learn.h"
#include "play/player.h"

struct nm_trials {
    struct nm_evidence *evidence;
    struct nm_arena *arena;
    struct nm_player *player;
    const struct nm_protocol *protocol; /* the player's */
    struct nm_recordings faults;        /* sessions that the server did not get through */
};

/* Plays the inputs, and replaces the evidence's replays. */
NM_MUST_USE enum nm_status nm_trials_replay(struct nm_trials *trials, struct nm_error *err);

/* Refutes the tokens, or the framing, with which a session fares worse than its recorded bytes. */
NM_MUST_USE enum nm_status nm_trials_check_sessions(struct nm_trials *trials, bool *refuted,
                                                    struct nm_error *err);

/* Sends broken messages, and replaces the evidence's probes. */
NM_MUST_USE enum nm_status nm_trials_probe(struct nm_trials *trials, struct nm_error *err);

/* Refutes the lengths that the server wants to stay as they are when what they count shrinks. */
NM_MUST_USE enum nm_status nm_trials_check_lengths(struct nm_trials *trials, bool *refuted,
                                                   struct nm_error *err);

#endif
