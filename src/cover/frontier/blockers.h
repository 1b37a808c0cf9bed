/* A blocker is a branch of the frontier, with the code that it shuts off. */
#ifndef NM_COVER_FRONTIER_BLOCKERS_H
#define NM_COVER_FRONTIER_BLOCKERS_H

#include "cover/frontier/frontier.h"
#include "cover/frontier/x86_clues.h"

enum { NM_MOST_MENTIONS = 3 };

struct nm_blocker {
    const struct nm_module *module;
    uint32_t block;
    uint32_t behind; /* unreached blocks, calls included, that no earlier blocker has counted */
    const struct nm_comparer *comparer; /* or NULL */
    struct nm_clues clues;
    struct nm_span mentions[NM_MOST_MENTIONS]; /* the first strings in the code behind it */
};

/* All zeroes, but for the first member, is a search that has yet to run. */
struct nm_blockers {
    const struct nm_frontier *frontier;
    NM_ARRAY(struct nm_blocker) found; /* the largest first */
    uint64_t steps;                    /* that the last search took, each a visit to a block */
    NM_ARRAY(struct nm_reach *) reaches;
};

void nm_blockers_free(struct nm_blockers *blockers);

/* Finds the largest, at most so many. The frontier must be up to date. Checks that a compiler
 * added, and those for a failed allocation or system call, are left out. */
void nm_blockers_find(struct nm_blockers *blockers, size_t most);

#endif
