/* The names in a binary's symbol tables. Each lasts as long as the binary. */
#ifndef NM_COVER_BINARY_SYMBOLS_H
#define NM_COVER_BINARY_SYMBOLS_H

#include "cover/binary/binary.h"

struct nm_elf_symbol {
    const char *name;
    uint64_t address, size;
};

/* free(items) releases it. */
struct nm_symbols {
    struct nm_elf_symbol *items;
    size_t count, capacity;
};

/* The functions that it defines, unsorted; one may come twice, or under several names. */
struct nm_symbols nm_symbols_functions(const struct nm_binary *binary);

/* The address of the function of that name, or 0. */
uint64_t nm_symbols_find(const struct nm_binary *binary, const char *name);

/* What it takes from other files, each with the address of the slot that the loader fills. */
struct nm_symbols nm_symbols_imports(const struct nm_binary *binary);

#endif
