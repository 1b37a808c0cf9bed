/* Finds which of some heap blocks nothing points to, by reading a process that stands still.
 *
 * It errs towards "not lost". All other memory counts as in use, and any six bytes as a pointer,
 * aligned or not, if they give an address in a block or just past it. */
#ifndef NM_FAULT_LOST_BLOCKS_H
#define NM_FAULT_LOST_BLOCKS_H

#include "base/error.h"
#include "base/span.h"

#include <sys/types.h>

struct nm_searched_block {
    uint64_t address, size;
    size_t tag; /* the caller's own */
    /* The result. A block that only lost ones point to counts in their bytes, and is not lost. */
    bool is_lost;
    uint64_t lost_bytes;
};

/* Sorts the blocks. False when the memory cannot all be read, and nothing is then known. */
NM_MUST_USE bool nm_find_lost_blocks(pid_t pid, struct nm_searched_block *blocks, size_t count);

#endif
