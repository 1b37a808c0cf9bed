#include "base/memory.h"

#include "base/ulimit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_exit(void *memory)
{
    if (memory == NULL) {
        struct nm_error err = { "out of memory" };
        nm_ulimit_advise(&err);
        fprintf(stderr, "nearmiss: %s\n", err.text);
        _Exit(3);
    }
    return memory;
}

void *nm_alloc(size_t count, size_t size)
{
    return or_exit(calloc(NM_MAX(count, 1), NM_MAX(size, 1)));
}

void *nm_resize(void *items, size_t count, size_t size)
{
    return or_exit(reallocarray(items, NM_MAX(count, 1), NM_MAX(size, 1)));
}

char *nm_copy_text(const char *text)
{
    return or_exit(strdup(text));
}

char *nm_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return or_exit(size < 0 ? NULL : text);
}

void *nm_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = NM_MAX(*capacity * 2, 8);
    return nm_resize(items, *capacity, size);
}
