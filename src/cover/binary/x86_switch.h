/* Finds the table that an indirect jump goes through, as gcc and clang write a switch. */
#ifndef NM_COVER_BINARY_X86_SWITCH_H
#define NM_COVER_BINARY_X86_SWITCH_H

#include "cover/binary/listing.h"

enum { NM_MAX_CASES = 4096 };

/* For the routine's instruction `jump`. Sets all of *out but its block. */
NM_MUST_USE bool nm_switch_find(const struct nm_listing *listing, const struct nm_routine *routine,
                                size_t jump, struct nm_jump_table *out);

/* For a jump with no table: whether its target may be worked out, as a switch's is. Otherwise it is
 * a tail call, or goes to a label whose address is stored somewhere. */
bool nm_switch_may_be_missed(const struct nm_listing *listing, const struct nm_routine *routine,
                             size_t jump);

/* Where an entry leads; 0 past the end of the segment. */
uint64_t nm_switch_target(const struct nm_binary *binary, const struct nm_jump_table *table,
                          size_t index);

#endif
