#include "cover/binary/extents.h"

#include "cover/binary/go_table.h"
#include "cover/binary/unwind.h"

static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

/* By address; at one address the unwinder's record comes first, then the names in order. */
static int compare_extents(const void *left, const void *right)
{
    const struct nm_code_range *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->name == NULL || b->name == NULL)
        return (a->name != NULL) - (b->name != NULL);
    return strncmp(a->name, b->name, 256);
}

static bool is_in_code(const struct nm_binary *binary, const struct nm_code_range *extent)
{
    const struct nm_segment *segment = nm_binary_segment(binary, extent->address);
    return segment != NULL && segment->executable && extent->size > 0 &&
           extent->size <= nm_binary_bytes(binary, extent->address).size;
}

static void drop_stubs(const struct nm_binary *binary, struct nm_code_ranges *extents)
{
    for (size_t s = 0; s < NM_COUNT(stub_sections); s++) {
        uint64_t start = 0;
        size_t size = nm_binary_section(binary, stub_sections[s], &start).size;
        for (size_t i = 0; i < extents->count; i++)
            if (extents->items[i].address - start < size)
                extents->items[i].size = 0;
    }
}

struct nm_code_ranges nm_extents_find(const struct nm_binary *binary)
{
    struct nm_code_ranges extents = { 0 };
    struct nm_symbols symbols = nm_go_functions(binary);
    bool is_go = symbols.count > 0;
    if (!is_go) {
        nm_unwind_add_extents(binary, &extents);
        symbols = nm_symbols_functions(binary);
    }
    for (size_t i = 0; i < symbols.count; i++) {
        const struct nm_elf_symbol *symbol = &symbols.items[i];
        if (!is_go || !nm_go_is_general(symbol->name))
            NM_PUSH(extents, (struct nm_code_range){ symbol->address, symbol->size, symbol->name });
    }
    free(symbols.items);
    if (extents.count == 0)
        return extents;
    drop_stubs(binary, &extents);
    qsort(extents.items, extents.count, sizeof *extents.items, compare_extents);

    size_t kept = 0;
    uint64_t room = binary->image.size; /* segments may repeat the file's bytes; our work may not */
    for (size_t i = 0; i < extents.count; i++) {
        struct nm_code_range next = extents.items[i];
        struct nm_code_range *last = kept > 0 ? &extents.items[kept - 1] : NULL;
        if (last != NULL && next.address - last->address < last->size) {
            if (next.address == last->address && last->name == NULL)
                last->name = next.name;
        } else if (is_in_code(binary, &next) && next.size <= room) {
            room -= next.size;
            extents.items[kept++] = next;
        }
    }
    extents.count = kept;
    return extents;
}
