/* The comparisons in the code that has been reached, and what has been seen at each. The frontier
 * is those of them that feed a branch of which only one side has been taken. */
#ifndef NM_COVER_FRONTIER_FRONTIER_H
#define NM_COVER_FRONTIER_FRONTIER_H

#include "base/map.h"
#include "cover/frontier/operands.h"
#include "cover/map/modules.h"
#include "plan/corpus.h"
#include "shim/probes.h"

/* One instruction that compares. It lasts as long as the frontier. */
struct nm_comparer {
    const struct nm_module *module;
    uint32_t address, block;
    uint32_t index; /* among all comparers */
    struct nm_comparing_instruction instruction;
    bool is_last;      /* in its block, so the branch goes by it */
    bool for_equality; /* the branch asks only whether the two are equal */
    bool tests_result; /* it compares what a call gave with a constant */

    /* What probes have shown. */
    bool is_open; /* it is on the frontier, as of the last nm_frontier_update */
    bool was_hit;
    bool has_moved;        /* its operands were not always the same */
    bool by_bytes;         /* they follow the bytes of a message */
    uint64_t left, right;  /* the operands that came closest */
    struct nm_place place; /* a message of a kept case that reaches it, once has_place */
    uint64_t place_distance;
    bool has_place, place_is_small;
    uint32_t most_hits;   /* in one message */
    uint32_t attempts;    /* to solve for it */
    uint32_t barren_logs; /* in a row, in which it suggested nothing new */
};

struct nm_comparers {
    struct nm_comparer **items;
    size_t count, capacity;
};

/* All zeroes, but for the first member, is an empty one. */
struct nm_frontier {
    const struct nm_coverage *coverage;
    struct nm_comparers comparers; /* those of one block stand together */
    struct nm_map blocks_read;     /* by feature: the index of its first comparer plus 1, or 0 */
    size_t covered;                /* as of the last update */
    struct nm_arena arena;
};

void nm_frontier_free(struct nm_frontier *frontier);

/* Takes in the blocks that have been reached since the last call. */
void nm_frontier_update(struct nm_frontier *frontier);

/* Asks the coverage itself, so it needs no update. */
bool nm_comparer_is_open(const struct nm_comparer *comparer);

/* The comparer that a block's branch goes by, or NULL. */
struct nm_comparer *nm_frontier_comparer_of(const struct nm_frontier *frontier,
                                            const struct nm_module *module, uint32_t block);

/* Learns from one execution. */
void nm_comparer_note(const struct nm_operands *operands);

bool nm_comparer_masks(const struct nm_comparer *comparer);

/* How far apart the operands are: by value, or for a mask in bits. */
uint64_t nm_operands_distance(const struct nm_operands *operands);

enum { NM_MAX_WANTS = 64 };

/* The values that `have` could take to send the branch another way, given the other operand. */
size_t nm_comparer_wants(const struct nm_comparer *comparer, uint64_t have, uint64_t other,
                         uint64_t wants[NM_MAX_WANTS]);

#endif
