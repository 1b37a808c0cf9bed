#include "repro/pattern.h"

#include "protocol/transform.h"

#include <ctype.h>

struct walk {
    const struct nm_path *path;
    struct nm_reply_pattern *out;
    bool textual;
    bool adrift; /* bytes of unknown size were skipped, and no literal has come since */
    size_t bits; /* to be skipped, and not yet written */
};

static void add_escaped(struct nm_buffer *out, struct nm_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.bytes[i];
        if (isalnum(byte) || (byte != 0 && strchr(" :;,=/<>@_", byte) != NULL))
            nm_buffer_add_byte(out, byte);
        else
            nm_buffer_printf(out, "\\x%02x", byte);
    }
}

static void add(struct walk *walk, const char *text)
{
    if (walk->bits >= 8)
        nm_buffer_printf(&walk->out->text, ".{%zu}", walk->bits / 8);
    walk->bits %= 8;
    nm_buffer_add_text(&walk->out->text, text);
}

static bool is_literal(const struct nm_type *type)
{
    return type->kind == NM_BYTES &&
           (type->extent == NM_EXTENT_EOL ||
            ((type->extent == NM_EXTENT_LITERAL || type->key) && type->values.count > 0));
}

static void add_literal(struct walk *walk, const struct nm_type *type)
{
    if (type->extent == NM_EXTENT_EOL) {
        add(walk, "\\r?\\n");
        return;
    }
    bool grouped = type->any_case || type->values.count > 1;
    add(walk, !grouped ? "" : type->any_case ? "(?i:" : "(?:");
    for (size_t i = 0; i < type->values.count; i++) {
        add(walk, i > 0 ? "|" : "");
        add_escaped(&walk->out->text, type->values.items[i].bytes);
    }
    add(walk, grouped ? ")" : "");
}

/* Any run of the type's characters, written as ranges. */
static void add_run(struct walk *walk, const struct nm_type *type)
{
    add(walk, "[");
    for (unsigned first = 0; first < 256; first++) {
        if (!type->charset[first])
            continue;
        unsigned last = first;
        while (last < 255 && type->charset[last + 1])
            last++;
        add_escaped(&walk->out->text, nm_span_of(&(uint8_t){ (uint8_t)first }, 1));
        if (last > first) {
            add(walk, "-");
            add_escaped(&walk->out->text, nm_span_of(&(uint8_t){ (uint8_t)last }, 1));
        }
        first = last;
    }
    add(walk, "]*");
}

/* Adds what matches a leaf that ends by itself. False for any other type. */
static bool add_bounded(struct walk *walk, const struct nm_type *type)
{
    if (type->kind == NM_INTEGER && type->encoding == NM_DECIMAL)
        add(walk, "\\d+");
    else if (type->kind == NM_INTEGER && type->encoding == NM_HEXADECIMAL)
        add(walk, "[0-9a-fA-F]+");
    else if (type->kind == NM_INTEGER && type->encoding >= NM_VARINT &&
             type->encoding <= NM_BASE128)
        add(walk, "[\\x80-\\xff]*.");
    else if (type->kind == NM_TRANSFORM && type->transform->quotes)
        add(walk, "\\x22(?:[^\\x22\\x5c]|\\x5c.)*\\x22");
    else if (type->kind == NM_BYTES && type->extent == NM_EXTENT_RUN)
        add_run(walk, type);
    else if (type->fixed_bits != SIZE_MAX)
        walk->bits += type->fixed_bits;
    else
        return false;
    return true;
}

static void skip(struct walk *walk, const struct nm_type *type)
{
    if (is_literal(type)) {
        add_literal(walk, type);
        walk->adrift = false;
    } else if (type->kind == NM_RECORD) {
        for (size_t i = 0; i < type->children.count; i++)
            skip(walk, type->children.items[i]);
    } else if (!add_bounded(walk, type)) {
        add(walk, type->text ? "[^\\n]*?" : ".*?");
        walk->adrift = true;
    }
}

static bool take(struct walk *walk, const struct nm_type *type, const struct nm_type *next)
{
    if (walk->adrift || walk->bits % 8 != 0 ||
        (type->kind == NM_INTEGER && type->encoding == NM_BITS))
        return false;
    walk->out->field = type;
    add(walk, "(");
    if (add_bounded(walk, type)) {
        add(walk, ")");
        return true;
    }
    bool ends_with_line = type->text || (walk->textual && type->kind != NM_BYTES);
    add(walk, ends_with_line ? "[^\\r\\n]*?)(?:\\r|\\n|" : ".*?)(?:");
    for (size_t i = 0; i < type->stops.count; i++) {
        add_literal(walk, type->stops.items[i]);
        add(walk, "|");
    }
    if (type->stops.count == 0 && next != NULL && is_literal(next)) {
        add_literal(walk, next);
        add(walk, "|");
    }
    add(walk, "\\Z)");
    return true;
}

static bool leads_to(const struct nm_type *type, const struct nm_name *name)
{
    return nm_type_is(type, name) || nm_type_holds(type, name);
}

static bool is_size_of_next(const struct nm_type *type, const struct nm_type *next)
{
    return type->kind == NM_INTEGER && type->encoding <= NM_LITTLE_ENDIAN &&
           type->derived != NULL && type->derived->operation == NM_EXPR_SIZE &&
           next->kind == NM_BYTES && next->fixed_bits == SIZE_MAX;
}

static bool descend(struct walk *walk, const struct nm_type *type, const struct nm_type *next,
                    size_t depth);

static bool descend_record(struct walk *walk, const struct nm_type *record,
                           const struct nm_type *next, size_t depth)
{
    const struct nm_name *name = walk->path->names.items[depth];
    for (size_t i = 0; i < record->children.count; i++) {
        const struct nm_type *field = record->children.items[i];
        const struct nm_type *after =
            i + 1 < record->children.count ? record->children.items[i + 1] : next;
        if (leads_to(field, name))
            return descend(walk, field, after, depth);
        if (after != next && nm_type_is(after, name) && is_size_of_next(field, after)) {
            walk->out->size = field;
            walk->out->field = after;
            add(walk, "(.*)");
            return !walk->adrift;
        }
        skip(walk, field);
    }
    return false;
}

/* `depth` of the path's names have been met. `next` follows the type, or is NULL. */
static bool descend(struct walk *walk, const struct nm_type *type, const struct nm_type *next,
                    size_t depth)
{
    if (nm_type_is(type, walk->path->names.items[depth]) && ++depth == walk->path->names.count)
        return take(walk, type, next);
    if (type->kind == NM_RECORD)
        return descend_record(walk, type, next, depth);
    if (type->kind == NM_LIST && type->most > 1) {
        add(walk, walk->textual ? "(?:[^\\n]+\\n)*?" : ".*?");
        walk->adrift = true;
    }
    for (size_t i = 0; i < type->children.count && type->kind != NM_TRANSFORM; i++)
        if (leads_to(type->children.items[i], walk->path->names.items[depth]))
            return descend(walk, type->children.items[i], next, depth);
    return false;
}

bool nm_reply_pattern(const struct nm_protocol *protocol, const struct nm_path *path,
                      struct nm_reply_pattern *out)
{
    *out = (struct nm_reply_pattern){ 0 };
    struct walk walk = { path, out, protocol->textual };
    if (path->names.count == 0) {
        add(&walk, "(.*)");
        return true;
    }
    const struct nm_type *layout = protocol->replies.type;
    for (size_t i = 0; i < protocol->special_replies.count; i++) {
        const struct nm_type *special = protocol->special_replies.items[i].type;
        if (special != NULL && !leads_to(layout, path->names.items[0]))
            layout = special;
    }
    return descend(&walk, layout, NULL, 0);
}
