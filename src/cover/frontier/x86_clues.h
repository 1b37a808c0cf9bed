/* What the instructions before a branch tell of the value that it goes by. They are read in a
 * straight line, so a clue is likely and not certain. Texts last as long as the binary. */
#ifndef NM_COVER_FRONTIER_X86_CLUES_H
#define NM_COVER_FRONTIER_X86_CLUES_H

#include "cover/binary/x86_decode.h"
#include "cover/map/modules.h"

/* How the left operand must stand to the right one. Each is followed by its opposite. */
enum nm_relation {
    NM_RELATION_UNKNOWN,
    NM_RELATION_OTHER_CASE, /* of a switch */
    NM_RELATION_EQUAL,
    NM_RELATION_UNEQUAL,
    NM_RELATION_BELOW,
    NM_RELATION_AT_LEAST,
    NM_RELATION_ABOVE,
    NM_RELATION_AT_MOST,
};

struct nm_clues {
    bool is_result;         /* the value comes from a call */
    const char *callee;     /* its name, or NULL */
    struct nm_span literal; /* a string that the call was given */
    uint64_t global;        /* or it was read from this address; 0 otherwise */
    enum nm_relation relation;
};

/* The names of what a module calls. */
struct nm_callees {
    const struct nm_module *module;
    struct nm_map imports; /* by a slot's address: a pointer to the name */
};

struct nm_callees nm_callees_of(const struct nm_module *module);
void nm_callees_free(struct nm_callees *callees);

/* For the branch that ends `block`, on its way to the block `shut`. */
struct nm_clues nm_clues_read(struct nm_decoder *decoder, const struct nm_callees *callees,
                              uint32_t block, uint32_t shut);

/* The first function that the block calls, and the first string that it gives to any. */
struct nm_clues nm_first_call(struct nm_decoder *decoder, const struct nm_callees *callees,
                              uint32_t block);

#endif
