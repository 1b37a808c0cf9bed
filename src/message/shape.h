/* The outline of a tree as text, for a stored message whose bytes no longer parse back into it.
 *
 *     NODE = SIZE [ "[" NODE "]" ] | "#" BITS | "-"
 *          | [ "!" ] "(" { [" "] INDEX ":" NODE | [" "] "~" SIZE } ")"
 *
 * SIZE is a leaf of so many bytes, BITS a bit field's value, "-" a missing leaf, and "~" stray
 * bytes. INDEX is the child's place among its parent type's fields or alternatives. The
 * brackets hold a transform's content, and "!" pins a choice. */
#ifndef NM_MESSAGE_SHAPE_H
#define NM_MESSAGE_SHAPE_H

#include "message/node.h"

/* Does the tree hold a choice that its bytes alone may not tell? */
bool nm_shape_is_needed(const struct nm_node *root);

void nm_shape_write(const struct nm_node *root, struct nm_buffer *out);

/* NULL unless the shape suits the type, and the tree gives exactly these bytes. */
struct nm_node *nm_shape_read(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_span shape, struct nm_span bytes);

#endif
