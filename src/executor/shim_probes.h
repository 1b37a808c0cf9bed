/* Plants probes in the code that the server's processes share, and reads their log. */
#ifndef NM_EXECUTOR_SHIM_PROBES_H
#define NM_EXECUTOR_SHIM_PROBES_H

#include "executor/probing.h"
#include "executor/shim_breakpoints.h"

struct nm_planted_probe {
    struct nm_comparer *comparer;
    uint8_t *byte;
    uint8_t original;
    uint32_t table_place;
};

/* All zeroes, but for the first member, is a set with none planted. */
struct nm_probe_set {
    struct nm_breakpoints *breakpoints;
    bool is_armed;
    NM_ARRAY(struct nm_planted_probe) planted;
    NM_ARRAY(struct nm_comparison) strings;
    NM_ARRAY(struct nm_operands) operands;
};

void nm_probe_set_free(struct nm_probe_set *set);

/* Before each step, while the server waits. The first call of a session plants the probes. */
void nm_probe_set_arm(struct nm_probe_set *set, const struct nm_probing *probing, size_t step);

/* Lifts them. What it gives lasts until they are next armed. */
struct nm_compared nm_probe_set_collect(struct nm_probe_set *set);

#endif
