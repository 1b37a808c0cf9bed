#include "heap/canaries.h"

#include <string.h>

/* A page that is filled must be put back after each test, even if the server never uses it. What
 * goes unset, or is used after a free, is mostly a struct or the start of a buffer. */
enum { QUICK_FILL = 1024, QUICK_POISON = 256, THOROUGH_FILL = 4 << 20 };

enum { FRONT_CANARY = NM_MARGIN - sizeof(uint32_t) };

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

static uint64_t word_of(uint8_t byte)
{
    return byte * UINT64_C(0x0101010101010101);
}

/* The library's memset is slow to start. */
static void fill(uint8_t *bytes, size_t size, uint8_t byte)
{
    enum { SHORT = 64 };
    if (size < sizeof(uint64_t) || size > SHORT) {
        memset(bytes, byte, size);
        return;
    }
    for (size_t at = 0; at + sizeof(uint64_t) < size; at += sizeof(uint64_t))
        *(unaligned_word *)(bytes + at) = word_of(byte);
    *(unaligned_word *)(bytes + size - sizeof(uint64_t)) = word_of(byte);
}

/* `size` when they are all that byte. */
static size_t first_other(const uint8_t *bytes, size_t size, uint8_t byte)
{
    size_t at = 0;
    while (at + sizeof(uint64_t) <= size && *(const unaligned_word *)(bytes + at) == word_of(byte))
        at += sizeof(uint64_t);
    while (at < size && bytes[at] == byte)
        at++;
    return at;
}

static size_t front_size(const struct nm_block *block)
{
    return block->fence == NM_FENCE_AT_START ? 0 : FRONT_CANARY;
}

static size_t tail_size(const struct nm_block *block)
{
    uintptr_t end = (uintptr_t)nm_block_start(block) + block->size;
    return block->fence == NM_FENCE_AT_END ? nm_page_up(end) - end : NM_MARGIN;
}

static size_t poison_size(const struct nm_block *block)
{
    return NM_MIN(block->size, block->has_stacks ? THOROUGH_FILL : QUICK_POISON);
}

void nm_canaries_write(const struct nm_block *block)
{
    uint8_t *start = nm_block_start(block);
    fill(start - front_size(block), front_size(block), block->filling);
    fill(start + block->size, tail_size(block), block->filling);
}

void nm_block_fill(const struct nm_block *block, size_t from)
{
    size_t most = nm_shared->heap.watch.is_thorough ? THOROUGH_FILL : QUICK_FILL;
    if (from < block->size)
        fill(nm_block_start(block) + from, NM_MIN(block->size - from, most), block->filling);
}

void nm_block_poison(const struct nm_block *block)
{
    fill(nm_block_start(block), poison_size(block), block->filling);
}

void nm_block_describe(const struct nm_block *block, struct nm_heap_incident *out)
{
    *out = (struct nm_heap_incident){ .size = block->size,
                                      .allocated = { 1, { block->allocator } },
                                      .freed = { 1, { block->freer } } };
    if (block->has_stacks) {
        out->allocated = nm_block_stacks(block)->allocated;
        out->freed = nm_block_stacks(block)->freed;
    }
    if (block->state == NM_BLOCK_LIVE)
        out->freed.count = 0;
}

static bool note_damage(struct nm_block *block, enum nm_heap_cause cause, int64_t offset,
                        bool is_contained, struct nm_heap_incident *out)
{
    if (block->is_reported)
        return false;
    block->is_reported = true;
    nm_block_describe(block, out);
    out->cause = cause;
    out->access = NM_HEAP_EARLIER_WRITE;
    out->offset = offset;
    out->is_contained = is_contained;
    return true;
}

bool nm_canaries_are_damaged(struct nm_block *block, struct nm_heap_incident *out)
{
    const uint8_t *start = nm_block_start(block), *tail = start + block->size;
    size_t size = tail_size(block), at = first_other(tail, size, block->filling);
    if (at < size)
        return note_damage(block, NM_HEAP_OVERFLOW, (int64_t)(block->size + at),
                           block->fence == NM_FENCE_AT_END || tail[size - 1] == block->filling,
                           out);
    size = front_size(block);
    at = first_other(start - size, size, block->filling);
    return at < size &&
           note_damage(block, NM_HEAP_UNDERFLOW, (int64_t)at - (int64_t)size, at > 0, out);
}

bool nm_poison_is_damaged(struct nm_block *block, struct nm_heap_incident *out)
{
    size_t at = first_other(nm_block_start(block), poison_size(block), block->filling);
    return at < poison_size(block) &&
           note_damage(block, NM_HEAP_USE_AFTER_FREE, (int64_t)at, false, out);
}
