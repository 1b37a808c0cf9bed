/* Seeing what a server compares. */
#ifndef NM_EXECUTOR_PROBING_H
#define NM_EXECUTOR_PROBING_H

#include "base/memory.h"
#include "base/span.h"
#include "cover/frontier/operands.h"

struct nm_armed {
    struct nm_comparer *comparer;
    uint32_t most_hits; /* each costs a trap */
};

/* What to log in one session. */
struct nm_probing {
    size_t from_step;
    bool strings; /* those that libc is asked to compare */
    NM_ARRAY(struct nm_armed) armed;
};

/* Two strings that differ. */
struct nm_comparison {
    struct nm_span left, right;
};

/* What was logged, in order. Nothing is, without the shim. */
struct nm_compared {
    const struct nm_comparison *strings;
    size_t string_count;
    const struct nm_operands *operands;
    size_t operand_count;
};

#endif
