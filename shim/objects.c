/* The binaries that this process has loaded. The list is brought up to date whenever the server
 * listens, accepts, or looks for a symbol. */
#include "elf_notes.h"
#include "shim.h"

#include <link.h>

/* A server with all its modules loads a hundred or two. */
enum { MAX_OBJECTS = 512 };

static struct nm_object objects[MAX_OBJECTS];
static _Atomic size_t object_count;
static char program_path[NM_MAX_TEXT_PATH];
static unsigned long long loads_seen;
static bool has_scanned, runs_under_valgrind;

size_t nm_objects(const struct nm_object **out)
{
    *out = objects;
    return object_count;
}

const struct nm_object *nm_object_at(uintptr_t address)
{
    /* Newest first: an unloaded object's place may have been taken. */
    for (size_t i = object_count; i-- > 0;)
        if (address >= objects[i].low && address < objects[i].high)
            return &objects[i];
    return NULL;
}

const struct nm_object *nm_object_named(const char *start)
{
    for (size_t i = 0; i < object_count; i++)
        if (objects[i].is_runtime && nm_starts_with(nm_file_name(objects[i].path), start))
            return &objects[i];
    return NULL;
}

static const Elf64_Dyn *find_tag(const Elf64_Dyn *entry, Elf64_Sxword tag)
{
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

static void find_imports(const Elf64_Dyn *dynamic, struct nm_object *object)
{
    enum { RESERVED_SLOTS = 3 };
    const Elf64_Dyn *table = find_tag(dynamic, DT_PLTGOT), *size = find_tag(dynamic, DT_PLTRELSZ);
    if (!table || !size)
        return;
    object->imports =
        (const uintptr_t *)nm_dynamic_address(table->d_un.d_ptr, object->bias) + RESERVED_SLOTS;
    object->imports_end = object->imports + size->d_un.d_val / sizeof(Elf64_Rela);
}

static bool needs(const struct link_map *map, const char *name)
{
    const Elf64_Dyn *strings = find_tag(map->l_ld, DT_STRTAB);
    if (!strings)
        return false;
    uintptr_t table = nm_dynamic_address(strings->d_un.d_ptr, map->l_addr);
    for (const Elf64_Dyn *entry = map->l_ld; (entry = find_tag(entry, DT_NEEDED)); entry++)
        if (nm_same_text((const char *)(table + entry->d_un.d_val), name))
            return true;
    return false;
}

/* A plug-in was asked for by name, and not dragged in by another. */
static bool is_plug_in(const char *path)
{
    if (!has_scanned)
        return false;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (needs(map, nm_file_name(path)))
            return false;
    return true;
}

/* False when its code cannot be shared: the loader wrote to it, or the program may. Go's is left to
 * nearmiss's tracer. */
static bool measure(const struct dl_phdr_info *info, struct nm_object *object)
{
    bool is_shareable = true;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC) {
            is_shareable &= !find_tag((const Elf64_Dyn *)start, DT_TEXTREL);
            find_imports((const Elf64_Dyn *)start, object);
        }
        if (segment->p_type == PT_NOTE)
            is_shareable &= !nm_notes_are_of_go((const uint8_t *)start, segment->p_filesz);
        if (segment->p_type != PT_LOAD)
            continue;
        object->low = NM_MIN(object->low, start);
        object->high = NM_MAX(object->high, end);
        if (segment->p_flags == (PF_R | PF_X) && end - start > object->code_end - object->code) {
            object->code = nm_page_down(start);
            object->code_end = nm_page_up(end);
        }
    }
    return is_shareable && object->code;
}

static bool is_known(const struct nm_object *object)
{
    const struct nm_object *known = nm_object_at(object->low);
    return known && known->low == object->low && known->high == object->high &&
           known->path == object->path;
}

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    size_t *index = context;
    bool is_program = (*index)++ == 0;
    if (is_program && has_scanned && info->dlpi_adds == loads_seen)
        return 1;
    loads_seen = info->dlpi_adds;

    struct nm_object object = {
        .path = is_program ? program_path : info->dlpi_name,
        .bias = info->dlpi_addr,
        .low = UINTPTR_MAX,
    };
    bool is_shareable = measure(info, &object);
    if (is_known(&object))
        return 0;
    size_t place = 0;
    while (place < object_count && objects[place].high != 0)
        place++;
    if (place == MAX_OBJECTS)
        return 0;
    object.is_runtime = !is_program && nm_is_runtime(object.path);
    if (nm_shared->covers)
        object.choice =
            is_program ? nm_choose_for_program(program_path)
                       : nm_choose_for_library(object.path, program_path, is_plug_in(object.path));
    if (object.choice != NM_COVER_NEVER && is_shareable && !runs_under_valgrind)
        object.is_covered = nm_share_code(&object, is_program);
    objects[place] = object;
    object_count += place == object_count;
    return 0;
}

void nm_objects_scan(void)
{
    if (!has_scanned) {
        nm_sys(SYS_readlink, "/proc/self/exe", program_path, sizeof program_path - 1);
        /* Valgrind runs translations, in which a breakpoint could never be lifted. */
        for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
            runs_under_valgrind |= nm_starts_with(nm_file_name(map->l_name), "vgpreload_");
    }
    size_t index = 0;
    dl_iterate_phdr(visit, &index);
    has_scanned = true;
}

void nm_objects_rescan(void)
{
    if (has_scanned)
        nm_objects_scan();
}

static bool is_loaded(const struct nm_object *object)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (map->l_addr == object->bias)
            return true;
    return false;
}

/* The loader holds its list still during a visit. */
static int drop_unloaded(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    for (size_t i = 0; i < object_count; i++) {
        if (objects[i].high != 0 && !is_loaded(&objects[i])) {
            nm_unmap_area(&objects[i]);
            objects[i] = (struct nm_object){ .path = "" };
        }
    }
    return 1;
}

void nm_objects_drop_unloaded(void)
{
    dl_iterate_phdr(drop_unloaded, NULL);
}

void nm_objects_serve(void)
{
    nm_objects_scan();
    for (size_t i = 0; i < object_count; i++)
        if (objects[i].is_covered && objects[i].choice == NM_COVER_AT_ONCE)
            nm_shared->texts[objects[i].text].serves = true;
}
