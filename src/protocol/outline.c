#include "protocol/outline.h"

#include "base/text.h"
#include "protocol/transform.h"

enum { INDENT = 2, MAX_VALUE_SHOWN = 32, MAX_FIELDS_SHOWN = 300, LABEL_WIDTH = 40 };

struct outline {
    const struct nm_protocol *protocol;
    struct nm_buffer *out;
    const struct nm_message *message;               /* whose fields are being listed, or NULL */
    const struct nm_type *above[NM_MAX_TYPE_DEPTH]; /* from its root down to the current field */
    size_t fields_left;
    bool *listed; /* by message index */
};

static void indent(struct nm_buffer *out, size_t level)
{
    nm_buffer_add_run(out, ' ', level * INDENT);
}

static void add_value(struct nm_buffer *out, const struct nm_constant *value)
{
    nm_buffer_add_text(out, value->quoted ? "\"" : "");
    nm_text_escape(out, nm_span_slice(value->bytes, 0, MAX_VALUE_SHOWN));
    nm_buffer_add_text(out, value->quoted ? "\"" : "");
    nm_buffer_add_text(out, value->bytes.size > MAX_VALUE_SHOWN ? "..." : "");
}

static void add_layout(struct nm_buffer *out, const struct nm_type *type)
{
    static const char *const kinds[] = {
        [NM_RECORD] = "record", [NM_LIST] = "list", [NM_CHOICE] = "one of"
    };
    static const char *const encodings[] = {
        [NM_DECIMAL] = "decimal", [NM_HEXADECIMAL] = "hex",   [NM_VARINT] = "varint",
        [NM_ZIGZAG] = "zigzag",   [NM_BASE128] = "base128",   [NM_BER_LENGTH] = "ber_length",
        [NM_SHORTEST] = "bytes",  [NM_PREFIXED] = "prefixed",
    };
    if (type->type_name != NULL)
        nm_buffer_add_text(out, type->type_name->text);
    else if (nm_type_is_optional(type))
        nm_buffer_add_text(out, "optional");
    else if (type->kind == NM_TRANSFORM)
        nm_buffer_add_text(out, type->transform->name);
    else if (!nm_type_is_leaf(type))
        nm_buffer_add_text(out, kinds[type->kind]);
    else if (type->kind == NM_INTEGER && type->encoding > NM_BITS)
        nm_buffer_printf(out, "%s%s",
                         type->is_signed && type->encoding != NM_ZIGZAG ? "signed " : "",
                         encodings[type->encoding]);
    else if (type->kind == NM_INTEGER)
        nm_buffer_printf(out, "%c%u%s", type->is_signed ? 'i' : 'u', type->bits,
                         type->encoding == NM_LITTLE_ENDIAN ? "le" : "");
    else if (type->extent == NM_EXTENT_LITERAL)
        nm_buffer_add_text(out, type->head == NM_HEAD_COMMAND ? "command" : "literal");
    else
        nm_buffer_add_text(out, type->text ? "text" : "bytes");
}

static bool is_subject(const struct outline *outline, const struct nm_rule *rule, size_t depth)
{
    for (size_t i = 0; i < rule->subjects.count; i++) {
        const struct nm_path *path = rule->subjects.items[i];
        size_t left = path->names.count;
        if (left > 0 && !nm_type_is(outline->above[depth], path->names.items[left - 1]))
            continue;
        for (size_t level = depth + 1; level-- > 0 && left > 0;)
            left -= nm_type_is(outline->above[level], path->names.items[left - 1]);
        if (left == 0 && (path->names.count > 0 || depth == 0))
            return true;
    }
    return rule->subjects.count == 0 && depth == 0;
}

/* Ends the line with the rules on the field at this depth. */
static void add_rule_ids(const struct outline *outline, size_t depth)
{
    size_t count = 0;
    for (size_t i = 0; outline->message != NULL && i < outline->protocol->rule_count; i++) {
        const struct nm_rule *rule = &outline->protocol->rules[i];
        if (rule->messages[outline->message->index] && is_subject(outline, rule, depth))
            nm_buffer_printf(outline->out, "%s%s", count++ == 0 ? "  [" : ", ", rule->id);
    }
    nm_buffer_add_text(outline->out, count > 0 ? "]\n" : "\n");
}

static bool repeats_a_level(const struct outline *outline, size_t depth)
{
    const struct nm_name *recursion = outline->above[depth]->recursion;
    for (size_t i = 0; recursion != NULL && i < depth; i++)
        if (outline->above[i]->recursion == recursion)
            return true;
    return false;
}

static void add_fields(struct outline *outline, const struct nm_type *parent, size_t depth,
                       size_t level)
{
    struct nm_buffer *out = outline->out;
    for (size_t i = 0; i < parent->children.count && outline->fields_left > 0; i++) {
        const struct nm_type *type = outline->above[depth] = parent->children.items[i];
        if (type->argument != NULL)
            return;
        indent(out, level);
        if (--outline->fields_left == 0) {
            nm_buffer_add_text(out, "...\n");
            return;
        }
        if (type->field != NULL)
            nm_buffer_printf(out, "%s: ", type->field->text);
        add_layout(out, type);
        if (type->derived != NULL) {
            nm_buffer_add_text(out, " := ");
            nm_buffer_add(out, type->derived->source);
        } else if (type->values.count > 0 && type->extent != NM_EXTENT_EOL) {
            nm_buffer_add_text(out, type->extent == NM_EXTENT_LITERAL ? " " : " = ");
            add_value(out, &type->values.items[0]);
        }
        add_rule_ids(outline, depth);
        if (!repeats_a_level(outline, depth))
            add_fields(outline, type, depth + 1, level + 1);
    }
}

/* A message's fields are listed under the first state that allows it. */
static void add_request(struct outline *outline, size_t state, const struct nm_message *message)
{
    const struct nm_protocol *protocol = outline->protocol;
    size_t next = nm_protocol_next(protocol, state, message);
    indent(outline->out, 2);
    nm_buffer_add_text(outline->out, message->name);
    if (next != state)
        nm_buffer_printf(outline->out, " -> %s", protocol->states[next].name);
    if (outline->listed[message->index]) {
        nm_buffer_add_text(outline->out, " (as above)\n");
        return;
    }
    outline->listed[message->index] = true;
    outline->message = message;
    outline->above[0] = message->type;
    outline->fields_left = MAX_FIELDS_SHOWN;
    add_rule_ids(outline, 0);
    add_fields(outline, message->type, 1, 3);
}

static void add_patterns(struct nm_buffer *out, const char *label,
                         const struct nm_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        nm_buffer_printf(out, "%s %s", i == 0 ? label : "", patterns->items[i]);
}

static void add_reply(struct outline *outline, bool with_fields)
{
    const struct nm_replies *replies = &outline->protocol->replies;
    struct nm_buffer *out = outline->out;
    nm_buffer_add_text(out, "  reply\n    ");
    if (replies->framing == NM_FRAMING_LAYOUT)
        add_layout(out, replies->type);
    else
        nm_buffer_add_text(out, replies->framing == NM_FRAMING_CHUNKS ? "any" : "numbered_lines");
    if (!with_fields) {
        nm_buffer_add_text(out, " (as above)\n");
        return;
    }
    add_patterns(out, ", accept", &replies->accept);
    add_patterns(out, ", reject", &replies->reject);
    nm_buffer_add_byte(out, '\n');
    outline->message = NULL;
    outline->above[0] = replies->type;
    outline->fields_left = MAX_FIELDS_SHOWN;
    add_fields(outline, replies->type, 1, 3);
}

static void add_state(struct outline *outline, size_t index)
{
    const struct nm_protocol *protocol = outline->protocol;
    const struct nm_state *state = &protocol->states[index];
    nm_buffer_printf(outline->out, "\nstate %s%s%s\n", state->name, state->final ? " (final)" : "",
                     state->captive ? " (captive)" : "");
    size_t allowed = 0;
    for (size_t i = 0; i < protocol->message_count; i++) {
        if (state->next[i] == NM_NO_STATE)
            continue;
        nm_buffer_add_text(outline->out, allowed++ == 0 ? "  request\n" : "");
        add_request(outline, index, &protocol->messages[i]);
    }
    if (allowed > 0)
        add_reply(outline, index == 0);
}

static void add_rule(struct nm_buffer *out, const struct nm_rule *rule)
{
    nm_buffer_printf(out, "  %s (%s)%s%s", rule->id, rule->source,
                     rule->must_reject ? ", must reject" : "", rule->live ? ", live" : "");
    for (size_t i = 0; i < rule->implied_by.count; i++)
        nm_buffer_printf(out, "%s%s", i == 0 ? ", implied by " : " and ",
                         rule->implied_by.items[i]->id);
    nm_buffer_printf(out, "\n    %s\n", rule->text);
}

void nm_outline_text(const struct nm_protocol *protocol, struct nm_buffer *out)
{
    nm_buffer_printf(out, "%s over %s", protocol->name,
                     protocol->transport == NM_UDP ? "udp" : "tcp");
    if (protocol->port != 0)
        nm_buffer_printf(out, " %u", protocol->port);
    nm_buffer_printf(out, "\nstates: %zu, messages: %zu, rules: %zu\n", protocol->state_count,
                     protocol->message_count, protocol->rule_count);
    for (size_t i = 0; i < protocol->params.count; i++) {
        nm_buffer_printf(out, "param %s = \"", protocol->params.items[i].name);
        nm_text_escape(out, protocol->params.items[i].value);
        nm_buffer_add_text(out, protocol->params.items[i].secret ? "\" secret\n" : "\"\n");
    }
    struct outline outline = { .protocol = protocol, .out = out };
    outline.listed = nm_alloc(protocol->message_count + 1, sizeof(bool));
    for (size_t i = 0; i < protocol->state_count; i++)
        add_state(&outline, i);
    free(outline.listed);
    nm_buffer_add_text(out, protocol->rule_count > 0 ? "\nrules\n" : "");
    for (size_t i = 0; i < protocol->rule_count; i++)
        add_rule(out, &protocol->rules[i]);
    nm_buffer_add_text(out, protocol->reply_rules.count > 0 ? "\nrules on replies\n" : "");
    for (size_t i = 0; i < protocol->reply_rules.count; i++)
        add_rule(out, &protocol->reply_rules.items[i]);
}

/* One arrow for all the messages that lead from one state to another. */
static void add_arrow(const struct nm_protocol *protocol, size_t from, size_t to,
                      struct nm_buffer *out)
{
    nm_buffer_printf(out, "    \"%s\" -> \"%s\" [label=\"", protocol->states[from].name,
                     protocol->states[to].name);
    size_t line_start = out->size;
    for (size_t i = 0; i < protocol->message_count; i++) {
        if (protocol->states[from].next[i] != to)
            continue;
        if (out->size - line_start > LABEL_WIDTH) {
            nm_buffer_add_text(out, "\\n");
            line_start = out->size;
        }
        nm_buffer_printf(out, "%s%s", out->size > line_start ? " " : "",
                         protocol->messages[i].name);
    }
    nm_buffer_add_text(out, "\"];\n");
}

void nm_outline_dot(const struct nm_protocol *protocol, struct nm_buffer *out)
{
    nm_buffer_printf(out, "digraph \"%s\" {\n    rankdir=LR;\n", protocol->name);
    bool *drawn = nm_alloc(protocol->state_count, sizeof(bool));
    for (size_t from = 0; from < protocol->state_count; from++) {
        const struct nm_state *state = &protocol->states[from];
        nm_buffer_printf(out, "    \"%s\" [peripheries=%d%s];\n", state->name, state->final ? 2 : 1,
                         from == 0 ? ", style=bold" : "");
        memset(drawn, 0, protocol->state_count * sizeof(bool));
        for (size_t i = 0; i < protocol->message_count; i++)
            if (state->next[i] != NM_NO_STATE && !drawn[state->next[i]]) {
                drawn[state->next[i]] = true;
                add_arrow(protocol, from, state->next[i], out);
            }
    }
    free(drawn);
    nm_buffer_add_text(out, "}\n");
}
