/* Choices that take their alternative from the rest of the message, or from the session. */
#ifndef NM_MESSAGE_CHOICES_H
#define NM_MESSAGE_CHOICES_H

#include "message/eval.h"

/* The alternative that a choice's expression selects. NULL when that cannot be told, and also,
 * with *is_told set, when it selects none. `in_session` says that the scope has the past. */
const struct nm_type *nm_choice_selected(const struct nm_scope *scope, const struct nm_node *choice,
                                         bool in_session, bool *is_told);

/* These return the alternative that they put in, with its default values; or NULL. */

/* Gives a choice the alternative that its expression selects, unless it is pinned. */
struct nm_node *nm_choice_follow(const struct nm_scope *scope, struct nm_node *choice);

/* Where a size does not fit its alternative, takes the next one that derives the same size. */
struct nm_node *nm_choice_widen(struct nm_arena *arena, struct nm_node *size);

#endif
