/* Finds the table that an indirect jump goes through, as gcc and clang write a switch. */
#ifndef NM_COVER_X86_SWITCH_H
#define NM_COVER_X86_SWITCH_H

#include "cover/listing.h"

enum { NM_MAX_CASES = 4096 };

/* For the routine's instruction `jump`. Sets all of *out but its block. */
NM_MUST_USE bool nm_switch_find(const struct nm_listing *listing, const struct nm_routine *routine,
                                size_t jump, struct nm_jump_table *out);

/* True when the jump surely leaves the function: it goes through a fixed slot, or the stack frame
 * has just been taken down. */
bool nm_switch_is_tail_call(const struct nm_listing *listing, const struct nm_routine *routine,
                            size_t jump);

/* Where an entry leads; 0 past the end of the segment. */
uint64_t nm_switch_target(const struct nm_binary *binary, const struct nm_jump_table *table,
                          size_t index);

#endif
