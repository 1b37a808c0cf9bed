#include "repro/fields.h"

#include "base/text.h"
#include "message/eval.h"
#include "protocol/transform.h"
#include "repro/code.h"
#include "repro/pattern.h"
#include "repro/runtime.h"

#include <inttypes.h>

/* Placing a field costs a pass over the message. */
enum { MOST_FIELDS_TRIED = 256 };

struct translator {
    const struct nm_script_step *step;
    struct nm_scope scope;
};

struct range {
    size_t from, to;
};

#define CODE(t, ...) NM_CODE((t)->step->arena, __VA_ARGS__)

static struct nm_code translate(const struct translator *t, const struct nm_expr *expr);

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

static struct range range_of(const struct nm_script_step *step, const struct nm_node *node)
{
    size_t offset = NM_MIN(nm_node_offset(node), step->bytes.size);
    return (struct range){ offset, NM_MIN(offset + nm_node_size(node), step->bytes.size) };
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

/* Some bytes of the message, or of the content of a transform that is being translated. */
struct place {
    const struct nm_script_step *step;
    struct range range;
    bool is_quoted;
};

/* NULL for a node that lies in some other transform. */
static const struct nm_script_step *step_holding(const struct nm_script_step *step,
                                                 const struct nm_node *node)
{
    while (node->parent != NULL && node->parent->type->kind != NM_TRANSFORM)
        node = node->parent;
    while (step != NULL && step->tree != node)
        step = step->outer;
    return step;
}

/* False unless the expression names bytes of this message. */
static bool local_range(const struct translator *t, const struct nm_expr *expr, struct place *out)
{
    if (expr->operation != NM_EXPR_FIELD || (expr->uses & (NM_USES_SENT | NM_USES_REPLY)))
        return false;
    const struct nm_node *field = t->scope.field;
    bool is_rest = expr->path->origin == NM_FROM_REST && field != NULL;
    const struct nm_node *first = is_rest ? field : nm_resolve(&t->scope, expr->path);
    const struct nm_node *last = is_rest      ? field->parent
                                 : expr->last ? nm_resolve(&t->scope, expr->last)
                                              : first;
    const struct nm_script_step *step = first != NULL ? step_holding(t->step, first) : NULL;
    if (step == NULL || last == NULL || step_holding(t->step, last) != step)
        return false;
    struct range start = range_of(step, first);
    *out = (struct place){ step,
                           { is_rest ? start.to : start.from, range_of(step, last).to },
                           first == last && first->type->transform != NULL &&
                               first->type->transform->quotes };
    return out->range.from <= out->range.to;
}

static struct nm_code translate_reply(const struct translator *t, const struct nm_path *path)
{
    const struct nm_protocol *protocol = t->step->protocol;
    struct nm_reply_pattern pattern;
    struct nm_code code = { 0 };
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
                        pattern.size->encoding == NM_LITTLE_ENDIAN ? "little" : "big");
        code = nm_code_decode(t->step->arena, pattern.field, code);
    }
    nm_buffer_free(&pattern.text);
    return code;
}

/* A copy of an earlier message's token is known by its stored value. */
static struct nm_code translate_stored(const struct translator *t, const struct nm_expr *expr)
{
    struct nm_scope scope = t->scope;
    if (expr->operation == NM_EXPR_CONSTANT)
        scope.field = NULL; /* a field gets a secret only from a session */
    struct nm_value value = nm_eval(&scope, expr);
    if (value.presence != NM_KNOWN)
        return (struct nm_code){ 0 };
    const struct nm_script_variables *earlier = &t->step->earlier;
    for (size_t i = earlier->count; i > 0 && (expr->uses & NM_USES_SENT) && value.node; i--)
        if (nm_span_equal(earlier->items[i - 1].stored, value.bytes))
            return nm_code_decode(t->step->arena, value.node->type,
                                  CODE(t, false, true, "%s", earlier->items[i - 1].name));
    bool is_text = value.node ? value.node->type->kind != NM_INTEGER
                              : nm_span_starts_with(expr->source, NM_SPAN("\""));
    if (value.numeric && !is_text)
        return CODE(t, true, false, value.is_signed ? "%" PRId64 : "%" PRIu64, value.number);
    return (struct nm_code){ literal(t->step->arena, value.bytes) };
}

static struct nm_code translate_bytes(const struct translator *t, struct place place)
{
    const struct nm_script_step *step = place.step;
    struct range range = place.range;
    struct nm_buffer bytes = { 0 };
    nm_buffer_add(&bytes, step->bytes);
    /* A checksum reads its own field as zeroes. */
    if (t->scope.field != NULL && step == t->step) {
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

static struct nm_code translate_field(const struct translator *t, const struct nm_expr *expr)
{
    if (expr->path->origin == NM_FROM_REPLY)
        return translate_reply(t, expr->path);
    struct place place;
    if (!local_range(t, expr, &place))
        return translate_stored(t, expr);
    struct nm_code bytes = translate_bytes(t, place);
    if (place.is_quoted)
        return bytes.is_live ? CODE(t, false, true, "unquoted(%s)", bytes.text)
                             : translate_stored(t, expr);
    const struct nm_node *node = nm_eval(&t->scope, expr).node;
    if (node == NULL || node->type->kind != NM_INTEGER)
        return bytes;
    return bytes.is_live ? nm_code_decode(t->step->arena, node->type, bytes)
                         : translate_stored(t, expr);
}

static struct nm_code translate_size(const struct translator *t, const struct nm_expr *expr)
{
    struct place place;
    if (!local_range(t, expr->args[0], &place)) {
        struct nm_code bytes = nm_code_as_bytes(t->step->arena, translate(t, expr->args[0]));
        return bytes.is_live ? CODE(t, true, true, "len(%s)", bytes.text)
                             : translate_stored(t, expr);
    }
    struct nm_buffer terms = { 0 };
    struct range range = place.range;
    size_t fixed = range.to - range.from;
    for (size_t i = 0; i < place.step->own.count; i++) {
        const struct nm_script_variable *variable = &place.step->own.items[i];
        if (lies_in(variable, range) && !variable->has_fixed_size) {
            fixed -= variable->stored.size;
            nm_buffer_printf(&terms, " + len(%s)", variable->name);
        }
    }
    const char *more = take_text(t->step->arena, &terms);
    return CODE(t, true, more[0] != 0, "(%zu%s)", fixed, more);
}

/* Lua takes integers as they are. Every other hook takes the bytes of a field. */
static struct nm_code translate_hook(const struct translator *t, const struct nm_expr *expr)
{
    struct nm_code args[NM_MAX_ARGUMENTS];
    for (size_t i = 0; i < expr->arg_count; i++) {
        struct place place;
        bool wants_bytes =
            expr->hook->lua == NULL && local_range(t, expr->args[i], &place) && !place.is_quoted;
        args[i] = wants_bytes ? translate_bytes(t, place) : translate(t, expr->args[i]);
        if (args[i].text == NULL)
            return args[i];
    }
    return nm_code_call(t->step->arena, expr->hook, args, expr->arg_count);
}

static struct nm_code translate_else(const struct translator *t, const struct nm_expr *expr)
{
    struct nm_code first = translate(t, expr->args[0]);
    struct nm_code second = translate(t, expr->args[1]);
    if (first.text == NULL)
        return second;
    if (!first.is_live || second.text == NULL || !(expr->args[0]->uses & NM_USES_REPLY))
        return first;
    second = first.is_number ? nm_code_as_number(t->step->arena, second)
                             : nm_code_as_bytes(t->step->arena, second);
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
    { NM_EXPR_REPEAT, "bbn", "(%s * %s)" },
};

static struct nm_code apply(const struct translator *t, const struct operation *row,
                            const struct nm_expr *expr)
{
    struct nm_code args[3] = { { "" }, { "" }, { "" } };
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
        args[i] = signature[i + 1] == 'n' ? nm_code_as_number(t->step->arena, args[i])
                                          : nm_code_as_bytes(t->step->arena, args[i]);
        is_live |= args[i].is_live;
    }
    return CODE(t, signature[0] == 'n', is_live, row->format, args[0].text, args[1].text,
                args[2].text);
}

static struct nm_code translate(const struct translator *t, const struct nm_expr *expr)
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
        return translate_hook(t, expr);
    case NM_EXPR_ELSE:
        return translate_else(t, expr);
    default:
        return translate_stored(t, expr);
    }
}

const char *nm_script_number(const struct nm_script_step *step, const struct nm_expr *expr)
{
    struct translator t = { step, { step->arena, step->tree, .before = step->before } };
    return nm_code_as_number(step->arena, translate(&t, expr)).text;
}

/* The field's bytes, wrong in the way that its pin says. */
static struct nm_code field_bytes(const struct translator *t, const struct nm_node *field,
                                  struct nm_code value)
{
    bool is_delta = field->pin == NM_PIN_DELTA;
    if (is_delta && value.is_either && field->type->kind == NM_INTEGER)
        value = nm_code_as_number(t->step->arena, value);
    if (is_delta && value.is_number)
        value = CODE(t, true, true, "%s + %" PRId32, value.text, field->amount);
    struct nm_code bytes = nm_code_encode(t->step->arena, field->type, value);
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

static void assign(struct nm_script_step *step, const struct nm_node *field, struct nm_code bytes,
                   struct nm_buffer *out)
{
    size_t number = step->earlier.count + 1;
    unsigned connection = 0;
    for (const struct nm_script_step *at = step; at != NULL; at = at->outer) {
        number += at->own.count;
        connection = at->connection;
    }
    const char *label = *nm_type_label(field->type) ? nm_type_label(field->type) : "field";
    char *name = connection == 0 ? nm_format("%s_%zu", label, number)
                                 : nm_format("%s_%zu_on_%u", label, number, connection + 1);
    for (char *dash; (dash = strchr(name, '-')) != NULL;)
        *dash = '_';
    struct range range = range_of(step, field);
    struct nm_script_variable variable = {
        nm_arena_text(step->arena, nm_span_of_text(name)), range.from,
        nm_span_slice(step->bytes, range.from, range.to - range.from),
        field->type->fixed_bits != SIZE_MAX
    };
    free(name);
    nm_buffer_printf(out, "    %s = live(lambda: %s, %s)\n", variable.name, bytes.text,
                     literal(step->arena, variable.stored));
    add_variable(step, variable);
}

static void assign_field(struct nm_script_step *step, const struct nm_node *field,
                         struct nm_buffer *out)
{
    const struct nm_expr *expr = field->type->derived;
    struct translator t = { step, { step->arena, field->parent, field, step->before } };
    struct nm_code value = translate(&t, expr);
    if (value.text == NULL && (expr->uses & NM_USES_REPLY) && !(expr->uses & NM_USES_STATE))
        nm_buffer_printf(out,
                         "    # %s is sent as stored; nearmiss replay takes it from a reply.\n",
                         nm_type_label(field->type));
    if (value.text != NULL && value.is_live)
        assign(step, field, field_bytes(&t, field, value), out);
}

static void assign_all(struct nm_script_step *step, struct nm_buffer *out);

/* Its content is a message of its own, which the script encodes if any of it is live. */
static void assign_transform(struct nm_script_step *step, const struct nm_node *node,
                             struct nm_buffer *out)
{
    struct nm_script_step inner = *step;
    inner.outer = step;
    inner.tree = node->first;
    inner.bytes = nm_node_bytes(step->arena, inner.tree);
    inner.own = (struct nm_script_variables){ 0 };
    assign_all(&inner, out);
    struct translator inside = { &inner, { step->arena } };
    struct translator t = {
        step, { step->arena, node->parent != NULL ? node->parent : node, node, step->before }
    };
    struct nm_code args[NM_MAX_ARGUMENTS + 1] = { translate_bytes(
        &inside, (struct place){ &inner, { 0, inner.bytes.size } }) };
    step->earlier = inner.earlier;
    for (size_t i = 0; i < inner.own.count; i++)
        NM_ARENA_PUSH(step->arena, step->earlier, inner.own.items[i]);
    size_t count = node->type->children.count;
    for (size_t i = 1; i < count; i++) {
        const struct nm_expr *expr = node->type->children.items[i]->argument;
        struct place place;
        bool wants_bytes = node->type->transform->encoder == NULL && local_range(&t, expr, &place);
        args[i] = wants_bytes ? translate_bytes(&t, place) : translate(&t, expr);
        if (args[i].text == NULL) {
            nm_buffer_printf(out,
                             "    # %s lacks a value that nearmiss replay takes from a reply.\n",
                             nm_type_label(node->type));
            return;
        }
    }
    struct nm_code bytes = nm_code_transform(step->arena, node->type->transform, args, count);
    if (bytes.is_live)
        assign(step, node, bytes, out);
}

/* Tokens come first. Then transforms, and then sizes, inner ones before those that count them.
 * Checksums come last. */
enum stage { TOKENS, TRANSFORMS, SIZES, CHECKSUMS, NEVER };

static enum stage stage_of(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (type->kind == NM_TRANSFORM)
        return node->first != NULL && !type->aside ? TRANSFORMS : NEVER;
    if (type->derived == NULL || node->pin == NM_PIN_VALUE || node->missing ||
        node->parent == NULL || type->aside ||
        (type->kind == NM_INTEGER && type->encoding == NM_BITS))
        return NEVER;
    unsigned uses = type->derived->uses;
    if ((uses & NM_USES_LATE_HOOK) && (uses & NM_USES_FIELDS))
        return CHECKSUMS;
    return uses & (NM_USES_REPLY | NM_USES_SENT | NM_USES_CHANCE) ? TOKENS : SIZES;
}

static void assign_all(struct nm_script_step *step, struct nm_buffer *out)
{
    const struct nm_node *fields[MOST_FIELDS_TRIED];
    size_t count = 0;
    for (const struct nm_node *node = step->tree; node != NULL && count < MOST_FIELDS_TRIED;) {
        bool is_hidden = node->type->aside || node->type->kind == NM_TRANSFORM;
        if (stage_of(node) != NEVER)
            fields[count++] = node;
        node = is_hidden ? nm_node_skip(step->tree, node) : nm_node_walk(step->tree, node);
    }
    for (enum stage stage = TOKENS; stage < NEVER; stage++)
        for (size_t i = 0; i < count; i++) {
            const struct nm_node *field = fields[stage < SIZES ? i : count - 1 - i];
            if (stage_of(field) == stage)
                (stage == TRANSFORMS ? assign_transform : assign_field)(step, field, out);
        }
}

void nm_script_assign(struct nm_script_step *step, struct nm_buffer *out)
{
    for (size_t i = 0; i < step->own.count; i++)
        NM_ARENA_PUSH(step->arena, step->earlier, step->own.items[i]);
    step->own.count = 0;
    assign_all(step, out);
}
