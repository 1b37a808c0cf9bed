/* Tells whether replies hold bytes that the server never set: those follow what the heap guard
 * fills blocks with, and are the same whenever that is. */
#ifndef NM_TRIAGE_FILLINGS_H
#define NM_TRIAGE_FILLINGS_H

#include "play/player.h"

/* The replies of several runs of one case. All zeroes is an empty one. */
struct nm_filled_runs {
    NM_ARRAY(struct nm_filled_run) runs;
    struct nm_arena arena;
};

struct nm_filled_place {
    size_t reply, offset;             /* of the first such byte */
    size_t count;                     /* of them, in that reply */
    uint8_t usual;                    /* that byte, under the usual filling */
    const struct nm_message *message; /* that the reply answers; NULL for a greeting */
};

/* Whether a row's run of this number has the other filling. Neither a counter nor a toggle in the
 * server follows this order. */
bool nm_has_other_filling(size_t run);

void nm_filled_runs_add(struct nm_filled_runs *all, const struct nm_run *run);
void nm_filled_runs_clear(struct nm_filled_runs *all);
void nm_filled_runs_free(struct nm_filled_runs *all);

/* False when no byte is one thing under each filling, and differs between them. */
bool nm_filled_runs_differ(const struct nm_filled_runs *all, struct nm_filled_place *out);

/* Whether the run has something other than the usual byte there. */
bool nm_filled_place_moved(const struct nm_filled_place *place, const struct nm_run *run);

/* A quick sign in a single run: a reply that holds the usual filling as it is. NULL for none. */
const struct nm_event *nm_reply_with_filling(const struct nm_run *run);

/* Adds the fault to the run, in the arena. `block` has the frames of its allocation, if known. */
void nm_add_filling_fault(struct nm_run *run, const struct nm_filled_place *place,
                          struct nm_fault block, struct nm_arena *arena);

#endif
