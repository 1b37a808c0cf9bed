#include "mutate/view.h"

#include "message/integer.h"

static bool is_bit_field(const struct nm_node *node)
{
    return nm_type_is_bit_field(node->type) && !node->missing;
}

struct nm_view nm_view_of(struct nm_arena *arena, const struct nm_step *step)
{
    struct nm_view view = { *step };
    struct nm_buffer bytes = { 0 };
    /* Settling can give a choice another alternative, and places must be those of the step. */
    const struct nm_node *root = view.step.root = nm_step_settle(arena, step);
    size_t place = 0;
    for (const struct nm_node *node = root; node != NULL;
         node = nm_node_walk(root, node), place++) {
        if (!nm_node_is_leaf(node))
            continue;
        size_t at = bytes.size;
        if (is_bit_field(node))
            nm_buffer_add_big_endian(&bytes, (node->type->bits + 7) / 8, node->number);
        else
            nm_buffer_add(&bytes, node->bytes);
        NM_ARENA_PUSH(
            arena, view.leaves,
            (struct nm_view_leaf){ node, place, at, bytes.size - at, nm_node_is_fixed(node) });
    }
    view.bytes = nm_arena_copy(arena, nm_buffer_span(&bytes));
    nm_buffer_free(&bytes);
    return view;
}

bool nm_view_leaf_is_value(const struct nm_view_leaf *leaf)
{
    const struct nm_type *type = leaf->node->type;
    return !leaf->is_locked && type->head == NM_CONTENT && type->derived == NULL &&
           type->extent != NM_EXTENT_EOL;
}

bool nm_view_leaf_can_grow(const struct nm_view_leaf *leaf)
{
    const struct nm_type *type = leaf->node->type;
    return nm_view_leaf_is_value(leaf) &&
           (leaf->node->raw || (type->kind == NM_BYTES && type->extent != NM_EXTENT_FIXED));
}

const struct nm_view_leaf *nm_view_leaf_of(const struct nm_view *view, size_t at, size_t size)
{
    for (size_t i = 0; i < view->leaves.count; i++) {
        const struct nm_view_leaf *leaf = &view->leaves.items[i];
        size_t end = leaf->at + leaf->size;
        if (at < end || (at == end && size == 0 && nm_view_leaf_can_grow(leaf)))
            return leaf;
    }
    return NULL;
}

static void set_leaf(struct nm_arena *arena, struct nm_node *node, struct nm_span bytes)
{
    if (!is_bit_field(node)) {
        nm_node_set_bytes(arena, node, bytes);
        return;
    }
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.bytes[i];
    nm_node_set_number(arena, node, number);
}

/* Bytes keep their leaves where the size stays. Otherwise the first leaf gets all the new ones. */
static void splice_leaf(const struct nm_view *view, const struct nm_view_leaf *leaf, bool is_first,
                        struct nm_splice splice, struct nm_buffer *out)
{
    size_t from = NM_MAX(splice.at, leaf->at);
    size_t end = NM_MIN(splice.at + splice.size, leaf->at + leaf->size);
    struct nm_span with = splice.with.size == splice.size
                              ? nm_span_slice(splice.with, from - splice.at, end - from)
                          : is_first ? splice.with
                                     : NM_SPAN("");
    nm_buffer_replace(out, 0, SIZE_MAX, nm_span_slice(view->bytes, leaf->at, leaf->size));
    nm_buffer_replace(out, from - leaf->at, end - from, with);
}

bool nm_view_splice(const struct nm_view *view, struct nm_splice splice, struct nm_arena *arena,
                    struct nm_step *out)
{
    const struct nm_view_leaf *first = nm_view_leaf_of(view, splice.at, splice.size);
    const struct nm_view_leaf *end = view->leaves.items + view->leaves.count;
    if (first == NULL)
        return false;
    *out = nm_step_clone(arena, &view->step);
    struct nm_buffer bytes = { 0 };
    struct nm_node *node = out->root;
    size_t place = 0;
    bool changes = false, is_locked = false;
    for (const struct nm_view_leaf *leaf = first;
         leaf == first || (leaf < end && leaf->at < splice.at + splice.size); leaf++) {
        splice_leaf(view, leaf, leaf == first, splice, &bytes);
        for (; node != NULL && place < leaf->place; place++)
            node = nm_node_walk(out->root, node);
        if (node == NULL || !nm_node_is_leaf(node) ||
            nm_span_equal(nm_buffer_span(&bytes), nm_span_slice(view->bytes, leaf->at, leaf->size)))
            continue;
        changes = true;
        is_locked |= leaf->is_locked;
        set_leaf(arena, node, nm_buffer_span(&bytes));
    }
    nm_buffer_free(&bytes);
    return changes && !is_locked;
}
