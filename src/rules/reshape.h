/* Edits that give a message's tree a wanted shape: a field there or gone, a size, a count. Where
 * there are several ways, one is drawn; the caller judges the result and may try again. */
#ifndef NM_RULES_RESHAPE_H
#define NM_RULES_RESHAPE_H

#include "message/eval.h"
#include "protocol/model.h"

struct nm_reshaper {
    const struct nm_protocol *protocol;
    struct nm_arena *arena;
    struct nm_rng *rng;
    struct nm_buffer *text; /* to make bytes in; nothing is kept there */
};

/* Adds a field that the path matches, by adding list items and changing choices. It is looked for
 * from `subject`, as a rule would. NULL when there is no room for one. */
struct nm_node *nm_reshape_add(const struct nm_reshaper *reshaper, struct nm_node *subject,
                               const struct nm_path *path);

/* Takes a field away: with its list item, by another alternative, or by leaving out its bytes. */
void nm_reshape_drop(const struct nm_reshaper *reshaper, struct nm_node *field);

/* Leaves out a field's bytes, as the parser would show it. */
void nm_reshape_blank(const struct nm_reshaper *reshaper, struct nm_node *field);

/* Takes the alternative that this value selects. False when the choice has none for it. */
bool nm_reshape_select(const struct nm_reshaper *reshaper, struct nm_node *choice, uint64_t value);

/* Adds a copy of one of the list's items, or a new item, at the end. */
void nm_reshape_lengthen(const struct nm_reshaper *reshaper, struct nm_node *list);

/* Gives a field this size, keeping to its syntax and layout where it can. */
void nm_reshape_resize(const struct nm_reshaper *reshaper, struct nm_node *field, size_t size);

#endif
