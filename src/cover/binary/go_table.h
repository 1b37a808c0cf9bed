/* The table of functions and lines that every Go program carries, stripped or not (.gopclntab), as
 * Go 1.18 and later write it. */
#ifndef NM_COVER_BINARY_GO_TABLE_H
#define NM_COVER_BINARY_GO_TABLE_H

#include "cover/binary/debug_info.h"
#include "cover/binary/symbols.h"

/* None for any other binary. */
struct nm_symbols nm_go_functions(const struct nm_binary *binary);

/* Whether a function of this name belongs to Go's runtime, or to a package of general use. */
bool nm_go_is_general(const char *name);

/* All zeroes where the table does not have the address. */
struct nm_source_place nm_go_place(const struct nm_binary *binary, uint64_t address);

#endif
