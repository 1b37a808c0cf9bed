#include "filter/paper/mask.h"

#include "base/error.h"

static uint8_t padded_byte(struct nm_span span, size_t at)
{
    return at < span.size ? span.bytes[at] : 0;
}

/* The first byte of the stretch that a position stands for. */
static size_t stretch_start(size_t position, size_t size)
{
    const size_t exact = NM_MASK_HEAD + NM_MASK_TAIL;
    if (size <= NM_MASK_LIMIT || position <= NM_MASK_HEAD)
        return position;
    if (position >= NM_MASK_LIMIT - NM_MASK_TAIL)
        return size - (NM_MASK_LIMIT - position);
    return NM_MASK_HEAD + (position - NM_MASK_HEAD) * (size - exact) / (NM_MASK_LIMIT - exact);
}

struct nm_mask nm_mask_of(struct nm_span original, struct nm_span mutated)
{
    size_t size = NM_MAX(original.size, mutated.size);
    struct nm_mask mask = { .length = size == 0 ? 1 : (uint32_t)NM_MIN(size, NM_MASK_LIMIT) };
    size_t at = 0;
    for (size_t position = 0; position < mask.length; position++) {
        size_t end = stretch_start(position + 1, size);
        while (at < end && padded_byte(original, at) == padded_byte(mutated, at))
            at++;
        if (at < end)
            nm_mask_set(&mask, position);
        at = end;
    }
    return mask;
}

bool nm_mask_equal(const struct nm_mask *a, const struct nm_mask *b)
{
    return a->length == b->length && memcmp(a->bits, b->bits, sizeof a->bits) == 0;
}
