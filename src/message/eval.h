/* Following paths and computing expressions. */
#ifndef NM_MESSAGE_EVAL_H
#define NM_MESSAGE_EVAL_H

#include "message/node.h"
#include "protocol/hook.h"

struct nm_scope {
    struct nm_arena *arena;              /* for computed bytes */
    const struct nm_node *node;          /* names are looked up from here; it is `this` */
    const struct nm_node *field;         /* the derived field being computed, or NULL */
    const struct nm_event *before;       /* the latest event of the past, or NULL */
    const struct nm_hook_context *hooks; /* NULL: hooks with state, and chance, are unknowable */
};

/* The scope in which a rule sees a field of one of a session's messages. */
struct nm_scope nm_scope_of(struct nm_arena *arena, const struct nm_event *event,
                            const struct nm_node *node);

struct nm_value nm_eval(const struct nm_scope *scope, const struct nm_expr *expr);

struct nm_value nm_value_of(struct nm_arena *arena, const struct nm_node *node);

/* As numbers if both are; otherwise as bytes, in any case if either is a field that says so. */
bool nm_value_equal(const struct nm_value *a, const struct nm_value *b);
bool nm_value_in(const struct nm_value *value, const struct nm_constants *set);

/* Of two numbers: negative, zero or positive, as the first is less, the same or greater. */
int nm_value_order(const struct nm_value *a, const struct nm_value *b);

/* Is the expression's value a number, rather than text that happens to be digits? */
bool nm_value_is_integer(const struct nm_value *value, const struct nm_expr *expr);

/* Every field that a path matches, in order, missing ones included:
 *
 *     struct nm_matches matches = nm_select(&scope, path);
 *     for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;) */
struct nm_matches {
    const struct nm_path *path;
    const struct nm_node *within, *at;
    enum nm_presence presence; /* NM_UNKNOWABLE: the place to look in could not be found */
};

struct nm_matches nm_select(const struct nm_scope *scope, const struct nm_path *path);
struct nm_node *nm_matches_next(struct nm_matches *matches);

/* The one field that a path means as a value: a direct child before a deeper one. Or NULL. */
struct nm_node *nm_matches_best(struct nm_matches *matches);
struct nm_node *nm_resolve(const struct nm_scope *scope, const struct nm_path *path);

/* Fills in the derived fields of a tree, in place, as their pins say. scope->node is its root. A
 * field whose value cannot be had keeps the one it has. Choices follow their expressions, or take
 * a longer form for a size that does not fit, and transforms are encoded. */
void nm_derive(const struct nm_scope *scope, struct nm_node *root);

/* Sets the agreement of each derived field of a parsed tree. */
void nm_check_derived(const struct nm_scope *scope, struct nm_node *root);

#endif
