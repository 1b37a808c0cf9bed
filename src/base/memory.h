/* The heap. Every input has a size limit, so running out ends the program, with exit status 3. */
#ifndef NM_BASE_MEMORY_H
#define NM_BASE_MEMORY_H

#include "base/error.h"

#include <stddef.h>
#include <stdlib.h>

#define NM_NEVER_NULL __attribute__((returns_nonnull))

/* The caller frees each result. nm_alloc gives zeroes. */
NM_NEVER_NULL void *nm_alloc(size_t count, size_t size);
NM_NEVER_NULL void *nm_resize(void *items, size_t count, size_t size);
NM_NEVER_NULL char *nm_copy_text(const char *text);
NM_NEVER_NULL char *nm_format(const char *format, ...) NM_PRINTF(1, 2);

/* A growing array. All zeroes is an empty one; free(array.items) releases it. */
#define NM_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type takes none */                   \
        size_t count, capacity;                                                                    \
    }

#define NM_PUSH(array, ...)                                                                        \
    ((array).items = nm_grow((array).items, (array).count, &(array).capacity,                      \
                             sizeof(__typeof__(*(array).items))),                                  \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)

/* Makes room for one more item. */
NM_NEVER_NULL void *nm_grow(void *items, size_t count, size_t *capacity, size_t size);

#endif
