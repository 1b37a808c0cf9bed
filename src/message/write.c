/* From a tree to its bytes. */
#include "message/integer.h"
#include "message/transforms.h"
#include "message/tree.h"

/* Writing always follows measuring. That encodes each edited transform, once, and leaves the result
 * in its `bytes`, which mean nothing otherwise. They lie here, until the next call from outside. */
static _Thread_local struct nm_arena encodings;

static size_t measure(const struct nm_node *node);
static struct nm_span encoded(struct nm_arena *arena, const struct nm_node *transform);

static size_t whole_bytes(size_t bits)
{
    return (bits + 7) / 8;
}

/* Where a run of siblings has got to. Measuring, writing and locating all step through it alike. */
struct run {
    size_t bits;
    bool after_item;
};

/* Moves to where the node starts, and returns the separator that lies just before it. */
static struct nm_span arrive(struct run *run, const struct nm_node *node)
{
    struct nm_span separator = { 0 };
    if (nm_type_is_bit_field(node->type))
        return separator;
    if (!nm_node_is_stray(node) && node->parent != NULL) {
        if (run->after_item)
            separator = node->parent->type->separator;
        run->after_item = true;
    }
    run->bits = (whole_bytes(run->bits) + separator.size) * 8;
    return separator;
}

static size_t bits_of(const struct nm_node *node)
{
    if (nm_type_is_bit_field(node->type))
        return node->missing ? 0 : node->type->bits;
    return measure(node) * 8;
}

static const struct nm_node *after(const struct nm_node *node, const struct nm_node *last)
{
    return node == last ? NULL : node->next;
}

static size_t measure_run(const struct nm_node *first, const struct nm_node *last)
{
    struct run run = { 0 };
    for (const struct nm_node *node = first; node != NULL; node = after(node, last)) {
        if (node->type->aside && first != last)
            continue;
        arrive(&run, node);
        run.bits += bits_of(node);
    }
    return whole_bytes(run.bits);
}

static size_t measure(const struct nm_node *node)
{
    if (nm_type_is_bit_field(node->type))
        return whole_bytes(bits_of(node));
    if (node->flat || nm_node_is_leaf(node))
        return node->bytes.size;
    if (node->type->kind != NM_TRANSFORM)
        return measure_run(node->first, NULL);
    ((struct nm_node *)node)->bytes = encoded(&encodings, node);
    return node->bytes.size;
}

size_t nm_nodes_size(const struct nm_node *first, const struct nm_node *last)
{
    if (encodings.used > 0)
        nm_arena_reset(&encodings);
    return measure_run(first, last);
}

size_t nm_node_size(const struct nm_node *node)
{
    return nm_nodes_size(node, node);
}

size_t nm_node_offset(const struct nm_node *node)
{
    size_t offset = 0;
    nm_arena_reset(&encodings);
    for (; node->parent != NULL && node->parent->type->kind != NM_TRANSFORM; node = node->parent) {
        struct run run = { 0 };
        for (const struct nm_node *at = node->parent->first; at != NULL; at = at->next) {
            if (!at->type->aside)
                arrive(&run, at);
            if (at == node)
                break;
            run.bits += at->type->aside ? 0 : bits_of(at);
        }
        offset += run.bits / 8;
    }
    return offset;
}

static bool lies_in(const struct nm_node *inner, const struct nm_node *outer)
{
    while (inner != NULL && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static size_t put_nodes(uint8_t *out, const struct nm_node *first, const struct nm_node *last,
                        const struct nm_node *blank);

static size_t put_node(uint8_t *out, const struct nm_node *node, const struct nm_node *blank)
{
    if (nm_node_is_leaf(node) || node->type->kind == NM_TRANSFORM ||
        (node->flat && !lies_in(blank, node))) {
        if (node == blank)
            memset(out, 0, node->bytes.size);
        else if (node->bytes.size > 0)
            memcpy(out, node->bytes.bytes, node->bytes.size);
        return node->bytes.size;
    }
    return put_nodes(out, node->first, NULL, blank);
}

static void put_bits(uint8_t *out, struct run *run, size_t count, uint64_t number)
{
    for (; count > 0; count--, run->bits++) {
        uint8_t bit = (uint8_t)((number >> (count - 1) & 1) << (7 - run->bits % 8));
        out[run->bits / 8] = run->bits % 8 == 0 ? bit : out[run->bits / 8] | bit;
    }
}

static size_t put_nodes(uint8_t *out, const struct nm_node *first, const struct nm_node *last,
                        const struct nm_node *blank)
{
    struct run run = { 0 };
    for (const struct nm_node *node = first; node != NULL; node = after(node, last)) {
        if (node->type->aside && first != last)
            continue;
        struct nm_span separator = arrive(&run, node);
        if (separator.size > 0)
            memcpy(out + run.bits / 8 - separator.size, separator.bytes, separator.size);
        if (nm_type_is_bit_field(node->type))
            put_bits(out, &run, bits_of(node), node == blank ? 0 : node->number);
        else
            run.bits += put_node(out + run.bits / 8, node, blank) * 8;
    }
    return whole_bytes(run.bits);
}

static struct nm_span encoded(struct nm_arena *arena, const struct nm_node *transform)
{
    const struct nm_node *content = transform->first;
    uint8_t *plain = NM_NEW(arena, uint8_t, measure_run(content, content) + 1);
    return nm_transform_encode(arena, transform,
                               nm_span_of(plain, put_nodes(plain, content, content, NULL)));
}

void nm_node_encode(struct nm_arena *arena, struct nm_node *transform)
{
    nm_arena_reset(&encodings);
    transform->bytes = encoded(arena, transform);
    transform->flat = true;
}

void nm_node_write(const struct nm_node *node, struct nm_buffer *out)
{
    uint8_t *room = nm_buffer_reserve(out, nm_node_size(node));
    out->size += put_nodes(room, node, node, NULL);
}

struct nm_span nm_nodes_bytes(struct nm_arena *arena, const struct nm_node *first,
                              const struct nm_node *last, const struct nm_node *blank)
{
    bool has_bytes = first != NULL && first == last && !nm_type_is_bit_field(first->type) &&
                     (first->flat || nm_node_is_leaf(first));
    if (has_bytes && !lies_in(blank, first))
        return first->bytes;
    uint8_t *bytes = NM_NEW(arena, uint8_t, nm_nodes_size(first, last) + 1);
    return nm_span_of(bytes, put_nodes(bytes, first, last, blank));
}

struct nm_span nm_node_bytes(struct nm_arena *arena, const struct nm_node *node)
{
    return nm_nodes_bytes(arena, node, node, NULL);
}

struct locator {
    void *context;
    void (*visit)(void *context, struct nm_node *leaf, size_t offset);
};

/* Inside an encoding there are no offsets, so all that lies there gets the encoding's own. */
static void locate(const struct locator *locator, struct nm_node *node, size_t offset, bool inside)
{
    if ((node->type->derived != NULL || node->type->secret != NULL) && !node->missing)
        locator->visit(locator->context, node, offset);
    inside |= node->type->kind == NM_TRANSFORM;
    struct run run = { 0 };
    for (struct nm_node *child = node->first; child != NULL; child = child->next) {
        if (child->type->aside)
            continue;
        arrive(&run, child);
        locate(locator, child, inside ? offset : offset + run.bits / 8, inside);
        run.bits += inside ? 0 : bits_of(child);
    }
}

void nm_node_locate_live(struct nm_node *root, void *context,
                         void (*visit)(void *context, struct nm_node *leaf, size_t offset))
{
    nm_arena_reset(&encodings);
    locate(&(struct locator){ context, visit }, root, 0, false);
}
