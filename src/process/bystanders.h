/* The connections of a test other than the one in use. That one's wire is the caller's, so a test
 * with one connection pays nothing for these. All zeroes is ready, with connection 0 in use. */
#ifndef NM_PROCESS_BYSTANDERS_H
#define NM_PROCESS_BYSTANDERS_H

#include "base/act.h"
#include "process/wire.h"

struct nm_bystanders {
    struct nm_wire wires[NM_MAX_CONNECTIONS]; /* that of the one in use means nothing */
    unsigned in_use;
    unsigned count; /* the test has turned to none from here on; 0 if it has never turned */
    bool has_wires;
};

/* Puts `wire` aside, and fills it with that connection's, which is closed until it is connected. */
void nm_bystanders_turn_to(struct nm_bystanders *bystanders, struct nm_wire *wire,
                           unsigned connection);

/* Closes them all, and turns to connection 0. */
void nm_bystanders_dismiss(struct nm_bystanders *bystanders, struct nm_wire *wire);

/* After they were dismissed. */
void nm_bystanders_free(struct nm_bystanders *bystanders);

/* As nm_wire_pump. */
bool nm_bystanders_pump(struct nm_bystanders *bystanders);

/* Is there one that we have not closed? */
bool nm_bystanders_any(const struct nm_bystanders *bystanders);

/* Of the bytes that they have received, and that nobody has taken. */
size_t nm_bystanders_received(const struct nm_bystanders *bystanders);

/* What came for one of them since it was put aside, or last asked. */
void nm_bystanders_take(struct nm_bystanders *bystanders, unsigned connection,
                        struct nm_answer *answer);

#endif
