/* The guarded allocator. `caller` is where the server goes on after its call. */
#ifndef NM_SHIM_HEAP_GUARD_H
#define NM_SHIM_HEAP_GUARD_H

#include "shim.h"

/* What malloc promises. */
enum { NM_LEAST_ALIGNMENT = 16 };

void nm_guard_start(void);

/* The alignment is a power of two, and no less than the least. */
void *nm_guard_allocate(size_t size, size_t alignment, bool is_zeroed, void *caller);
/* These take no NULL. */
void *nm_guard_resize(void *start, size_t size, void *caller);
void nm_guard_free(void *start, void *caller);
size_t nm_guard_size(void *start);

#endif
