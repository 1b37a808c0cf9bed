/* A binary message as a tree of parts. Passes add what they find, the surest first, and a part that
 * contradicts the tree is left out. */
#ifndef NM_LEARN_NESTING_H
#define NM_LEARN_NESTING_H

#include "learn/parts.h"

enum { NM_MOST_ITEMS = 150 }; /* that one pass adds to a message */

/* Adds a part, at any depth. Where there is one with the same bytes, that gets its name instead. */
bool nm_nest(struct nm_part *group, struct nm_arena *arena, struct nm_part part);

/* Adds a group with its tag, and with a length that reaches to its end. */
void nm_nest_item(struct nm_part *group, struct nm_arena *arena, struct nm_span whole,
                  struct nm_span tag, struct nm_part length);

/* Once every byte is in some part: gives each length a group that ends where it does, and each run
 * of bytes a way to end. `is_bounded` says that something outside ends the group. */
void nm_nest_settle(struct nm_part *group, struct nm_arena *arena, bool is_bounded);

/* Equal for rows that one layout describes. Never 0. */
uint64_t nm_nest_shape(const struct nm_parts *row);

/* More for a row that says more of its bytes. */
size_t nm_nest_detail(const struct nm_parts *row);

#endif
