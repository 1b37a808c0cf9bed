/* A counter or a state variable moves with the order and number of messages, and opens no code on
 * the way. So the cases that move one are kept here, as footholds from which to go on. */
#ifndef NM_ENGINE_COMPARE_ASCENT_H
#define NM_ENGINE_COMPARE_ASCENT_H

#include "engine/compare/prober.h"

enum { NM_LONGEST_UNIT = 3 };

/* Adds messages to a case whose last one, the observer, reaches the comparer. */
struct nm_climb_move {
    struct nm_step unit[NM_LONGEST_UNIT];
    size_t length, times;
    bool before_observer; /* else after it, with another observer to follow */
    size_t varied;        /* not 0: each copy of the unit differs in its so-manieth value */
    bool guesses;         /* the unit's message needs what the server compares it with */
};

struct nm_foothold {
    struct nm_case test;
    uint64_t distance;
    struct nm_climb_move move; /* that led here; its length is 0 for none */
    bool has_repeated_move, is_explored;
};

/* The way towards one comparer. */
struct nm_ascent {
    struct nm_comparer *comparer;
    NM_ARRAY(struct nm_foothold) footholds;
    uint64_t closest;
    struct nm_map values; /* its operands have had these */
    uint64_t spent;
    unsigned gains;
};

void nm_ascent_free(struct nm_ascent *ascent);

/* The index of the first message that the move adds. */
size_t nm_climb_place(const struct nm_climb_move *move, const struct nm_case *from);

/* False when the case would grow too long. `serial` counts the copies that were ever varied. */
NM_MUST_USE bool nm_climb_case(const struct nm_climb_move *move, const struct nm_case *from,
                               uint32_t *serial, struct nm_arena *arena, struct nm_case *out);

/* Reads the prober's log of a case that the move made, and keeps a foothold where the comparer came
 * closer or had a new value. With no move it only takes note. True when it came closer. */
bool nm_ascent_weigh(struct nm_ascent *ascent, const struct nm_prober *prober,
                     const struct nm_case *test, const struct nm_climb_move *move);

/* The closest foothold that has yet to be explored, or NM_NOT_FOUND. */
size_t nm_ascent_next(const struct nm_ascent *ascent);

#endif
