#include "cover/binary/debug_info.h"

#include "base/text.h"
#include "cover/binary/go_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

static struct nm_binary *open_debug_file(const struct nm_binary *binary)
{
    struct nm_buffer path = { 0 };
    nm_buffer_add_text(&path, "/usr/lib/debug/.build-id/");
    nm_text_hex(&path, nm_span_slice(binary->build_id, 0, 1));
    nm_buffer_add_byte(&path, '/');
    nm_text_hex(&path, nm_span_slice(binary->build_id, 1, SIZE_MAX));
    nm_buffer_add_text(&path, ".debug");
    struct nm_binary *debug_file = NULL;
    struct nm_error ignored;
    if (nm_binary_open(nm_buffer_text(&path), &debug_file, &ignored) != NM_OK)
        debug_file = NULL;
    nm_buffer_free(&path);
    return debug_file;
}

static Elf *elf_of(const struct nm_debug_info *info)
{
    return (info->debug_file != NULL ? info->debug_file : info->binary)->elf;
}

struct nm_debug_info nm_debug_info_open(const struct nm_binary *binary)
{
    struct nm_debug_info info = { binary, open_debug_file(binary) };
    info.dwarf = elf_of(&info) != NULL ? dwarf_begin_elf(elf_of(&info), DWARF_C_READ, NULL) : NULL;
    return info;
}

void nm_debug_info_close(struct nm_debug_info *info)
{
    dwarf_end(info->dwarf);
    nm_binary_free(info->debug_file);
}

const char *nm_debug_info_symbol(const struct nm_debug_info *info, uint64_t address)
{
    enum { MOST_TABLES = 2 };
    Elf *elf = elf_of(info);
    size_t tables = 0;
    for (Elf_Scn *section = NULL; tables < MOST_TABLES && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (gelf_getshdr(section, &header) == NULL || header.sh_offset % 8 != 0 ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        tables++;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data != NULL && data->d_buf != NULL && gelf_getsym(data, i, &symbol); i++)
            if (symbol.st_shndx != SHN_UNDEF && address - symbol.st_value < symbol.st_size &&
                GELF_ST_TYPE(symbol.st_info) != STT_TLS)
                return elf_strptr(elf, header.sh_link, symbol.st_name);
    }
    return NULL;
}

static const char *function_in(Dwarf_Die *unit, uint64_t address)
{
    const char *name = NULL;
    Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes(unit, address, &scopes);
    for (int i = 0; i < count && name == NULL; i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram ||
            dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine)
            name = dwarf_diename(&scopes[i]);
    free(scopes);
    return name;
}

struct nm_source_place nm_debug_info_place(const struct nm_debug_info *info, uint64_t address,
                                           struct nm_arena *arena)
{
    struct nm_source_place place = nm_go_place(info->binary, address);
    Dwarf_Die root;
    /* Not by libdw's own search, which needs an index that clang does not write. */
    for (Dwarf_CU *unit = NULL;
         place.file == NULL && info->dwarf != NULL &&
         dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        Dwarf_Line *row =
            dwarf_haspc(&root, address) == 1 ? dwarf_getsrc_die(&root, address) : NULL;
        Dwarf_Attribute attribute;
        int line = 0;
        if (row == NULL || dwarf_lineno(row, &line) != 0 || line <= 0)
            continue;
        const char *folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
        place = (struct nm_source_place){ function_in(&root, address),
                                          dwarf_linesrc(row, NULL, NULL), (unsigned)line };
        if (place.file != NULL && place.file[0] != '/' && folder != NULL && folder[0] == '/')
            place.file = nm_arena_format(arena, "%s/%s", folder, place.file);
    }
    if (place.function == NULL)
        place.function = nm_debug_info_symbol(info, address);
    return place;
}
