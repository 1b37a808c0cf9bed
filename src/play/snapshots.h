/* The player's side of the target's slots: the session that belongs to each saved server. */
#ifndef NM_PLAY_SNAPSHOTS_H
#define NM_PLAY_SNAPSHOTS_H

#include "play/player.h"
#include "play/tunnel.h"

struct nm_turns {
    struct nm_turn *items;
    size_t count, capacity;
};

/* A conversation so far. */
struct nm_play_state {
    struct nm_session session;
    struct nm_tunnel tunnel;
    struct nm_judge judge;
    const struct nm_event *greeting;
    struct nm_turns turns;
    bool ended, withheld;

    /* For answers.c. */
    const struct nm_message *last_sent;
    size_t answered_until; /* an event's index */
    size_t default_answers;
};

struct nm_snapshot {
    struct nm_play_state progress;
    uint64_t key; /* of its steps; 0 while the slot is empty */
    uint64_t last_used;
    struct nm_snapshot *parent; /* whose session this one branched from, and so must keep */
};

struct nm_snapshots {
    struct nm_snapshot *slots;
    size_t count;
    uint64_t uses;
};

void nm_snapshots_init(struct nm_snapshots *snapshots, const struct nm_protocol *protocol,
                       size_t count);
void nm_snapshots_free(struct nm_snapshots *snapshots);

/* Of a slot that holds so many of its steps, and the default answers that lead up to the next. */
uint64_t nm_snapshot_key(const struct nm_case *test, size_t steps);

/* The slot that holds the most of the case's first steps, or NULL. */
struct nm_snapshot *nm_snapshots_find(struct nm_snapshots *snapshots, const struct nm_case *test,
                                      size_t steps);

/* Empties and gives the slot that was used longest ago. NULL when `keep` needs them all. */
struct nm_snapshot *nm_snapshots_vacate(struct nm_snapshots *snapshots,
                                        const struct nm_snapshot *keep);

/* Empties the slot and all that branched from it. */
void nm_snapshots_forget(struct nm_snapshots *snapshots, const struct nm_snapshot *slot);

void nm_play_state_init(struct nm_play_state *progress, const struct nm_protocol *protocol);
void nm_play_state_branch(struct nm_play_state *progress, const struct nm_play_state *from);
void nm_play_state_free(struct nm_play_state *progress);

#endif
