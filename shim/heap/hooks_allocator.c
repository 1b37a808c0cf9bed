/* malloc and its kin. The guard takes them where libc's would have served, and otherwise steps
 * aside. Under a sanitizer, that one's own hooks still tell of leaks and huge blocks. */
#include "heap/guard.h"
#include "heap/heap.h"
#include "heap/reports.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define CALLER __builtin_return_address(0)

static enum nm_allocator allocator;
static const char *allocator_path = "";

static enum nm_allocator find_allocator(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (nm_starts_with(nm_file_name(map->l_name), "vgpreload_"))
            return NM_ALLOCATOR_VALGRIND;
    allocator_path = nm_other_definer("malloc");
    if (nm_starts_with(nm_file_name(allocator_path), "libc.so"))
        return NM_ALLOCATOR_GUARDED;
    return nm_find_first("__sanitizer_get_ownership") ? NM_ALLOCATOR_SANITIZER : NM_ALLOCATOR_OTHER;
}

/* At the first allocation, which may come before any constructor. */
static __attribute__((noinline)) void decide(void)
{
    nm_map_shared_memory();
    allocator = nm_shared && nm_shared->heap.wanted ? find_allocator() : NM_ALLOCATOR_OTHER;
    if (allocator == NM_ALLOCATOR_GUARDED)
        nm_guard_start();
}

static bool is_guarded(void)
{
    if (allocator == NM_ALLOCATOR_UNKNOWN)
        decide();
    return allocator == NM_ALLOCATOR_GUARDED;
}

static __attribute__((noinline)) void report_huge(size_t size, void *caller)
{
    if (!nm_shared || !nm_shared->heap.wanted)
        return;
    struct nm_heap_incident incident = { NM_HEAP_HUGE_BLOCK, .size = size };
    nm_heap_stack_take(&incident.allocated, (uintptr_t)caller, true);
    nm_heap_report(&nm_shared->heap.huge_block, &incident);
}

/* Whether the guard is to make a block of that size. */
static bool takes(size_t size, void *caller)
{
    if (size >= NM_HUGE_ALLOCATION)
        report_huge(size, caller);
    return is_guarded();
}

NM_HOOK void *malloc(size_t size)
{
    if (!takes(size, CALLER))
        return NM_NEXT(malloc)(size);
    return nm_guard_allocate(size, NM_LEAST_ALIGNMENT, false, CALLER);
}

NM_HOOK void *calloc(size_t nmemb, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(nmemb, size, &total) || !takes(total, CALLER))
        return NM_NEXT(calloc)(nmemb, size);
    return nm_guard_allocate(total, NM_LEAST_ALIGNMENT, true, CALLER);
}

NM_HOOK void *realloc(void *ptr, size_t size)
{
    if (!takes(size, CALLER))
        return NM_NEXT(realloc)(ptr, size);
    if (!ptr)
        return nm_guard_allocate(size, NM_LEAST_ALIGNMENT, false, CALLER);
    if (size > 0)
        return nm_guard_resize(ptr, size, CALLER);
    nm_guard_free(ptr, CALLER);
    return NULL;
}

NM_HOOK void free(void *ptr)
{
    if (!is_guarded())
        NM_NEXT(free)(ptr);
    else if (ptr)
        nm_guard_free(ptr, CALLER);
}

NM_HOOK size_t malloc_usable_size(void *ptr)
{
    return is_guarded() && ptr ? nm_guard_size(ptr) : NM_NEXT(malloc_usable_size)(ptr);
}

/* libc deals with any other alignment in its own way. */
static bool takes_aligned(size_t alignment, size_t size, void *caller)
{
    return takes(size, caller) && alignment >= sizeof(void *) && !(alignment & (alignment - 1));
}

static void *allocate_aligned(size_t alignment, size_t size, void *caller)
{
    return nm_guard_allocate(size, NM_MAX(alignment, NM_LEAST_ALIGNMENT), false, caller);
}

NM_HOOK void *memalign(size_t alignment, size_t size)
{
    if (!takes_aligned(alignment, size, CALLER))
        return NM_NEXT(memalign)(alignment, size);
    return allocate_aligned(alignment, size, CALLER);
}

NM_HOOK void *aligned_alloc(size_t alignment, size_t size)
{
    if (!takes_aligned(alignment, size, CALLER))
        return NM_NEXT(aligned_alloc)(alignment, size);
    return allocate_aligned(alignment, size, CALLER);
}

NM_HOOK int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!takes_aligned(alignment, size, CALLER))
        return NM_NEXT(posix_memalign)(memptr, alignment, size);
    void *start = allocate_aligned(alignment, size, CALLER);
    if (!start)
        return ENOMEM;
    *memptr = start;
    return 0;
}

NM_HOOK void *valloc(size_t size)
{
    return takes(size, CALLER) ? allocate_aligned(NM_PAGE_SIZE, size, CALLER)
                               : NM_NEXT(valloc)(size);
}

/* Under a sanitizer */

static int (*sanitizer_owns)(const void *start);
static size_t (*sanitizer_size_of)(const void *start);

static void on_sanitized_block(void *start, size_t size)
{
    if (size >= NM_HUGE_ALLOCATION)
        report_huge(size, CALLER);
    if (!nm_heap_logs())
        return;
    struct nm_heap_stack stack;
    nm_heap_stack_take(&stack, (uintptr_t)CALLER, true);
    nm_heap_log(NM_EVENT_ALLOCATED, (uintptr_t)start, size, &stack);
}

static void on_sanitized_free(void *start)
{
    if (!nm_heap_logs() || !sanitizer_owns(start))
        return;
    /* Or its pointers would seem to keep other blocks in reach. */
    memset(start, NM_HEAP_FILLING, NM_MIN(sanitizer_size_of(start), NM_HUGE_ALLOCATION >> 10));
    nm_heap_log(NM_EVENT_FREED, (uintptr_t)start, 0, NULL);
}

static void follow_sanitizer(void)
{
    int (*install)(void (*)(void *, size_t), void (*)(void *)) =
        nm_find_first("__sanitizer_install_malloc_and_free_hooks");
    sanitizer_owns = nm_find_first("__sanitizer_get_ownership");
    sanitizer_size_of = nm_find_first("__sanitizer_get_allocated_size");
    if (install && sanitizer_size_of)
        install(on_sanitized_block, on_sanitized_free);
}

void nm_heap_start(void)
{
    is_guarded();
    if (!nm_shared->heap.wanted || allocator == NM_ALLOCATOR_VALGRIND)
        return;
    nm_heap_stacks_start();
    if (allocator == NM_ALLOCATOR_SANITIZER)
        follow_sanitizer();
}

void nm_heap_name_allocator(void)
{
    struct nm_shared_heap *heap = &nm_shared->heap;
    if (heap->allocator != NM_ALLOCATOR_UNKNOWN)
        return;
    heap->allocator = allocator;
    heap->allocator_file[0] = '\0';
    nm_append(heap->allocator_file, sizeof heap->allocator_file, nm_file_name(allocator_path));
}
