/* A parsed message as its fields, for people and for scripts. */
#ifndef NM_MESSAGE_TREE_VIEW_H
#define NM_MESSAGE_TREE_VIEW_H

#include "base/json.h"
#include "message/node.h"

struct nm_protocol;

/* What comes before the reason why a field is wrong. */
#define NM_TREE_MARK "  <- "

/* What the caller knows, and the tree does not. */
struct nm_tree_notes {
    bool (*hides)(const void *context, const struct nm_node *leaf);
    const char *(*remark)(const void *context, const struct nm_node *node); /* or NULL */
    const void *context;
};

/* A line for each field: its offset, its name, its value, and what is wrong with it. The notes may
 * be NULL. */
void nm_tree_text(const struct nm_node *root, const struct nm_tree_notes *notes,
                  struct nm_buffer *out);

/* Gives the object the message's "hex", and its "fields", each with its own. Secrets are masked. */
void nm_tree_json(const struct nm_protocol *protocol, const struct nm_node *root, json_t *object);

#endif
