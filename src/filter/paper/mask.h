/* The network's input (SATFuzz, Algorithm 1): for each position, whether the mutation changed it.
 * The shorter message is padded with zero bytes. */
#ifndef NM_FILTER_PAPER_MASK_H
#define NM_FILTER_PAPER_MASK_H

#include "base/span.h"

/* A longer message keeps its head and tail exactly. Its middle is folded into the positions
 * between, each of which says whether anything in its stretch changed. */
enum { NM_MASK_LIMIT = 128, NM_MASK_HEAD = 64, NM_MASK_TAIL = 16 };

struct nm_mask {
    uint64_t bits[NM_MASK_LIMIT / 64];
    uint32_t length; /* 1 to NM_MASK_LIMIT */
};

struct nm_mask nm_mask_of(struct nm_span original, struct nm_span mutated);
bool nm_mask_equal(const struct nm_mask *a, const struct nm_mask *b);

static inline bool nm_mask_changed(const struct nm_mask *mask, size_t position)
{
    return mask->bits[position / 64] >> position % 64 & 1;
}

static inline void nm_mask_set(struct nm_mask *mask, size_t position)
{
    mask->bits[position / 64] |= (uint64_t)1 << position % 64;
}

#endif
