/* The functions of a binary that has neither unwinding tables nor symbols for most of its code, as
 * one that is built to be small. */
#ifndef NM_COVER_BINARY_UNDECLARED_H
#define NM_COVER_BINARY_UNDECLARED_H

#include "cover/binary/extents.h"
#include "cover/binary/x86_decode.h"

/* Where the extents leave out over half of .text, replaces them. */
void nm_undeclared_find(const struct nm_binary *binary, struct nm_decoder *decoder,
                        struct nm_code_ranges *extents);

#endif
