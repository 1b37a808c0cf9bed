/* Finds runs of tagged items in a binary message: each a tag, a length and a value. */
#ifndef NM_LEARN_ITEMS_H
#define NM_LEARN_ITEMS_H

#include "learn/parts.h"

/* Adds those that fill the end of `within` to the message's parts, with the items inside them.
 * False when there are none. */
bool nm_items_insert(struct nm_part *message, struct nm_arena *arena, struct nm_span within);

#endif
