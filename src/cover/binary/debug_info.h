/* Names and lines for a binary's addresses, from the binary itself or from its debug file under
 * /usr/lib/debug/.build-id. Texts last until it is closed. */
#ifndef NM_COVER_BINARY_DEBUG_INFO_H
#define NM_COVER_BINARY_DEBUG_INFO_H

#include "cover/binary/binary.h"

struct nm_debug_info {
    const struct nm_binary *binary;
    struct nm_binary *debug_file; /* or NULL */
    struct Dwarf *dwarf;          /* or NULL */
};

struct nm_source_place {
    const char *function, *file; /* NULL where unknown */
    unsigned line;
};

struct nm_debug_info nm_debug_info_open(const struct nm_binary *binary);
void nm_debug_info_close(struct nm_debug_info *info);

/* The function is the innermost that was inlined there, as the line is. */
struct nm_source_place nm_debug_info_place(const struct nm_debug_info *info, uint64_t address,
                                           struct nm_arena *arena);

/* The function or variable that holds the address, or NULL. */
const char *nm_debug_info_symbol(const struct nm_debug_info *info, uint64_t address);

#endif
