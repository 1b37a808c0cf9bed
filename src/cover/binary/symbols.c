#include "cover/binary/symbols.h"

#include <gelf.h>

/* Real files have two tables of each kind. The limit keeps work linear in a file that names the
 * same bytes as a table many times over. */
enum { MAX_TABLES = 8 };

struct table {
    GElf_Shdr header;
    Elf_Data *data;
};

static bool open_table(Elf_Scn *section, struct table *table)
{
    return section != NULL && gelf_getshdr(section, &table->header) != NULL &&
           (table->header.sh_flags & SHF_COMPRESSED) == 0 && table->header.sh_offset % 8 == 0 &&
           (table->data = elf_getdata(section, NULL)) != NULL && table->data->d_buf != NULL;
}

static void add_functions(const struct nm_binary *binary, const struct table *table,
                          struct nm_symbols *out)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table->data, i, &symbol) != NULL; i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(binary->elf, table->header.sh_link, symbol.st_name);
        if (name != NULL && name[0] != '\0')
            NM_PUSH(*out, (struct nm_elf_symbol){ name, symbol.st_value, symbol.st_size });
    }
}

static void add_imports(const struct nm_binary *binary, const struct table *table,
                        struct nm_symbols *out)
{
    struct table symbols;
    if (!open_table(elf_getscn(binary->elf, table->header.sh_link), &symbols))
        return;
    GElf_Rela slot;
    for (int i = 0; gelf_getrela(table->data, i, &slot) != NULL; i++) {
        uint64_t type = GELF_R_TYPE(slot.r_info);
        GElf_Sym symbol;
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            gelf_getsym(symbols.data, (int)GELF_R_SYM(slot.r_info), &symbol) == NULL)
            continue;
        const char *name = elf_strptr(binary->elf, symbols.header.sh_link, symbol.st_name);
        if (name != NULL)
            NM_PUSH(*out, (struct nm_elf_symbol){ .name = name, .address = slot.r_offset });
    }
}

static void read_tables(const struct nm_binary *binary, GElf_Word type,
                        void (*add)(const struct nm_binary *, const struct table *,
                                    struct nm_symbols *),
                        struct nm_symbols *out)
{
    size_t count = 0;
    Elf_Scn *section = NULL;
    while (count < MAX_TABLES && (section = elf_nextscn(binary->elf, section)) != NULL) {
        struct table table;
        if (gelf_getshdr(section, &table.header) != NULL && table.header.sh_type == type &&
            open_table(section, &table)) {
            add(binary, &table, out);
            count++;
        }
    }
}

struct nm_symbols nm_symbols_functions(const struct nm_binary *binary)
{
    struct nm_symbols symbols = { 0 };
    read_tables(binary, SHT_SYMTAB, add_functions, &symbols);
    read_tables(binary, SHT_DYNSYM, add_functions, &symbols);
    return symbols;
}

struct nm_symbols nm_symbols_imports(const struct nm_binary *binary)
{
    struct nm_symbols symbols = { 0 };
    read_tables(binary, SHT_RELA, add_imports, &symbols);
    return symbols;
}

uint64_t nm_symbols_find(const struct nm_binary *binary, const char *name)
{
    struct nm_symbols symbols = nm_symbols_functions(binary);
    uint64_t address = 0;
    for (size_t i = 0; address == 0 && i < symbols.count; i++)
        if (strcmp(symbols.items[i].name, name) == 0)
            address = symbols.items[i].address;
    free(symbols.items);
    return address;
}
