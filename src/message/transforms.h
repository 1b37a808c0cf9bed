/* The nodes of transforms. Each holds its content, and then the value of each argument. While one
 * of those is not known, as a key from a reply is not in a stored case, the content stays plain. */
#ifndef NM_MESSAGE_TRANSFORMS_H
#define NM_MESSAGE_TRANSFORMS_H

#include "message/eval.h"
#include "protocol/transform.h"

/* Evaluates an argument's node anew. `in_session` says that the scope has the session's past. */
void nm_transform_bind(const struct nm_scope *scope, struct nm_node *argument, bool in_session);

/* Gives a transform that has no children the nodes of its arguments. */
void nm_transform_add_arguments(const struct nm_scope *scope, struct nm_node *transform,
                                bool in_session);

/* The plain bytes themselves, where they cannot be encoded. */
struct nm_span nm_transform_encode(struct nm_arena *arena, const struct nm_node *transform,
                                   struct nm_span plain);

/* The caller sets the coding's arena and input. */
NM_MUST_USE bool nm_transform_decode(const struct nm_node *transform, struct nm_coding *coding);

#endif
