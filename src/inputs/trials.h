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

/* Tries other values in a message's type, and adds those that the server knows to the evidence. */
NM_MUST_USE enum nm_status nm_trials_find_types(struct nm_trials *trials, struct nm_error *err);

/* What the trials' own files share. */

enum { NM_MOST_CHECKED = 4 }; /* inputs: later ones seldom hold other guesses */

struct nm_trial_outcome {
    struct nm_recording recording;
    bool finished, reached_last;
    size_t answered;
    const char *last_class; /* NULL where the last step drew no reply */
};

/* The first input from *input on that the protocol can play. False when there is none. */
bool nm_trials_next_input(const struct nm_trials *trials, size_t *input, struct nm_case *test);

NM_MUST_USE enum nm_status nm_trials_play(struct nm_trials *trials, const struct nm_case *test,
                                          struct nm_trial_outcome *out, struct nm_error *err);

size_t nm_offset_in_message(const struct nm_node *root, const struct nm_node *field);

/* Adds the offset to a set of the evidence's, and if it is new tells the user. */
void nm_trials_refute(struct nm_map *places, size_t offset, const char *guess, bool *refuted);

#endif
