/* Memory that is released all at once. All zeroes is an empty arena. A reset keeps the blocks, so
 * a loop that resets its arena stops allocating once it has met its largest job. */
#ifndef NM_BASE_ARENA_H
#define NM_BASE_ARENA_H

#include "base/memory.h"
#include "base/span.h"

struct nm_arena {
    struct nm_arena_block *first, *current;
    size_t used; /* of the current block */
};

void nm_arena_reset(struct nm_arena *arena);
void nm_arena_free(struct nm_arena *arena);

/* Zeroed, and aligned for any type. */
NM_NEVER_NULL void *nm_arena_alloc(struct nm_arena *arena, size_t count, size_t size);
#define NM_NEW(arena, type, count) ((type *)nm_arena_alloc((arena), (count), sizeof(type)))

/* Each copy has a zero byte after its end. */
struct nm_span nm_arena_copy(struct nm_arena *arena, struct nm_span span);
NM_NEVER_NULL const char *nm_arena_text(struct nm_arena *arena, struct nm_span span);
NM_NEVER_NULL const char *nm_arena_format(struct nm_arena *arena, const char *format, ...)
    NM_PRINTF(2, 3);

/* NM_PUSH for an NM_ARRAY that lives in the arena. */
#define NM_ARENA_PUSH(arena, array, ...)                                                           \
    ((array).items = nm_arena_grow((arena), (array).items, (array).count, &(array).capacity,       \
                                   sizeof(__typeof__(*(array).items))),                            \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)

NM_NEVER_NULL void *nm_arena_grow(struct nm_arena *arena, void *items, size_t count,
                                  size_t *capacity, size_t size);

#endif
