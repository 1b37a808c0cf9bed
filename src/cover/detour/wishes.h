/* Chooses the edges that are worth a detour while fuzzing: those that the blocks do not tell. */
#ifndef NM_COVER_DETOUR_WISHES_H
#define NM_COVER_DETOUR_WISHES_H

#include "cover/binary/graph.h"

enum {
    NM_WISH_TRAP = 1,  /* a critical edge: one of several out, and one of several in */
    NM_WISH_COUNT = 2, /* a loop's back edge */
};

struct nm_wishes {
    uint8_t *edges;   /* for each, the bits above */
    bool *critical;   /* for each edge, whether or not a trap is wished for */
    bool *left_alone; /* for each function: it is a sanitizer's */
};

/* `kinds` holds the bits that are wanted at all. */
NM_MUST_USE enum nm_status nm_wishes_make(const struct nm_binary *binary,
                                          const struct nm_graph *graph, unsigned kinds,
                                          struct nm_wishes *out, struct nm_error *err);
void nm_wishes_free(struct nm_wishes *wishes);

#endif
