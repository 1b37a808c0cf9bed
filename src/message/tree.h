/* What the files of this folder do to trees, and others have no need to. */
#ifndef NM_MESSAGE_TREE_H
#define NM_MESSAGE_TREE_H

#include "message/node.h"

NM_NEVER_NULL struct nm_node *nm_node_new(struct nm_arena *arena, const struct nm_type *type);

/* Adds a last child in constant time. *last is the one before, or NULL, and is updated. */
void nm_node_append(struct nm_node *parent, struct nm_node **last, struct nm_node *child);

/* As nm_node_set_bytes and nm_node_set_number, but they pin nothing, and bytes are not copied. */
void nm_node_store_bytes(struct nm_node *node, struct nm_span bytes);
void nm_node_store_number(struct nm_arena *arena, struct nm_node *node, uint64_t number);

/* Makes a leaf wrong in the way that a pin says. */
void nm_node_distort(struct nm_arena *arena, struct nm_node *node, enum nm_pin pin, int64_t amount);

/* Of the siblings from first to last. The bytes of `blank`, which may be NULL, read as zeroes. */
size_t nm_nodes_size(const struct nm_node *first, const struct nm_node *last);
struct nm_span nm_nodes_bytes(struct nm_arena *arena, const struct nm_node *first,
                              const struct nm_node *last, const struct nm_node *blank);

/* Gives a transform the bytes that encode its content, which it keeps until that is edited. */
void nm_node_encode(struct nm_arena *arena, struct nm_node *transform);

/* Calls `visit` for each derived or secret field, in order, with the offset of the byte where it
 * starts. */
void nm_node_locate_live(struct nm_node *root, void *context,
                         void (*visit)(void *context, struct nm_node *leaf, size_t offset));

/* The first `aside` field, or NULL. */
struct nm_node *nm_node_aside(const struct nm_node *root);

/* Is this value among those that select the alternative? */
bool nm_alternative_is_selected(const struct nm_type *alternative, const struct nm_node *by);

#endif
