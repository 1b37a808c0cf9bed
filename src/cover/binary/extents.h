/* The stretches of a binary that its unwinding tables and symbols declare to be code. */
#ifndef NM_COVER_BINARY_EXTENTS_H
#define NM_COVER_BINARY_EXTENTS_H

#include "cover/binary/binary.h"

/* A function, or a part of one that the compiler moved away. */
struct nm_code_range {
    uint64_t address, size;
    const char *name;      /* NULL without a symbol; lasts as long as the binary */
    bool starts_mid_frame; /* a stack frame is there already, so nothing calls it */
    bool has_handlers;     /* the unwinder may enter it where no jump does */
    uint64_t call_sites;   /* the address of the table that says where, or 0 */
};

/* free(items) releases it. */
struct nm_code_ranges {
    struct nm_code_range *items;
    size_t count, capacity;
};

/* Sorted, disjoint, inside executable segments, and without the linker's stubs. */
struct nm_code_ranges nm_extents_find(const struct nm_binary *binary);

#endif
