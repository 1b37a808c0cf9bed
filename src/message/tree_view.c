#include "message/tree_view.h"

#include "base/text.h"
#include "message/mask.h"
#include "protocol/transform.h"

#include <ctype.h>
#include <inttypes.h>

enum { SHOWN_BYTES = 48, INDENT = 2 };

static const char *name_of(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (nm_node_is_stray(node))
        return "stray";
    return *nm_type_label(type) == '\0' && type->transform != NULL ? type->transform->name
                                                                   : nm_type_label(type);
}

static const char *flaw_of(const struct nm_node *node)
{
    if (nm_node_is_stray(node))
        return "belongs to no field";
    if (node->missing)
        return "missing";
    if (node->cut)
        return "cut short";
    if (node->agreement == NM_DISAGREES)
        return "not its derived value";
    if (node->flawed && nm_node_is_leaf(node))
        return node->type->kind == NM_INTEGER ? "no number"
               : node->raw                    ? "cannot be decoded"
                                              : "malformed";
    return NULL;
}

static bool is_shown(const struct nm_node *node)
{
    return node->type->argument == NULL &&
           !(nm_type_is_optional(node->type) && node->first == NULL);
}

/* A container with no name adds nothing to the fields in it. */
static bool is_mere_grouping(const struct nm_node *node)
{
    bool is_item = node->parent != NULL && node->parent->type->most > 1;
    return !nm_node_is_leaf(node) && *name_of(node) == '\0' && flaw_of(node) == NULL && !is_item;
}

/* `base` is where offsets count from: the message, or the content of a transform. */
static const uint8_t *base_inside(const struct nm_node *node, const uint8_t *base)
{
    if (node->type->aside)
        return NULL;
    return node->type->kind == NM_TRANSFORM && node->first != NULL ? node->first->bytes.bytes
                                                                   : base;
}

static void add_value(const struct nm_node *node, struct nm_buffer *out)
{
    if (node->type->kind == NM_INTEGER && node->numeric) {
        nm_buffer_printf(out, node->type->is_signed ? "%" PRId64 : "%" PRIu64, node->number);
        return;
    }
    struct nm_span shown = nm_span_slice(node->bytes, 0, SHOWN_BYTES);
    size_t binary = 0;
    for (size_t i = 0; i < shown.size; i++)
        binary += !isprint(shown.bytes[i]) && !isspace(shown.bytes[i]);
    bool in_hex = binary * 3 > shown.size;
    nm_buffer_add_text(out, in_hex ? "x\"" : "\"");
    (in_hex ? nm_text_hex : nm_text_escape)(out, shown);
    nm_buffer_add_byte(out, '"');
    if (shown.size < node->bytes.size)
        nm_buffer_printf(out, "... (%zu bytes)", node->bytes.size);
}

static void add_lines(const struct nm_node *node, const uint8_t *base, size_t level,
                      const struct nm_tree_notes *notes, struct nm_buffer *out)
{
    if (notes != NULL && node->type->aside)
        return; /* a message that was read back has only the default there */
    bool has_line = nm_node_is_leaf(node) || (node->parent != NULL && !is_mere_grouping(node));
    if (has_line) {
        if (base != NULL && !node->type->aside)
            nm_buffer_printf(out, "%6zu  ", (size_t)(node->bytes.bytes - base));
        else
            nm_buffer_add_text(out, "     -  ");
        nm_buffer_add_run(out, ' ', level * INDENT);
        const char *name = name_of(node);
        nm_buffer_add_text(out, *name != '\0' || nm_node_is_leaf(node) ? name : "item");
        if (nm_node_is_leaf(node) && !node->missing && !node->type->pause) {
            nm_buffer_add_text(out, *name != '\0' ? ": " : "");
            if (notes != NULL && notes->hides(notes->context, node))
                nm_buffer_add_text(out, "<secret>");
            else
                add_value(node, out);
        } else if (node->type->transform != NULL && name != node->type->transform->name) {
            nm_buffer_printf(out, " (%s)", node->type->transform->name);
        }
        const char *flaw = flaw_of(node);
        if (flaw == NULL && notes != NULL)
            flaw = notes->remark(notes->context, node);
        if (flaw != NULL)
            nm_buffer_printf(out, NM_TREE_MARK "%s", flaw);
        nm_buffer_add_byte(out, '\n');
    }
    for (const struct nm_node *child = node->first; child != NULL; child = child->next)
        if (is_shown(child))
            add_lines(child, base_inside(node, base), level + has_line, notes, out);
}

void nm_tree_text(const struct nm_node *root, const struct nm_tree_notes *notes,
                  struct nm_buffer *out)
{
    add_lines(root, root->bytes.bytes, 0, notes, out);
}

static void set_hex(const struct nm_protocol *protocol, struct nm_span bytes, json_t *object)
{
    struct nm_buffer safe = { 0 };
    nm_mask_values(protocol, bytes, &safe);
    json_object_set_new(object, "hex", nm_json_hex(nm_buffer_span(&safe)));
    if (!nm_span_equal(nm_buffer_span(&safe), bytes))
        json_object_set_new(object, "masked", json_true());
    nm_buffer_free(&safe);
}

static void add_objects(const struct nm_protocol *protocol, const struct nm_node *node,
                        const uint8_t *base, json_t *array)
{
    json_t *fields = array;
    if (nm_node_is_leaf(node) || (node->parent != NULL && !is_mere_grouping(node))) {
        json_t *field = json_pack("{so sI}", "name", nm_json_text(name_of(node)), "size",
                                  (json_int_t)nm_node_size(node));
        if (base != NULL && !node->type->aside)
            json_object_set_new(field, "offset", json_integer(node->bytes.bytes - base));
        if (node->type->kind == NM_INTEGER && node->numeric &&
            (node->type->is_signed || node->number <= INT64_MAX))
            json_object_set_new(field, "number", json_integer((json_int_t)node->number));
        if (flaw_of(node) != NULL)
            json_object_set_new(field, "flaw", json_string(flaw_of(node)));
        if (nm_node_is_leaf(node))
            set_hex(protocol, node->bytes, field);
        else
            json_object_set_new(field, "fields", fields = json_array());
        json_array_append_new(array, field);
    }
    for (const struct nm_node *child = node->first; child != NULL; child = child->next)
        if (is_shown(child))
            add_objects(protocol, child, base_inside(node, base), fields);
}

void nm_tree_json(const struct nm_protocol *protocol, const struct nm_node *root, json_t *object)
{
    json_t *fields = json_array();
    add_objects(protocol, root, root->bytes.bytes, fields);
    set_hex(protocol, root->bytes, object);
    json_object_set_new(object, "fields", fields);
}
