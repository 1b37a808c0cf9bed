/* The player's side of the target's slots: the session that belongs to each parked server. */
#ifndef NM_PLAY_PARKING_H
#define NM_PLAY_PARKING_H

#include "play/player.h"
#include "play/tunnel.h"

struct nm_turns {
    struct nm_turn *items;
    size_t count, capacity;
};

/* A conversation so far. */
struct nm_progress {
    struct nm_session session;
    struct nm_tunnel tunnel;
    struct nm_judge judge;
    const struct nm_event *greeting;
    struct nm_turns turns;
    bool ended, withheld;
};

struct nm_slot {
    struct nm_progress progress;
    uint64_t key; /* of its steps; 0 while the slot is empty */
    uint64_t last_used;
    struct nm_slot *parent; /* whose session this one branched from, and so must keep */
};

struct nm_parking {
    struct nm_slot *slots;
    size_t count;
    uint64_t uses;
};

void nm_parking_init(struct nm_parking *parking, const struct nm_protocol *protocol, size_t count);
void nm_parking_free(struct nm_parking *parking);

/* The slot that holds the most of the case's first steps, or NULL. */
struct nm_slot *nm_parking_find(struct nm_parking *parking, const struct nm_case *test,
                                size_t steps);

/* Empties and gives the slot that was used longest ago. NULL when `keep` needs them all. */
struct nm_slot *nm_parking_vacate(struct nm_parking *parking, const struct nm_slot *keep);

/* Empties the slot and all that branched from it. */
void nm_parking_forget(struct nm_parking *parking, const struct nm_slot *slot);

void nm_progress_init(struct nm_progress *progress, const struct nm_protocol *protocol);
void nm_progress_branch(struct nm_progress *progress, const struct nm_progress *from);
void nm_progress_free(struct nm_progress *progress);

#endif
