/* A record of each block, kept apart from the heap, where no overflow reaches it. */
#ifndef NM_SHIM_HEAP_BLOCKS_H
#define NM_SHIM_HEAP_BLOCKS_H

#include "shim.h"

enum nm_block_state { NM_BLOCK_UNUSED, NM_BLOCK_LIVE, NM_BLOCK_FREED };

struct nm_block {
    uintptr_t inverted_start; /* so that the search for leaks does not take it for a pointer */
    size_t size;
    uintptr_t allocator, freer;    /* the innermost places of its stacks */
    uint32_t index, older, newer;  /* among the live; 0 for none */
    uint8_t state, fence, filling; /* an nm_block_state, an nm_fence, a byte */
    uint8_t alignment_shift : 6;
    bool has_stacks : 1, is_reported : 1;
};

struct nm_block_stacks {
    struct nm_heap_stack allocated, freed;
};

static inline uint8_t *nm_block_start(const struct nm_block *block)
{
    return (uint8_t *)~block->inverted_start;
}

/* Every other function here needs this lock. */
void nm_blocks_lock(void);
/* For a caller that may have interrupted the holder, as a signal's handler does. */
bool nm_blocks_try_lock(void);
void nm_blocks_unlock(void);

/* Gives the record a place, as the newest of the live. NULL when there is no memory. */
struct nm_block *nm_block_add(const struct nm_block *block);
/* Takes it from among the live. */
void nm_block_retire(struct nm_block *block);
/* Lets another block have a retired one's record. */
void nm_block_discard(struct nm_block *block);

/* NULL for an index that no record has. */
struct nm_block *nm_block_at(uint32_t index);
struct nm_block *nm_block_newest(void);
/* Looks through every record for a block that holds the address. */
struct nm_block *nm_block_around(uintptr_t address);

/* NULL when there is no memory. */
struct nm_block_stacks *nm_block_stacks(const struct nm_block *block);

#endif
