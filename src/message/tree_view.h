/* A parsed message as its fields, for people and for scripts. */
#ifndef NM_MESSAGE_TREE_VIEW_H
#define NM_MESSAGE_TREE_VIEW_H

#include "base/json.h"
#include "message/node.h"

/* A line for each field: its offset, its name, its value, and what is wrong with it. */
void nm_tree_text(const struct nm_node *root, struct nm_buffer *out);

/* An array of the fields, each with its own. */
json_t *nm_tree_json(const struct nm_node *root);

#endif
