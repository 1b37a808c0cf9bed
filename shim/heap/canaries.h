/* The bytes that the guard writes in and around a block, and what a change to them means. */
#ifndef NM_SHIM_HEAP_CANARIES_H
#define NM_SHIM_HEAP_CANARIES_H

#include "heap/blocks.h"

/* On each side of a block. The one before it starts with the index of its record. */
enum { NM_MARGIN = 16 };

void nm_canaries_write(const struct nm_block *block);
/* From that offset on. */
void nm_block_fill(const struct nm_block *block, size_t from);
void nm_block_poison(const struct nm_block *block);

/* With no stack of where it was noticed. */
void nm_block_describe(const struct nm_block *block, struct nm_heap_incident *out);

/* These need the lock. Each is true once for a damaged block, and then describes the damage. */
bool nm_canaries_are_damaged(struct nm_block *block, struct nm_heap_incident *out);
bool nm_poison_is_damaged(struct nm_block *block, struct nm_heap_incident *out);

#endif
