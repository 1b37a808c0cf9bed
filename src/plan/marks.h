/* Which steps of the test sequences are fuzzed. The others are only sent, to reach the next. */
#ifndef NM_PLAN_MARKS_H
#define NM_PLAN_MARKS_H

#include "plan/paths.h"

/* For an option's value, in the order of the enum. */
#define NM_MARKING_NAMES "paper|pair|none"

enum nm_marking {
    /* SFSNP's Algorithm 1: a transition once, and again whenever several transitions of these
     * paths enter the state that it leaves. */
    NM_MARKING_PAPER,
    NM_MARKING_PAIR, /* a transition once after each transition that comes just before it */
    NM_MARKING_NONE, /* every step */
};

struct nm_mark_counts {
    size_t steps, fuzzed;
};

/* Sets each step's `fuzz`. */
struct nm_mark_counts nm_paths_mark(struct nm_paths *paths, enum nm_marking marking);

#endif
