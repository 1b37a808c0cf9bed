/* The state machine that a campaign learns from the server: a state is a class of reply, and a
 * transition is a class, a type of message and the next class. All zeroes is an empty one. */
#ifndef NM_PLAN_MACHINE_H
#define NM_PLAN_MACHINE_H

#include "base/arena.h"
#include "base/map.h"

/* A server whose replies all differ must not fill memory. Later classes share the last state, and
 * a later transition is listed only if it is the first to its class. */
enum { NM_MAX_REPLY_STATES = 512, NM_MAX_REPLY_TRANSITIONS = 16384 };

struct nm_reply_state {
    const char *name;
    struct nm_span example;
    uint64_t hits;
    uint64_t followed, left; /* messages sent in this state; those that led to another, live one */
    bool in_valid_session;
    bool accepts;         /* the description says so of some reply of this class */
    bool stands_for_many; /* echoes, or the classes past the limit */
};

struct nm_reply_transition {
    uint32_t from, message, to;
    uint64_t hits;
};

struct nm_machine {
    NM_ARRAY(struct nm_reply_state) states;
    NM_ARRAY(struct nm_reply_transition) transitions;
    struct nm_map state_places, transition_places; /* each value is an index plus 1 */
    struct nm_arena arena;
};

void nm_machine_free(struct nm_machine *machine);

/* The index of the state with this name, or NM_NOT_FOUND. */
size_t nm_machine_find(const struct nm_machine *machine, const char *name);

/* The index of the state with this name, which is added if it is new. */
uint32_t nm_machine_state(struct nm_machine *machine, const char *name, struct nm_span example);

/* Counts one step. True when the transition is newly listed. */
bool nm_machine_step(struct nm_machine *machine, uint32_t from, uint32_t message, uint32_t to,
                     bool ended);

/* SATFuzz's low priority: the server is likely to stay where it is. A status code says so by its
 * first two digits; for any other class it is learned from what followed. */
bool nm_machine_is_low_priority(const struct nm_machine *machine, uint32_t state);

#endif
