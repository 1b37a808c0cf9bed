/* Finds what loaded objects export. dlsym cannot: it allocates, and a hook may be called from
 * inside an allocator, which may in turn have been called by dlsym. */
#include "shim.h"

#include <link.h>

enum { HIDDEN_VERSION = 0x8000 };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

static struct tables tables_of(const struct link_map *map)
{
    struct tables tables = { 0 };
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        const void *address = (const void *)nm_dynamic_address(entry->d_un.d_ptr, map->l_addr);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.old_hash = address;
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF &&
           !(tables->versions && (tables->versions[index] & HIDDEN_VERSION)) &&
           nm_same_text(tables->names + symbol->st_name, name);
}

static const Elf64_Sym *find_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (defines(tables, index, name))
            return &tables->symbols[index];
        if (chain[index - first] & 1)
            break;
    }
    return NULL;
}

static const Elf64_Sym *find_symbol(const struct link_map *map, const char *name)
{
    struct tables tables = tables_of(map);
    if (!tables.symbols || !tables.names)
        return NULL;
    if (tables.gnu_hash)
        return find_by_gnu_hash(&tables, name);
    /* The older table is rare, and only its count of symbols is used. */
    for (uint32_t index = 0; tables.old_hash && index < tables.old_hash[1]; index++)
        if (defines(&tables, index, name))
            return &tables.symbols[index];
    return NULL;
}

static void *find_from(const struct link_map *map, const char *name)
{
    for (; map; map = map->l_next) {
        const Elf64_Sym *symbol = find_symbol(map, name);
        if (!symbol)
            continue;
        uintptr_t address = map->l_addr + symbol->st_value;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            return ((void *(*)(void))address)();
        return (void *)address;
    }
    return NULL;
}

void *nm_find_first(const char *name)
{
    return find_from(_r_debug.r_map, name);
}

const char *nm_other_definer(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (map->l_ld != _DYNAMIC && find_symbol(map, name))
            return map->l_name;
    return "";
}

void *nm_find_next(struct nm_next *next)
{
    const struct link_map *map = _r_debug.r_map;
    while (map->l_ld != _DYNAMIC)
        map = map->l_next;
    next->function = find_from(map->l_next, next->name);
    return next->function;
}
