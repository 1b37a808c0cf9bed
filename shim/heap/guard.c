#include "heap/guard.h"

#include "heap/accesses.h"
#include "heap/canaries.h"
#include "heap/fences.h"
#include "heap/heap.h"
#include "heap/reports.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>

enum {
    /* What is held back is not used again, so each test dirties that much more. A stale pointer is
     * mostly used within a message or two; fences catch the rest. */
    HELD_BLOCKS = 64,
    HELD_BYTES = 32 << 10,
    HELD_BYTES_IF_THOROUGH = 4 << 20,
    /* The newest live blocks. The first costs about a microsecond. */
    CHECKED_BLOCKS = 128,
    CHECKED_BLOCKS_IF_THOROUGH = 8192,
    STACKS_AT_START = 20000, /* some tenths of a second */
    /* From here on a block grows in place, or growth by small steps would take quadratic time. */
    LARGE_BLOCK = 64 << 10,
};

#define WATCH (&nm_shared->heap.watch)

static struct {
    bool is_guarding, is_in_session;
    size_t stacks_at_start;
    size_t oldest_held, held_count, held_bytes;
    uint32_t held[HELD_BLOCKS];
} guard;

void nm_guard_start(void)
{
    guard.is_guarding = true;
    pthread_atfork(nm_blocks_lock, nm_blocks_unlock, nm_blocks_unlock);
}

static void report_from(struct nm_heap_incident *incident, void *caller)
{
    if (nm_shared->heap.misuse.state != NM_REPORT_EMPTY)
        return;
    if (caller)
        nm_heap_stack_take(&incident->noticed, (uintptr_t)caller, true);
    nm_heap_report(&nm_shared->heap.misuse, incident);
}

static bool take_stack(struct nm_heap_stack *stack, void *caller)
{
    bool is_whole = WATCH->is_thorough &&
                    (nm_shared->heap.is_serving || guard.stacks_at_start++ < STACKS_AT_START);
    stack->places[0] = 0;
    nm_heap_stack_take(stack, (uintptr_t)caller, is_whole);
    return is_whole;
}

/* Allocating */

static uint8_t choose_filling(const struct nm_heap_stack *stack, size_t size)
{
    struct nm_shared_heap *heap = &nm_shared->heap;
    uint32_t site = heap->watch.other_to ? nm_heap_site_of(stack) : 0;
    if (site == 0 || site < heap->watch.other_from || site > heap->watch.other_to)
        return NM_HEAP_FILLING;
    heap->lowest_other = heap->lowest_other ? NM_MIN(heap->lowest_other, site) : site;
    heap->highest_other = NM_MAX(heap->highest_other, site);
    if (heap->other_filling.state == NM_REPORT_EMPTY)
        nm_heap_report(
            &heap->other_filling,
            &(struct nm_heap_incident){ NM_HEAP_OTHER_FILLING, .size = size, .allocated = *stack });
    return NM_OTHER_HEAP_FILLING;
}

/* The margin before the block is as wide as its alignment. */
static uint8_t *take_from_libc(size_t size, size_t alignment, bool is_zeroed)
{
    size_t total = alignment + size + NM_MARGIN;
    uint8_t *base = alignment > NM_LEAST_ALIGNMENT ? NM_NEXT(memalign)(alignment, total)
                    : is_zeroed                    ? NM_NEXT(calloc)(1, total)
                                                   : NM_NEXT(malloc)(total);
    return base ? base + alignment : NULL;
}

static uint8_t *base_of(const struct nm_block *block)
{
    return nm_block_start(block) - ((size_t)1 << block->alignment_shift);
}

static uint8_t *take_fenced(enum nm_fence fence, size_t size, size_t alignment, bool is_zeroed)
{
    nm_blocks_lock();
    uint8_t *start = nm_fence_open(fence, size, alignment, NM_MARGIN);
    nm_blocks_unlock();
    if (start && !guard.is_in_session)
        nm_catch_fence_faults();
    if (start && is_zeroed)
        memset(start, 0, size);
    return start;
}

/* False when there is no memory for a record. The stack is NULL unless it is whole. */
static bool enter(const struct nm_block *block, const struct nm_heap_stack *stack)
{
    nm_canaries_write(block);
    nm_blocks_lock();
    struct nm_block *record = nm_block_add(block);
    struct nm_block_stacks *stacks = record && stack ? nm_block_stacks(record) : NULL;
    if (stacks) {
        stacks->allocated = *stack;
        record->has_stacks = true;
    }
    if (record && block->fence)
        nm_fence_assign(record, NM_MARGIN);
    else if (record)
        *(uint32_t *)(nm_block_start(block) - NM_MARGIN) = record->index;
    nm_blocks_unlock();
    return record != NULL;
}

/* Gives the block at `start` its canaries and its record, and fills it from `kept` on. */
static void *adopt(uint8_t *start, size_t size, size_t kept, size_t alignment, enum nm_fence fence,
                   void *caller)
{
    struct nm_heap_stack stack;
    bool is_whole = take_stack(&stack, caller);
    struct nm_block block = { .inverted_start = ~(uintptr_t)start,
                              .size = size,
                              .allocator = stack.places[0],
                              .state = NM_BLOCK_LIVE,
                              .fence = (uint8_t)fence,
                              .filling = choose_filling(&stack, size),
                              .alignment_shift = (uint8_t)__builtin_ctzl(alignment) };
    nm_block_fill(&block, kept);
    if (!enter(&block, is_whole ? &stack : NULL))
        return NULL;
    if (nm_heap_logs())
        nm_heap_log(NM_EVENT_ALLOCATED, (uintptr_t)start, size, &stack);
    return start;
}

static bool is_impossible(size_t size)
{
    if (size > PTRDIFF_MAX / 2)
        errno = ENOMEM;
    return size > PTRDIFF_MAX / 2;
}

void *nm_guard_allocate(size_t size, size_t alignment, bool is_zeroed, void *caller)
{
    if (is_impossible(size | alignment))
        return NULL;
    enum nm_fence fence = WATCH->fence;
    uint8_t *start = fence ? take_fenced(fence, size, alignment, is_zeroed) : NULL;
    if (!start) {
        fence = NM_NO_FENCE;
        start = take_from_libc(size, alignment, is_zeroed);
    }
    return start ? adopt(start, size, is_zeroed ? size : 0, alignment, fence, caller) : NULL;
}

/* Freeing */

/* The block that holds the address, or NULL. */
static struct nm_block *find(const uint8_t *start)
{
    if (nm_fences_hold((uintptr_t)start))
        return nm_fenced_block_near((uintptr_t)start);
    struct nm_block *block = nm_block_at(*(const uint32_t *)(start - NM_MARGIN));
    if (block && block->state != NM_BLOCK_UNUSED && nm_block_start(block) == start)
        return block;
    return nm_block_around((uintptr_t)start);
}

/* A library can reach libc's malloc behind our back. Such a block has its size just before it. */
static bool may_be_libcs(const uint8_t *start)
{
    if ((uintptr_t)start % NM_LEAST_ALIGNMENT != 0 || nm_object_at((uintptr_t)start))
        return false;
    size_t size = ((const size_t *)start)[-1] & ~(size_t)7;
    return size > NM_LEAST_ALIGNMENT && size % NM_LEAST_ALIGNMENT == 0 && size >> 32 == 0;
}

enum verdict { OURS, LIBCS, REFUSED };

/* For OURS it leaves the lock held. */
static enum verdict claim(uint8_t *start, void *caller, struct nm_block **out)
{
    nm_blocks_lock();
    struct nm_block *block = *out = find(start);
    if (block && block->state == NM_BLOCK_LIVE && nm_block_start(block) == start)
        return OURS;
    struct nm_heap_incident incident = { 0 };
    if (block) {
        nm_block_describe(block, &incident);
        incident.offset = start - nm_block_start(block);
    }
    nm_blocks_unlock();
    if (!block && may_be_libcs(start))
        return LIBCS;
    incident.cause = block && incident.offset == 0 ? NM_HEAP_DOUBLE_FREE : NM_HEAP_INVALID_FREE;
    report_from(&incident, caller);
    return REFUSED;
}

static struct nm_block *held_block(size_t age)
{
    return nm_block_at(guard.held[(guard.oldest_held + age) % HELD_BLOCKS]);
}

/* Gives blocks back to libc until another of that size can be held. */
static void make_room(size_t size, size_t most)
{
    while (guard.held_count == HELD_BLOCKS ||
           (guard.held_count && guard.held_bytes + size > most)) {
        struct nm_heap_incident incident;
        struct nm_block *block = held_block(0);
        bool is_damaged = nm_poison_is_damaged(block, &incident);
        uint8_t *base = base_of(block);
        guard.oldest_held = (guard.oldest_held + 1) % HELD_BLOCKS;
        guard.held_count--;
        guard.held_bytes -= block->size;
        nm_block_discard(block);
        nm_blocks_unlock();
        if (is_damaged)
            report_from(&incident, NULL);
        NM_NEXT(free)(base);
        nm_blocks_lock();
    }
}

/* Gives what libc is to free at once, or NULL. */
static void *release(struct nm_block *block)
{
    size_t most = WATCH->is_thorough ? HELD_BYTES_IF_THOROUGH : HELD_BYTES;
    if (block->fence) {
        nm_fence_close(block, NM_MARGIN);
        return NULL;
    }
    if (block->size > most / 2 || (size_t)1 << block->alignment_shift >= NM_PAGE_SIZE) {
        nm_block_discard(block);
        return base_of(block);
    }
    nm_block_poison(block);
    make_room(block->size, most);
    guard.held[(guard.oldest_held + guard.held_count++) % HELD_BLOCKS] = block->index;
    guard.held_bytes += block->size;
    return NULL;
}

static void retire(struct nm_block *block, const struct nm_heap_stack *stack)
{
    if (nm_heap_logs())
        nm_heap_log(NM_EVENT_FREED, (uintptr_t)nm_block_start(block), 0, NULL);
    nm_block_retire(block);
    block->freer = stack->places[0];
    if (block->has_stacks)
        nm_block_stacks(block)->freed = *stack;
}

void nm_guard_free(void *start, void *caller)
{
    struct nm_heap_stack stack;
    struct nm_heap_incident incident;
    struct nm_block *block;
    take_stack(&stack, caller);
    enum verdict verdict = claim(start, caller, &block);
    if (verdict == LIBCS)
        NM_NEXT(free)(start);
    if (verdict != OURS)
        return;
    bool is_damaged = nm_canaries_are_damaged(block, &incident);
    retire(block, &stack);
    void *base = release(block);
    nm_blocks_unlock();
    if (is_damaged)
        report_from(&incident, caller);
    if (base)
        NM_NEXT(free)(base);
}

/* Resizing */

/* The lock is held, and is released. */
static void *resize_in_libc(struct nm_block *block, size_t size, void *caller)
{
    struct nm_heap_incident incident;
    bool is_damaged = nm_canaries_are_damaged(block, &incident);
    uint8_t *base = base_of(block);
    size_t old_size = block->size;
    retire(block, &(struct nm_heap_stack){ 0 });
    nm_block_discard(block);
    nm_blocks_unlock();
    if (is_damaged)
        report_from(&incident, caller);
    uint8_t *moved = NM_NEXT(realloc)(base, NM_MARGIN + size + NM_MARGIN);
    void *start = adopt((moved ? moved : base) + NM_MARGIN, moved ? size : old_size, old_size,
                        NM_LEAST_ALIGNMENT, NM_NO_FENCE, caller);
    return moved ? start : NULL;
}

void *nm_guard_resize(void *start, size_t size, void *caller)
{
    struct nm_block *block;
    if (is_impossible(size))
        return NULL;
    enum verdict verdict = claim(start, caller, &block);
    if (verdict != OURS)
        return verdict == LIBCS ? NM_NEXT(realloc)(start, size) : NULL;
    size_t kept = NM_MIN(block->size, size);
    if (kept >= LARGE_BLOCK && !block->fence && base_of(block) + NM_MARGIN == start)
        return resize_in_libc(block, size, caller);
    nm_blocks_unlock();

    /* It always moves, so that a pointer to the old place is caught. */
    uint8_t *moved = kept < LARGE_BLOCK ? nm_guard_allocate(size, NM_LEAST_ALIGNMENT, false, caller)
                                        : take_from_libc(size, NM_LEAST_ALIGNMENT, false);
    if (moved && kept >= LARGE_BLOCK)
        moved = adopt(moved, size, kept, NM_LEAST_ALIGNMENT, NM_NO_FENCE, caller);
    if (!moved)
        return NULL;
    memcpy(moved, start, kept);
    nm_guard_free(start, caller);
    return moved;
}

size_t nm_guard_size(void *start)
{
    nm_blocks_lock();
    const struct nm_block *block = find(start);
    size_t size = block ? block->size : 0;
    nm_blocks_unlock();
    return block ? size : NM_NEXT(malloc_usable_size)(start);
}

/* Checking */

/* Describes the oldest that it finds, and leaves none to be found again. */
static bool find_damage(struct nm_heap_incident *out)
{
    bool is_found = false;
    size_t left = WATCH->is_thorough ? CHECKED_BLOCKS_IF_THOROUGH : CHECKED_BLOCKS;
    for (size_t age = guard.held_count; age-- > 0;)
        is_found |= nm_poison_is_damaged(held_block(age), out);
    for (struct nm_block *block = nm_block_newest(); block && left-- > 0;
         block = nm_block_at(block->older))
        is_found |= nm_canaries_are_damaged(block, out);
    return is_found;
}

static void check(void)
{
    struct nm_heap_incident incident;
    if (!guard.is_guarding || !nm_blocks_try_lock())
        return;
    bool is_found = find_damage(&incident);
    nm_blocks_unlock();
    if (is_found)
        report_from(&incident, NULL);
}

void nm_heap_check(void)
{
    if (!guard.is_in_session)
        check();
}

void nm_heap_enter_session(void)
{
    guard.is_in_session = true;
    if (guard.is_guarding)
        nm_fences_prepare_to_rewind();
}

bool nm_heap_has_fences(void)
{
    return nm_fences_are_in_use();
}

void nm_heap_end_session(void)
{
    check();
    nm_fences_close_all();
}
