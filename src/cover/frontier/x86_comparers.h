/* Finds the instructions that compare in a block of x86-64 code. */
#ifndef NM_COVER_FRONTIER_X86_COMPARERS_H
#define NM_COVER_FRONTIER_X86_COMPARERS_H

#include "cover/binary/x86_decode.h"
#include "cover/frontier/frontier.h"

/* Appends them, in the arena, with the members that the code alone decides. A sanitizer's own
 * checks are left out. */
void nm_find_comparers(struct nm_decoder *decoder, const struct nm_module *module, uint32_t block,
                       struct nm_arena *arena, struct nm_comparers *out);

#endif
