/* The sessions that a user gives a campaign to start from. */
#ifndef NM_INPUTS_SEEDS_H
#define NM_INPUTS_SEEDS_H

#include "message/case.h"

struct nm_inputs;

struct nm_seed {
    const char *name;
    struct nm_case test;
};

/* As a case file, which takes a tenth of the memory of its trees. */
struct nm_spare_seed {
    const char *name;
    struct nm_span text;
};

/* A campaign opens with the items. The spares would hold that up, so they take turns with tests. */
struct nm_seeds {
    struct nm_seed *items;
    size_t count, capacity;
    NM_ARRAY(struct nm_spare_seed) spares;
};

/* Appends each input as a case in inputs->arena. One that cannot be used is named in a warning. */
NM_MUST_USE enum nm_status nm_seeds_read(const struct nm_inputs *inputs, struct nm_seeds *out,
                                         struct nm_error *err);

#endif
