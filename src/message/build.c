/* Valid trees, from a type's defaults. */
#include "message/parse.h"
#include "message/tree.h"
#include "protocol/abnf.h"

static size_t pick(struct nm_rng *rng, size_t count)
{
    return rng != NULL && count > 1 ? nm_rng_below(rng, count) : 0;
}

static uint64_t pick_in_range(struct nm_rng *rng, const struct nm_constant *range)
{
    if (rng == NULL || range->last == range->number)
        return range->number;
    uint64_t span = range->last - range->number, draw = nm_rng_next(rng);
    return range->number + (span == UINT64_MAX ? draw : draw % (span + 1));
}

static struct nm_span generated(struct nm_arena *arena, const struct nm_abnf_syntax *syntax,
                                struct nm_rng *rng)
{
    /* Kept from call to call, so that varying a message allocates nothing. */
    static _Thread_local struct nm_buffer text;
    nm_buffer_clear(&text);
    nm_abnf_generate(syntax, rng, &text);
    return nm_arena_copy(arena, nm_buffer_span(&text));
}

static void fill_leaf(struct nm_arena *arena, struct nm_node *node, struct nm_rng *rng)
{
    const struct nm_type *type = node->type;
    node->missing = type->argument != NULL;
    if (type->values.count > 0) {
        const struct nm_constant *value = &type->values.items[pick(rng, type->values.count)];
        if (type->kind == NM_INTEGER || value->last != value->number)
            nm_node_store_number(arena, node, pick_in_range(rng, value));
        else
            node->bytes = value->bytes;
    } else if (type->kind == NM_INTEGER) {
        nm_node_store_number(arena, node, 0);
    } else if (type->extent == NM_EXTENT_FIXED) {
        uint8_t *bytes = NM_NEW(arena, uint8_t, type->width + 1);
        node->bytes = nm_span_of(memset(bytes, type->text ? 'a' : 0, type->width), type->width);
    }
}

static void fill_list(struct nm_arena *arena, struct nm_node *node, struct nm_rng *rng)
{
    const struct nm_type *type = node->type;
    const struct nm_items *items = &type->lists.items[pick(rng, type->lists.count)];
    struct nm_node *last = NULL;
    for (size_t i = 0, count = 0; i < items->count; i++) {
        if (items->items[i].maybe && pick(rng, 2) == 0)
            continue;
        struct nm_node *item = nm_node_build(arena, items->items[i].type, rng);
        if (type->any_order && rng != NULL)
            nm_node_insert(node, pick(rng, ++count), item);
        else
            nm_node_append(node, &last, item);
    }
}

static struct nm_node *from_bytes(struct nm_arena *arena, const struct nm_type *type,
                                  struct nm_span bytes)
{
    return nm_parse(arena, type, bytes, true).root;
}

struct nm_node *nm_node_build(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_rng *rng)
{
    if (type->like != NULL && pick(rng, 2) == 1)
        return from_bytes(arena, type, generated(arena, type->like, rng));
    if (!nm_type_is_leaf(type) && type->values.count > 0)
        return from_bytes(arena, type, type->values.items[pick(rng, type->values.count)].bytes);

    struct nm_node *node = nm_node_new(arena, type), *last = NULL;
    if (nm_type_is_leaf(type)) {
        fill_leaf(arena, node, rng);
    } else if (type->kind == NM_LIST) {
        fill_list(arena, node, rng);
    } else if (type->kind == NM_CHOICE) {
        const struct nm_type *alternative = type->usual.items[pick(rng, type->usual.count)];
        if (alternative->spelled_out)
            return from_bytes(arena, type, alternative->values.items[0].bytes);
        nm_node_append(node, &last, nm_node_build(arena, alternative, rng));
    } else {
        for (size_t i = 0; i < type->children.count; i++)
            nm_node_append(node, &last, nm_node_build(arena, type->children.items[i], rng));
    }
    return node;
}

struct nm_node *nm_node_build_item(struct nm_arena *arena, const struct nm_type *list,
                                   struct nm_rng *rng)
{
    const struct nm_type *item = list->children.items[0];
    if (list->lists.count > 0 && pick(rng, 2) == 0) {
        const struct nm_items *items = &list->lists.items[pick(rng, list->lists.count)];
        if (items->count > 0)
            item = items->items[pick(rng, items->count)].type;
    }
    return nm_node_build(arena, item, rng);
}
