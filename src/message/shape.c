#include "message/shape.h"

#include "base/cursor.h"
#include "message/integer.h"
#include "message/transforms.h"
#include "message/tree.h"

#include <ctype.h>
#include <inttypes.h>

static size_t place_in_parent(const struct nm_node *node)
{
    const struct nm_type *parent = node->parent->type, *type = node->type;
    if (parent->kind == NM_LIST)
        return type->kind == parent->children.items[0]->kind && !nm_node_is_stray(node)
                   ? 0
                   : NM_NOT_FOUND;
    size_t namesake = NM_NOT_FOUND;
    for (size_t i = 0; i < parent->children.count; i++) {
        const struct nm_type *child = parent->children.items[i];
        if (child == type)
            return i;
        if (*nm_type_label(type) != '\0' && nm_type_label(child) == nm_type_label(type))
            namesake = i;
    }
    return namesake;
}

bool nm_shape_is_needed(const struct nm_node *root)
{
    const struct nm_node *node = root;
    while (node != NULL && node->type->chooser == NULL)
        node = nm_node_walk(root, node);
    return node != NULL;
}

void nm_shape_write(const struct nm_node *root, struct nm_buffer *out)
{
    if (root->missing && nm_node_is_leaf(root)) {
        nm_buffer_add_byte(out, '-');
    } else if (nm_type_is_bit_field(root->type)) {
        nm_buffer_printf(out, "#%" PRIu64, root->number);
    } else if (nm_node_is_leaf(root) || root->type->aside) {
        nm_buffer_printf(out, "%zu", root->type->aside ? 0 : nm_node_size(root));
    } else if (root->type->kind == NM_TRANSFORM) {
        nm_buffer_printf(out, "%zu", nm_node_size(root));
        if (root->first != NULL) {
            nm_buffer_add_byte(out, '[');
            nm_shape_write(root->first, out);
            nm_buffer_add_byte(out, ']');
        }
    } else {
        nm_buffer_add_text(out, root->pin == NM_PIN_VALUE ? "!(" : "(");
        for (const struct nm_node *child = root->first; child != NULL; child = child->next) {
            size_t place = place_in_parent(child);
            nm_buffer_add_text(out, child == root->first ? "" : " ");
            if (place == NM_NOT_FOUND) {
                nm_buffer_printf(out, "~%zu", nm_node_size(child));
                continue;
            }
            nm_buffer_printf(out, "%zu:", place);
            nm_shape_write(child, out);
        }
        nm_buffer_add_byte(out, ')');
    }
}

/* A transform whose content is yet to be read. */
struct postponed {
    struct nm_node *node;
    struct nm_span shape;
};

struct reader {
    struct nm_arena *arena;
    struct nm_cursor shape, bytes;
    size_t bits; /* of bit fields whose bytes have not been passed yet */
    NM_ARRAY(struct postponed) transforms;
};

static bool accept(struct reader *reader, char mark)
{
    return nm_span_starts_with(nm_cursor_rest(&reader->shape), nm_span_of(&mark, 1)) &&
           nm_cursor_skip(&reader->shape, 1);
}

static bool read_number(struct reader *reader, uint64_t *out)
{
    struct nm_span rest = nm_cursor_rest(&reader->shape), digits;
    size_t size = 0;
    while (size < rest.size && isdigit(rest.bytes[size]))
        size++;
    return nm_cursor_take(&reader->shape, size, &digits) && nm_span_to_number(digits, 10, out);
}

static bool pass_bits(struct reader *reader)
{
    size_t size = (reader->bits + 7) / 8;
    reader->bits = 0;
    return nm_cursor_skip(&reader->bytes, size);
}

static bool read_node(struct reader *reader, struct nm_node *node);

static bool read_children(struct reader *reader, struct nm_node *node)
{
    const struct nm_type *type = node->type;
    struct nm_node *last = NULL;
    for (size_t items = 0; !accept(reader, ')'); accept(reader, ' ')) {
        const struct nm_type *child_type = &nm_stray_type;
        uint64_t place = 0;
        if (!accept(reader, '~')) {
            if (!read_number(reader, &place) || place >= type->children.count ||
                !accept(reader, ':'))
                return false;
            child_type = type->children.items[place];
            if (items++ > 0 && !nm_cursor_skip(&reader->bytes, type->separator.size))
                return false;
        }
        nm_node_append(node, &last, nm_node_new(reader->arena, child_type));
        if (!read_node(reader, last))
            return false;
    }
    return pass_bits(reader);
}

/* A mutation may have put a transform before its key, so its content waits for the other fields. */
static bool postpone_content(struct reader *reader, struct nm_node *node, struct nm_span bytes)
{
    struct nm_span rest = nm_cursor_rest(&reader->shape);
    size_t size = 0;
    for (size_t depth = 1; depth > 0 && size < rest.size; size++)
        depth = depth + (rest.bytes[size] == '[') - (rest.bytes[size] == ']');
    node->bytes = bytes;
    node->flat = true;
    NM_ARENA_PUSH(reader->arena, reader->transforms,
                  (struct postponed){ node, nm_span_slice(rest, 0, size) });
    return node->type->kind == NM_TRANSFORM && nm_cursor_skip(&reader->shape, size);
}

static bool read_content(struct reader *reader, struct postponed transform)
{
    struct nm_node *node = transform.node;
    struct nm_coding coding = { .arena = reader->arena, .in = node->bytes };
    nm_transform_add_arguments(&(struct nm_scope){ .arena = reader->arena }, node, false);
    if (!nm_transform_decode(node, &coding))
        return false;
    reader->shape = nm_cursor_over(transform.shape);
    reader->bytes = nm_cursor_over(coding.out);
    nm_node_insert(node, 0, nm_node_new(reader->arena, node->type->children.items[0]));
    return read_node(reader, node->first) && accept(reader, ']');
}

static bool read_node(struct reader *reader, struct nm_node *node)
{
    const struct nm_type *type = node->type;
    uint64_t number = 0;
    struct nm_span bytes;
    if (accept(reader, '-')) {
        node->missing = node->flawed = true;
        return true;
    }
    if (nm_type_is_bit_field(type)) {
        if (!accept(reader, '#') || !read_number(reader, &number))
            return false;
        nm_node_store_number(reader->arena, node, number);
        reader->bits += type->bits;
        return true;
    }
    if (!pass_bits(reader))
        return false;
    if (type->chooser != NULL && accept(reader, '!'))
        node->pin = NM_PIN_VALUE;
    if (accept(reader, '('))
        return !nm_type_is_leaf(type) && type->kind != NM_TRANSFORM && read_children(reader, node);
    if (!read_number(reader, &number) || !nm_cursor_take(&reader->bytes, number, &bytes))
        return false;
    if (accept(reader, '['))
        return postpone_content(reader, node, bytes);
    nm_node_store_bytes(node, bytes);
    return true;
}

struct nm_node *nm_shape_read(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_span shape, struct nm_span bytes)
{
    struct reader reader = { arena, nm_cursor_over(shape), nm_cursor_over(bytes) };
    struct nm_node *root = nm_node_new(arena, type);
    bool is_read = read_node(&reader, root);
    for (size_t i = 0; is_read && i < reader.transforms.count; i++)
        is_read = read_content(&reader, reader.transforms.items[i]);
    /* They keep the encoding that they were stored with. */
    for (size_t i = 0; i < reader.transforms.count; i++)
        reader.transforms.items[i].node->flat = true;
    return is_read && nm_span_equal(nm_node_bytes(arena, root), bytes) ? root : NULL;
}
