/* A binary that is covered by breakpoints, and what has been reached in it. */
#ifndef NM_COVER_MAP_MODULE_H
#define NM_COVER_MAP_MODULE_H

#include "cover/detour/x86_detours.h"

/* A loop that has turned 4 times for one message has reached the first class, and each of the
 * others takes twice as many. Finer classes would fill the corpus with cases that differ in length
 * alone.
 */
enum { NM_LEAST_TURNS = 4, NM_TURN_CLASSES = 6 };

/* Its features are, from first_feature on: the graph's blocks, the detours' traps, and the classes
 * of each of their counters. */
struct nm_module {
    const struct nm_binary *binary;
    struct nm_graph graph;
    uint32_t first_feature, feature_count;
    struct nm_detours detours;          /* all zeroes where only blocks are wanted */
    uint32_t first_trap, first_class;   /* less first_feature */
    NM_ARRAY(struct nm_move) stretches; /* the moves of copied instructions, by origin */
    uint32_t *edge_proofs;              /* for each edge */
    uint8_t *reached;                   /* a bit for each feature */
    size_t covered;                     /* blocks */
};

/* `kinds` holds NM_WISH_TRAP and NM_WISH_COUNT where those are wanted. The graph must outlive it.
 */
NM_MUST_USE enum nm_status nm_module_new(const struct nm_binary *binary,
                                         const struct nm_graph *graph, unsigned kinds,
                                         struct nm_module **out, struct nm_error *err);
void nm_module_free(struct nm_module *module);

/* By a feature's number less first_feature, such as a block's index. */
static inline bool nm_module_has(const struct nm_module *module, size_t index)
{
    return module->reached[index / 8] >> index % 8 & 1;
}

/* An edge is known to be taken by its trap, or by the blocks where those tell. */
bool nm_module_knows_edge(const struct nm_module *module, size_t edge);

/* The same, but an edge that cannot be watched counts as taken once both its ends are reached. */
bool nm_module_has_edge(const struct nm_module *module, size_t edge);

/* Where in the detours' area the instruction at the address runs, or NM_NOT_FOUND. */
size_t nm_module_moved_to(const struct nm_module *module, uint64_t address);

#endif
