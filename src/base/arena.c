#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

enum { FIRST_BLOCK = 1024, LARGEST_STEP = 1 << 20 };

struct nm_arena_block {
    struct nm_arena_block *next;
    size_t size;
    alignas(max_align_t) uint8_t bytes[];
};

void nm_arena_reset(struct nm_arena *arena)
{
    arena->current = arena->first;
    arena->used = 0;
}

void nm_arena_free(struct nm_arena *arena)
{
    for (struct nm_arena_block *block = arena->first, *next; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct nm_arena){ 0 };
}

/* A spare block that is too small is replaced, not passed over, or resets would pile them up. */
static void advance(struct nm_arena *arena, size_t needed)
{
    struct nm_arena_block **link = arena->current ? &arena->current->next : &arena->first;
    struct nm_arena_block *spare = *link;
    if (spare == NULL || spare->size < needed) {
        size_t step = arena->current ? NM_MIN(arena->current->size * 2, LARGEST_STEP) : FIRST_BLOCK;
        size_t size = NM_MAX(needed, step);
        *link = nm_resize(NULL, 1, sizeof **link + size);
        (*link)->next = spare ? spare->next : NULL;
        (*link)->size = size;
        free(spare);
    }
    arena->current = *link;
    arena->used = 0;
}

static uint8_t *take(struct nm_arena *arena, size_t size)
{
    /* No allocation of half the address space succeeds, and nothing below can wrap. */
    size = (NM_MIN(size, SIZE_MAX / 2) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (arena->current == NULL || size > arena->current->size - arena->used)
        advance(arena, size);
    arena->used += size;
    return arena->current->bytes + arena->used - size;
}

void *nm_arena_alloc(struct nm_arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX / 2;
    return memset(take(arena, total), 0, total);
}

struct nm_span nm_arena_copy(struct nm_arena *arena, struct nm_span span)
{
    uint8_t *copy = take(arena, span.size + 1);
    if (span.size > 0)
        memcpy(copy, span.bytes, span.size);
    copy[span.size] = 0;
    return nm_span_of(copy, span.size);
}

const char *nm_arena_text(struct nm_arena *arena, struct nm_span span)
{
    return (const char *)nm_arena_copy(arena, span).bytes;
}

const char *nm_arena_format(struct nm_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t room = (size_t)NM_MAX(size, 0) + 1;
    char *text = nm_arena_alloc(arena, room, 1);
    va_start(args, format);
    vsnprintf(text, room, format, args);
    va_end(args);
    return text;
}

void *nm_arena_grow(struct nm_arena *arena, void *items, size_t count, size_t *capacity,
                    size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = NM_MAX(count * 2, 4);
    void *larger = nm_arena_alloc(arena, *capacity, size);
    return count == 0 ? larger : memcpy(larger, items, count * size);
}
