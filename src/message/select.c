/* Following paths. */
#include "message/eval.h"
#include "message/session.h"

/* An optional field's name is on its item, so this looks through that list. */
static bool answers_to(const struct nm_type *type, const struct nm_name *name)
{
    return nm_type_is(type, name) ||
           (nm_type_is_optional(type) && nm_type_is(type->children.items[0], name));
}

static struct nm_node *own_field(const struct nm_node *record, const struct nm_name *name)
{
    if (record->type->kind != NM_RECORD || !nm_type_holds(record->type, name))
        return NULL;
    struct nm_node *child = record->first;
    while (child != NULL && !answers_to(child->type, name))
        child = child->next;
    return child;
}

/* The subtree in which a name is to be sought. */
static const struct nm_node *look_up(const struct nm_scope *scope, const struct nm_name *name)
{
    if (scope->field == NULL && nm_type_is(scope->node->type, name))
        return scope->node;
    for (const struct nm_node *node = scope->node; node != NULL; node = node->parent) {
        const struct nm_node *field = own_field(node, name);
        if (field != NULL)
            return field;
        if (nm_type_is(node->type, name))
            return node;
    }
    const struct nm_node *node = scope->node;
    while (node != NULL && !nm_type_holds(node->type, name))
        node = node->parent;
    return node;
}

static const struct nm_node *following_item(const struct nm_node *node)
{
    while (node->parent != NULL && node->parent->type->most <= 1)
        node = node->parent;
    do
        node = node->next;
    while (node != NULL && nm_node_is_stray(node));
    return node;
}

static const struct nm_node *remembered(const struct nm_scope *scope, const struct nm_path *path,
                                        enum nm_presence *presence)
{
    const struct nm_event *before = scope->before;
    if (before != NULL && before->memory != NULL && before->memory[path->slot] != NULL)
        return before->memory[path->slot]->root;
    if (path->origin == NM_FROM_REPLY && (before == NULL || !before->any_reply))
        *presence = NM_UNKNOWABLE;
    return NULL;
}

struct nm_matches nm_select(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = { .path = path };
    const struct nm_node *node = scope->node;
    switch (path->origin) {
    case NM_FROM_SCOPE:
        node = look_up(scope, path->names.items[0]);
        break;
    case NM_FROM_THIS:
        break;
    case NM_FROM_MESSAGE:
        while (node->parent != NULL)
            node = node->parent;
        break;
    case NM_FROM_REST:
        node = (scope->field != NULL ? scope->field : node)->next;
        break;
    case NM_FROM_FOLLOWING:
        node = following_item(scope->field != NULL ? scope->field : node);
        break;
    case NM_FROM_SENT:
    case NM_FROM_REPLY:
        node = remembered(scope, path, &matches.presence);
        break;
    }
    matches.within = matches.at = node;
    return matches;
}

/* Do the nodes above it, as far as `within`, have the path's other names, in order? */
static bool lies_on_path(const struct nm_matches *matches, const struct nm_node *node)
{
    size_t left = matches->path->names.count - 1;
    while (left > 0 && node != matches->within) {
        node = node->parent;
        left -= nm_type_is(node->type, matches->path->names.items[left - 1]);
    }
    return left == 0;
}

struct nm_node *nm_matches_next(struct nm_matches *matches)
{
    const struct nm_path *path = matches->path;
    const struct nm_node *node = matches->at;
    if (path->names.count == 0) {
        matches->at = NULL;
        return (struct nm_node *)node;
    }
    const struct nm_name *name = path->names.items[path->names.count - 1];
    for (; node != NULL; node = matches->at) {
        bool holds = nm_type_holds(node->type, name);
        if (holds && node->first == NULL && (node->raw || node->flawed))
            matches->presence = NM_UNKNOWABLE;
        matches->at = (holds ? nm_node_walk : nm_node_skip)(matches->within, node);
        bool is_origin = node == matches->within && path->origin == NM_FROM_THIS;
        if (nm_type_is(node->type, name) && !is_origin && lies_on_path(matches, node))
            return (struct nm_node *)node;
    }
    return NULL;
}

struct nm_node *nm_matches_best(struct nm_matches *matches)
{
    struct nm_node *first = nm_matches_next(matches);
    const struct nm_path *path = matches->path;
    if (first == NULL || first == matches->within || path->names.count == 0)
        return first;

    /* The first in order may be nested in an earlier sibling of the one that is meant. */
    const struct nm_name *name = path->names.items[path->names.count - 1];
    struct nm_node *best = first;
    for (const struct nm_node *above = first; above != matches->within;) {
        above = above->parent;
        struct nm_node *field = own_field(above, name);
        if (field != NULL && nm_type_is(field->type, name) && lies_on_path(matches, field))
            best = field;
    }
    return best;
}

struct nm_node *nm_resolve(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = nm_select(scope, path);
    return nm_matches_best(&matches);
}
