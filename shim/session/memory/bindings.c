/* A program that binds its imports lazily would look each one up again after every rewind. So an
 * address that the loader has filled in is written into the page's original too. */
#include "session/memory/bindings.h"

static bool is_code_of(const struct nm_object *object, uintptr_t address)
{
    return object && address >= object->code && address < object->code_end;
}

static void keep_bindings_of(const struct nm_object *object, nm_page_original *original_of)
{
    for (const uintptr_t *slot = object->imports, *end; slot < object->imports_end; slot = end) {
        uintptr_t page = nm_page_down((uintptr_t)slot);
        uintptr_t *original = original_of(page);
        end = NM_MIN((const uintptr_t *)(page + NM_PAGE_SIZE), object->imports_end);
        for (; original && slot < end; slot++) {
            uintptr_t *before = &original[slot - (const uintptr_t *)page];
            /* Anything else there is the server's stray write. */
            if (*before != *slot && is_code_of(object, *before) &&
                is_code_of(nm_object_at(*slot), *slot))
                *before = *slot;
        }
    }
}

void nm_keep_bindings(nm_page_original *original_of)
{
    const struct nm_object *objects;
    size_t count = nm_objects(&objects);
    for (size_t i = 0; i < count; i++)
        keep_bindings_of(&objects[i], original_of);
}
