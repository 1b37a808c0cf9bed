/* A message as one run of bytes, for changes that pay no heed to where its fields are cut. It holds
 * each leaf's own bytes, so what lies inside an encoding is seen decoded. */
#ifndef NM_MUTATE_VIEW_H
#define NM_MUTATE_VIEW_H

#include "message/case.h"

struct nm_view_leaf {
    const struct nm_node *node;
    size_t place; /* in the walk of the tree */
    size_t at, size;
    bool is_locked; /* never to be changed */
};

struct nm_view {
    struct nm_step step;
    struct nm_span bytes; /* with sizes and checksums filled in */
    NM_ARRAY(struct nm_view_leaf) leaves;
};

/* Puts `with` in the place of `size` bytes. */
struct nm_splice {
    size_t at, size;
    struct nm_span with;
};

/* It lives in the arena, and needs the step's tree to outlive it. */
struct nm_view nm_view_of(struct nm_arena *arena, const struct nm_step *step);

/* The leaf that a splice starts in, or NULL. New bytes go at the end of a value, where they can. */
const struct nm_view_leaf *nm_view_leaf_of(const struct nm_view *view, size_t at, size_t size);

/* Is it the user's data: no marker, and nothing that is worked out from other fields? */
bool nm_view_leaf_is_value(const struct nm_view_leaf *leaf);
/* Is it such a value, and of any length? */
bool nm_view_leaf_can_grow(const struct nm_view_leaf *leaf);

/* A changed copy of the step. Derived fields stay live unless they are changed themselves. False
 * when nothing would change, or something locked would. */
NM_MUST_USE bool nm_view_splice(const struct nm_view *view, struct nm_splice splice,
                                struct nm_arena *arena, struct nm_step *out);

#endif
