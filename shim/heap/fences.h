/* Where fenced blocks lie: each on pages of its own, between pages that fault. No page is used a
 * second time. These functions need the lock of blocks.h. */
#ifndef NM_SHIM_HEAP_FENCES_H
#define NM_SHIM_HEAP_FENCES_H

#include "heap/blocks.h"

/* For a process that is rewound: the area is set aside now, and freed pages stay in memory. */
void nm_fences_prepare_to_rewind(void);
/* Closes every page, as they were at the start. */
void nm_fences_close_all(void);
bool nm_fences_are_in_use(void);

/* Opens pages for a block of that size, with at least `margin` bytes on its unfenced side. NULL
 * when it must go without a fence. */
uint8_t *nm_fence_open(enum nm_fence fence, size_t size, size_t alignment, size_t margin);
/* Then, once the block has a record. */
void nm_fence_assign(const struct nm_block *block, size_t margin);
void nm_fence_close(const struct nm_block *block, size_t margin);

/* This one needs no lock. */
bool nm_fences_hold(uintptr_t address);
/* The block that is nearest to an address that they hold. */
struct nm_block *nm_fenced_block_near(uintptr_t address);

#endif
