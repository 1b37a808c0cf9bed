#include "repro/fields.h"

#include "base/text.h"
#include "message/eval.h"
#include "repro/pattern.h"
#include "repro/runtime.h"

#include <inttypes.h>

/* Placing a field costs a pass over the message. */
enum { MOST_FIELDS_TRIED = 256 };

/* A Python expression. It has no text when the value is absent, or cannot be computed there. */
struct code {
    const char *text;
    bool is_number;
    bool is_live; /* it may differ from what was stored */
};

struct translator {
    const struct nm_script_step *step;
    struct nm_scope scope;
};

struct range {
    size_t from, to;
};

#define CODE(t, number, live, ...)                                                                 \
    ((struct code){ nm_arena_format((t)->step->arena, __VA_ARGS__), (number), (live) })

static struct code translate(const struct translator *t, const struct nm_expr *expr);

static const char *take_text(struct nm_arena *arena, struct nm_buffer *buffer)
{
    const char *text = nm_arena_text(arena, nm_buffer_span(buffer));
    nm_buffer_free(buffer);
    return text;
}

static const char *literal(struct nm_arena *arena, struct nm_span bytes)
{
    struct nm_buffer text = { 0 };
    nm_buffer_add_text(&text, "b\"");
    nm_text_escape(&text, bytes);
    nm_buffer_add_byte(&text, '"');
    return take_text(arena, &text);
}

/* Where a node lies in the message: the byte that changes when its own first byte does. That holds
 * whatever separators and bit fields come before it. */
static struct range range_of(const struct nm_script_step *step, const struct nm_node *node)
{
    if (node == step->tree)
        return (struct range){ 0, step->bytes.size };
    struct nm_arena arena = { 0 };
    struct nm_node *root = nm_node_clone(&arena, step->tree);
    struct nm_node *twin = root;
    for (const struct nm_node *at = step->tree; at != node; at = nm_node_walk(step->tree, at))
        twin = nm_node_walk(root, twin);
    nm_node_set_bytes(&arena, twin, NM_SPAN("0"));
    struct nm_span one = nm_arena_copy(&arena, nm_node_bytes(&arena, root));
    nm_node_set_bytes(&arena, twin, NM_SPAN("1"));
    struct nm_span other = nm_node_bytes(&arena, root);
    size_t offset = 0;
    while (offset < NM_MIN(one.size, other.size) && one.bytes[offset] == other.bytes[offset])
        offset++;
    nm_arena_free(&arena);
    return (struct range){ offset, offset + nm_node_size(node) };
}

static bool lies_in(const struct nm_script_variable *variable, struct range range)
{
    return variable->offset >= range.from && variable->offset + variable->stored.size <= range.to;
}

static void add_range(const struct nm_script_step *step, struct nm_span bytes, struct range range,
                      const char *separator, size_t *count, struct nm_buffer *out)
{
    for (size_t i = 0; i < step->own.count; i++) {
        const struct nm_script_variable *variable = &step->own.items[i];
        if (!lies_in(variable, range))
            continue;
        nm_script_add_bytes(out, nm_span_slice(bytes, range.from, variable->offset - range.from),
                            separator, count);
        nm_buffer_printf(out, "%s%s", (*count)++ > 0 ? separator : "", variable->name);
        range.from = variable->offset + variable->stored.size;
    }
    nm_script_add_bytes(out, nm_span_slice(bytes, range.from, range.to - range.from), separator,
                        count);
}

void nm_script_add_range(const struct nm_script_step *step, size_t from, size_t to,
                         const char *separator, size_t *count, struct nm_buffer *out)
{
    add_range(step, step->bytes, (struct range){ from, to }, separator, count, out);
}

/* False unless the expression names bytes of this message. */
static bool local_range(const struct translator *t, const struct nm_expr *expr, struct range *out)
{
    if (expr->operation != NM_EXPR_FIELD || (expr->uses & (NM_USES_SENT | NM_USES_REPLY)))
        return false;
    if (expr->path->origin == NM_FROM_REST && t->scope.field != NULL) {
        *out = (struct range){ range_of(t->step, t->scope.field).to,
                               range_of(t->step, t->scope.field->parent).to };
        return true;
    }
    const struct nm_node *first = nm_resolve(&t->scope, expr->path);
    const struct nm_node *last = expr->last ? nm_resolve(&t->scope, expr->last) : first;
    if (first == NULL || last == NULL)
        return false;
    *out = (struct range){ range_of(t->step, first).from, range_of(t->step, last).to };
    return out->from <= out->to;
}

static struct code as_bytes(const struct translator *t, struct code code)
{
    if (code.text == NULL || !code.is_number)
        return code;
    return CODE(t, false, code.is_live, "b\"%%d\" %% (%s)", code.text);
}

static struct code as_number(const struct translator *t, struct code code)
{
    if (code.text == NULL || code.is_number)
        return code;
    return CODE(t, true, code.is_live, "int(%s)", code.text);
}

static const char *byte_order(const struct nm_type *type)
{
    return type->encoding == NM_LITTLE_ENDIAN ? "little" : "big";
}

static struct code decode(const struct translator *t, const struct nm_type *type, struct code bytes)
{
    if (type == NULL || type->kind != NM_INTEGER)
        return bytes;
    switch (type->encoding) {
    case NM_DECIMAL:
        return as_number(t, bytes);
    case NM_HEXADECIMAL:
        return CODE(t, true, true, "int(%s, 16)", bytes.text);
    case NM_VARINT:
        return CODE(t, true, true, "unvarint(%s)", bytes.text);
    default:
        return CODE(t, true, true, "int.from_bytes(%s, \"%s\")", bytes.text, byte_order(type));
    }
}

static struct code encode(const struct translator *t, const struct nm_type *type, struct code value)
{
    if (!value.is_number)
        return value;
    if (type->kind != NM_INTEGER)
        return type->extent == NM_EXTENT_FIXED
                   ? CODE(t, false, true, "pack(%s, %zu, \"big\")", value.text, type->width)
                   : as_bytes(t, value);
    switch (type->encoding) {
    case NM_DECIMAL:
    case NM_HEXADECIMAL:
        return CODE(t, false, true, "b\"%%0%zu%c\" %% (%s)", NM_MAX(type->width, 1),
                    type->encoding == NM_DECIMAL ? 'd' : 'x', value.text);
    case NM_VARINT:
        return CODE(t, false, true, "varint(%s)", value.text);
    default:
        return CODE(t, false, true, "pack(%s, %zu, \"%s\")", value.text, type->width,
                    byte_order(type));
    }
}

static struct code translate_reply(const struct translator *t, const struct nm_path *path)
{
    const struct nm_protocol *protocol = t->step->protocol;
    struct nm_reply_pattern pattern;
    struct code code = { 0 };
    if (nm_reply_pattern(protocol, path, &pattern)) {
        struct nm_buffer names = { 0 };
        for (size_t i = 0; path->messages != NULL && i <= protocol->message_count; i++)
            if (path->messages[i])
                nm_buffer_printf(&names, ", \"%s\"", protocol->messages[i].name);
        if (path->messages != NULL && names.size == 0)
            nm_buffer_add_text(&names, ", \"greeting\"");
        code = CODE(t, false, true, "reply(c, rb\"%s\"%s)", nm_buffer_text(&pattern.text),
                    take_text(t->step->arena, &names));
        if (pattern.size != NULL)
            code = CODE(t, false, true, "sized(%s, %zu, \"%s\")", code.text, pattern.size->width,
                        byte_order(pattern.size));
        code = decode(t, pattern.field, code);
    }
    nm_buffer_free(&pattern.text);
    return code;
}

/* A copy of an earlier message's token is known by its stored value. */
static struct code translate_stored(const struct translator *t, const struct nm_expr *expr)
{
    struct nm_scope scope = t->scope;
    if (expr->operation == NM_EXPR_CONSTANT)
        scope.field = NULL; /* a field gets a secret only from a session */
    struct nm_value value = nm_eval(&scope, expr);
    if (value.presence != NM_KNOWN)
        return (struct code){ 0 };
    const struct nm_script_variables *earlier = &t->step->earlier;
    for (size_t i = earlier->count; i > 0 && (expr->uses & NM_USES_SENT) && value.node; i--)
        if (nm_span_equal(earlier->items[i - 1].stored, value.bytes))
            return decode(t, value.node->type,
                          CODE(t, false, true, "%s", earlier->items[i - 1].name));
    bool is_text = value.node ? value.node->type->kind != NM_INTEGER
                              : nm_span_starts_with(expr->source, NM_SPAN("\""));
    if (value.numeric && !is_text)
        return CODE(t, true, false, "%" PRIu64, value.number);
    return (struct code){ literal(t->step->arena, value.bytes) };
}

static struct code translate_bytes(const struct translator *t, struct range range)
{
    const struct nm_script_step *step = t->step;
    struct nm_buffer bytes = { 0 };
    nm_buffer_add(&bytes, step->bytes);
    if (t->scope.field != NULL) { /* a checksum reads its own field as zeroes */
        struct range own = range_of(step, t->scope.field);
        for (size_t at = own.from; at < NM_MIN(own.to, bytes.size); at++)
            bytes.bytes[at] = 0;
    }
    struct nm_buffer parts = { 0 };
    size_t count = 0;
    add_range(step, nm_buffer_span(&bytes), range, ", ", &count, &parts);
    nm_buffer_free(&bytes);
    bool is_live = false;
    for (size_t i = 0; i < step->own.count; i++)
        is_live |= lies_in(&step->own.items[i], range);
    return CODE(t, false, is_live, count == 1 ? "%s" : "join(%s)", take_text(step->arena, &parts));
}

static struct code translate_field(const struct translator *t, const struct nm_expr *expr)
{
    if (expr->path->origin == NM_FROM_REPLY)
        return translate_reply(t, expr->path);
    struct range range;
    if (!local_range(t, expr, &range))
        return translate_stored(t, expr);
    struct code bytes = translate_bytes(t, range);
    const struct nm_node *node = nm_eval(&t->scope, expr).node;
    if (node == NULL || node->type->kind != NM_INTEGER)
        return bytes;
    return bytes.is_live ? decode(t, node->type, bytes) : translate_stored(t, expr);
}

static struct code translate_size(const struct translator *t, const struct nm_expr *expr)
{
    struct range range;
    if (!local_range(t, expr->args[0], &range)) {
        struct code bytes = as_bytes(t, translate(t, expr->args[0]));
        return bytes.is_live ? CODE(t, true, true, "len(%s)", bytes.text)
                             : translate_stored(t, expr);
    }
    struct nm_buffer terms = { 0 };
    size_t fixed = range.to - range.from;
    for (size_t i = 0; i < t->step->own.count; i++) {
        const struct nm_script_variable *variable = &t->step->own.items[i];
        if (lies_in(variable, range) && !variable->has_fixed_size) {
            fixed -= variable->stored.size;
            nm_buffer_printf(&terms, " + len(%s)", variable->name);
        }
    }
    const char *more = take_text(t->step->arena, &terms);
    return CODE(t, true, more[0] != 0, "(%zu%s)", fixed, more);
}

static struct code translate_checksum(const struct translator *t, const struct nm_expr *expr)
{
    bool gives_number;
    if (!nm_script_has_checksum(expr->hook->name, &gives_number))
        return (struct code){ 0 };
    struct code all = { "" };
    for (size_t i = 0; i < expr->arg_count; i++) {
        struct range range;
        struct code part = local_range(t, expr->args[i], &range)
                               ? translate_bytes(t, range)
                               : as_bytes(t, translate(t, expr->args[i]));
        if (part.text == NULL)
            return part;
        all = CODE(t, false, all.is_live || part.is_live, "%s%s%s", all.text, i > 0 ? " + " : "",
                   part.text);
    }
    return CODE(t, gives_number, all.is_live, "%s(%s)", expr->hook->name, all.text);
}

static struct code translate_else(const struct translator *t, const struct nm_expr *expr)
{
    struct code first = translate(t, expr->args[0]);
    struct code second = translate(t, expr->args[1]);
    if (first.text == NULL)
        return second;
    if (!first.is_live || second.text == NULL || !(expr->args[0]->uses & NM_USES_REPLY))
        return first;
    second = first.is_number ? as_number(t, second) : as_bytes(t, second);
    return CODE(t, first.is_number, true, "live(lambda: %s, %s)", first.text, second.text);
}

/* In a signature, n is a number and b bytes: the result, then each operand. */
static const struct operation {
    enum nm_operation operation;
    const char *signature, *format;
} operations[] = {
    { NM_EXPR_ADD, "nnn", "(%s + %s)" },
    { NM_EXPR_SUBTRACT, "nnn", "(%s - %s)" },
    { NM_EXPR_MULTIPLY, "nnn", "(%s * %s)" },
    { NM_EXPR_DIVIDE, "nnn", "(%s // %s)" },
    { NM_EXPR_REMAINDER, "nnn", "(%s %% %s)" },
    { NM_EXPR_MASK, "nnn", "(%s & %s)" },
    { NM_EXPR_BETWEEN, "bbbb", "between(%s, %s, %s)" },
    { NM_EXPR_SLICE, "bbnn", "cut(%s, %s, %s)" },
    { NM_EXPR_NUMBER, "nbn", "number(%s, %s)" },
    { NM_EXPR_INTEGER, "nb", "int.from_bytes(%s, \"big\")" },
    { NM_EXPR_BASE64, "bb", "base64.b64encode(%s)" },
};

static struct code apply(const struct translator *t, const struct operation *row,
                         const struct nm_expr *expr)
{
    struct code args[3] = { { "" }, { "" }, { "" } };
    size_t count = NM_MIN(expr->arg_count, strlen(row->signature) - 1);
    for (size_t i = 0; i < count; i++) {
        args[i] = translate(t, expr->args[i]);
        if (args[i].text == NULL)
            return args[i];
    }
    if (row->operation == NM_EXPR_NUMBER && !args[1].is_live)
        args[1] =
            CODE(t, true, false, "%" PRId64, (int64_t)nm_eval(&t->scope, expr->args[1]).number);
    bool joins = row->operation == NM_EXPR_ADD && !args[0].is_number && !args[1].is_number;
    const char *signature = joins ? "bbb" : row->signature;
    bool is_live = false;
    for (size_t i = 0; i < count; i++) {
        args[i] = signature[i + 1] == 'n' ? as_number(t, args[i]) : as_bytes(t, args[i]);
        is_live |= args[i].is_live;
    }
    return CODE(t, signature[0] == 'n', is_live, row->format, args[0].text, args[1].text,
                args[2].text);
}

static struct code translate(const struct translator *t, const struct nm_expr *expr)
{
    for (size_t i = 0; i < NM_COUNT(operations); i++)
        if (operations[i].operation == expr->operation)
            return apply(t, &operations[i], expr);
    switch (expr->operation) {
    case NM_EXPR_FIELD:
        return translate_field(t, expr);
    case NM_EXPR_SIZE:
        return translate_size(t, expr);
    case NM_EXPR_HOOK:
        return translate_checksum(t, expr);
    case NM_EXPR_ELSE:
        return translate_else(t, expr);
    default:
        return translate_stored(t, expr);
    }
}

const char *nm_script_number(const struct nm_script_step *step, const struct nm_expr *expr)
{
    struct translator t = { step, { step->arena, step->tree, .before = step->before } };
    return as_number(&t, translate(&t, expr)).text;
}

/* The field's bytes, wrong in the way that its pin says. */
static struct code field_bytes(const struct translator *t, const struct nm_node *field,
                               struct code value)
{
    bool is_delta = field->pin == NM_PIN_DELTA;
    if (is_delta && value.is_number)
        value = CODE(t, true, true, "%s + %" PRId32, value.text, field->amount);
    struct code bytes = encode(t, field->type, value);
    if (field->pin == NM_PIN_FLIP || (is_delta && !value.is_number))
        return CODE(t, false, true, "%s(%s, %" PRId32 ")", is_delta ? "nudged" : "flipped",
                    bytes.text, field->amount);
    return bytes;
}

static void add_variable(struct nm_script_step *step, struct nm_script_variable variable)
{
    NM_ARENA_PUSH(step->arena, step->own, variable);
    size_t at = step->own.count - 1;
    for (; at > 0 && step->own.items[at - 1].offset > variable.offset; at--)
        step->own.items[at] = step->own.items[at - 1];
    step->own.items[at] = variable;
}

static void assign_field(struct nm_script_step *step, const struct nm_node *field,
                         struct nm_buffer *out)
{
    const struct nm_expr *expr = field->type->derived;
    struct translator t = { step, { step->arena, field->parent, field, step->before } };
    struct code value = translate(&t, expr);
    if (value.text == NULL && (expr->uses & NM_USES_REPLY) && !(expr->uses & NM_USES_STATE))
        nm_buffer_printf(out,
                         "    # %s is sent as stored; nearmiss replay takes it from a reply.\n",
                         nm_type_label(field->type));
    if (value.text == NULL || !value.is_live)
        return;
    const char *label = nm_type_label(field->type);
    char *name =
        nm_format("%s_%zu", label[0] ? label : "field", step->earlier.count + step->own.count + 1);
    for (char *dash; (dash = strchr(name, '-')) != NULL;)
        *dash = '_';
    struct range range = range_of(step, field);
    struct nm_script_variable variable = {
        nm_arena_text(step->arena, nm_span_of_text(name)), range.from,
        nm_span_slice(step->bytes, range.from, range.to - range.from),
        field->type->fixed_bits != SIZE_MAX
    };
    free(name);
    nm_buffer_printf(out, "    %s = live(lambda: %s, %s)\n", variable.name,
                     field_bytes(&t, field, value).text, literal(step->arena, variable.stored));
    add_variable(step, variable);
}

static bool is_computed(const struct nm_node *node)
{
    return node->type->derived != NULL && node->pin != NM_PIN_VALUE && !node->missing &&
           node->parent != NULL &&
           !(node->type->kind == NM_INTEGER && node->type->encoding == NM_BITS);
}

void nm_script_assign(struct nm_script_step *step, struct nm_buffer *out)
{
    for (size_t i = 0; i < step->own.count; i++)
        NM_ARENA_PUSH(step->arena, step->earlier, step->own.items[i]);
    step->own.count = 0;

    const struct nm_node *fields[MOST_FIELDS_TRIED];
    size_t count = 0;
    for (const struct nm_node *node = step->tree; node != NULL && count < MOST_FIELDS_TRIED;) {
        bool is_hidden = node->type->aside || node->type->kind == NM_TRANSFORM;
        if (!is_hidden && is_computed(node))
            fields[count++] = node;
        node = is_hidden ? nm_node_skip(step->tree, node) : nm_node_walk(step->tree, node);
    }
    /* Tokens first. Then sizes, inner ones before those that count them. Checksums last. */
    const unsigned from_session = NM_USES_REPLY | NM_USES_SENT;
    for (size_t i = 0; i < count; i++)
        if (fields[i]->type->derived->uses & from_session)
            assign_field(step, fields[i], out);
    for (unsigned late = 0; late < 2 && step->own.count > 0; late++) {
        for (size_t i = count; i > 0; i--) {
            unsigned uses = fields[i - 1]->type->derived->uses;
            if (!(uses & from_session) && !(uses & NM_USES_LATE_HOOK) == !late)
                assign_field(step, fields[i - 1], out);
        }
    }
}
