#include "learn/write.h"

#include "base/text.h"
#include "learn/layout.h"
#include "learn/names.h"

#include <inttypes.h>

enum { LONGEST_VALUE = 2048 };

struct writer {
    struct nm_study *study;
    struct nm_layout layout;
    struct nm_map names;
    const char *modifier; /* for each field that holds a value */
    size_t depth;         /* of groups */
    const char **sized;   /* by part: the name that an earlier size has promised it, or NULL */
    bool mid_line;        /* a literal has begun the next field's line */
    struct nm_buffer *out;
};

void nm_write_string(struct nm_span bytes, struct nm_buffer *out)
{
    bytes = nm_span_slice(bytes, 0, LONGEST_VALUE);
    bool is_text = nm_is_text(bytes);
    nm_buffer_add_text(out, is_text ? "\"" : "x\"");
    (is_text ? nm_text_escape : nm_text_hex)(out, bytes);
    nm_buffer_add_byte(out, '"');
}

void nm_values_add(struct nm_values *values, struct nm_span value)
{
    for (size_t i = 0; i < values->count; i++)
        if (nm_span_equal(values->items[i], value))
            return;
    if (values->count < NM_MOST_VALUES)
        values->items[values->count++] = value;
}

void nm_write_values(const struct nm_values *values, const struct nm_number_form *form,
                     struct nm_buffer *out)
{
    for (size_t i = 0; i < values->count; i++) {
        bool is_long = i > 0 && values->items[i - 1].size + values->items[i].size > 40;
        nm_buffer_add_text(out, i == 0 ? " = " : is_long ? "\n        | " : " | ");
        uint64_t number;
        if (form != NULL && nm_number_read(form, values->items[i], 0, &number) > 0)
            nm_buffer_printf(out, number < 16 ? "%" PRIu64 : "0x%" PRIx64, number);
        else
            nm_write_string(values->items[i], out);
    }
}

void nm_write_length(const struct nm_number_form *form, int uncounted, struct nm_buffer *out)
{
    nm_buffer_printf(out, "%s := size(rest)", form->type);
    if (uncounted != 0)
        nm_buffer_printf(out, " %c %d", uncounted < 0 ? '+' : '-', abs(uncounted));
}

static void start_item(struct writer *writer)
{
    nm_buffer_add_text(writer->out, writer->mid_line ? " " : "\n    ");
    nm_buffer_add_run(writer->out, ' ', writer->mid_line ? 0 : 4 * writer->depth);
    writer->mid_line = false;
}

static const char *take_name(struct writer *writer, const char *name)
{
    return nm_name_take(&writer->study->arena, &writer->names, name);
}

static const char *name_for(struct writer *writer, const struct nm_part *part,
                            const char *otherwise)
{
    struct nm_arena *arena = &writer->study->arena;
    if (part->name != NULL)
        return take_name(writer, part->name);
    return take_name(writer,
                     part->label.size > 0
                         ? nm_arena_format(arena, "%s_value", nm_name_from(arena, part->label, "x"))
                         : otherwise);
}

static void start_field(struct writer *writer, size_t index, const char *otherwise)
{
    const char *name = writer->sized[index];
    if (name == NULL)
        name = name_for(writer, nm_layout_part(&writer->layout, 0, index), otherwise);
    start_item(writer);
    nm_buffer_printf(writer->out, "%s: ", name);
}

/* Without so many bytes at the front and at the back of each. */
static struct nm_values values_at(const struct writer *writer, size_t index, size_t front,
                                  size_t back)
{
    struct nm_values values = { 0 };
    for (size_t row = 0; row < writer->layout.row_count; row++) {
        struct nm_span bytes = nm_layout_part(&writer->layout, row, index)->bytes;
        nm_values_add(&values, nm_span_slice(bytes, front, bytes.size - front - back));
    }
    return values;
}

static void write_defaults(const struct writer *writer, size_t index,
                           const struct nm_number_form *form)
{
    struct nm_values values = values_at(writer, index, 0, 0);
    nm_write_values(&values, form, writer->out);
}

/* Text before the middle has no literal after it to end at. */
static void write_stops(const struct writer *writer, size_t index)
{
    const struct nm_layout *layout = &writer->layout;
    if (!layout->has_middle || index + 1 != layout->head)
        return;
    struct nm_values stops = { 0 };
    for (size_t row = 0; row < layout->row_count; row++)
        if (layout->rows[row]->count > layout->head)
            nm_values_add(&stops, nm_span_slice(layout->rows[row]->items[index + 1].bytes, 0, 1));
    for (size_t i = 0; i < stops.count; i++) {
        nm_buffer_add_text(writer->out, i == 0 ? " until " : " | ");
        nm_write_string(stops.items[i], writer->out);
    }
}

static void write_word(struct writer *writer, const struct nm_part *part, size_t index)
{
    bool is_number = true;
    for (size_t row = 0; row < writer->layout.row_count; row++)
        is_number &= nm_layout_part(&writer->layout, row, index)->role != NM_ROLE_WORD;
    start_field(writer, index, is_number ? "amount" : "argument");
    nm_buffer_printf(writer->out, "%s%s", is_number ? "decimal" : "text", writer->modifier);
    if (!is_number) {
        write_stops(writer, index);
        write_defaults(writer, index, NULL);
        return;
    }
    struct nm_values values = values_at(writer, index, 0, 0);
    bool is_counter = part->role == NM_ROLE_COUNTER;
    for (size_t i = 0; i < (is_counter ? 1 : values.count); i++) {
        nm_buffer_add_text(writer->out, i == 0 ? " = " : " | ");
        nm_buffer_add(writer->out, values.items[i]);
    }
    nm_buffer_add_text(writer->out, is_counter ? " := counter unchecked" : "");
}

static void write_token_sources(const struct writer *writer, size_t index)
{
    struct nm_values sources = { 0 };
    for (size_t row = 0; row < writer->layout.row_count; row++) {
        const struct nm_learned_token *token = nm_layout_part(&writer->layout, row, index)->token;
        if (token != NULL && token->source->kind != NULL)
            nm_values_add(&sources, nm_span_of_text(token->source->kind->name));
    }
    nm_buffer_add_text(writer->out, sources.count == 0 ? "reply(greeting" : "reply(");
    for (size_t i = 0; i < sources.count; i++) {
        nm_buffer_add_text(writer->out, i > 0 ? " | " : "");
        nm_buffer_add(writer->out, sources.items[i]);
    }
    nm_buffer_add_byte(writer->out, ')');
}

static void write_token(struct writer *writer, const struct nm_part *part, size_t index)
{
    struct nm_buffer *out = writer->out;
    const struct nm_learned_token *token = part->token;
    start_field(writer, index, "token");
    if (nm_study_is_text(writer->study, NM_FROM_CLIENT)) {
        nm_buffer_add_text(out, "text");
        write_stops(writer, index);
    } else {
        nm_buffer_printf(out, "bytes(%zu)", part->bytes.size);
    }
    nm_write_values(&(struct nm_values){ { part->bytes }, 1 }, NULL, out);
    nm_buffer_add_text(out, token->in_text ? " := between(" : " := slice(");
    write_token_sources(writer, index);
    if (token->in_text) {
        nm_buffer_add_text(out, ", ");
        nm_write_string(token->before, out);
        nm_buffer_add_text(out, ", ");
        nm_write_string(token->after, out);
    } else {
        nm_buffer_printf(out, ", %zu, %zu", token->offset, token->size);
    }
    nm_buffer_add_byte(out, ')');
}

static void write_sized_string(struct writer *writer, const struct nm_part *part, size_t index)
{
    const char *name = take_name(writer, "string");
    start_item(writer);
    nm_buffer_printf(writer->out, "%s_size: %s := size(%s)  %s: bytes", name, part->form->type,
                     name, name);
    struct nm_values values = values_at(writer, index, part->form->width, 0);
    nm_write_values(&values, NULL, writer->out);
}

static void write_labels(struct writer *writer, size_t index)
{
    start_field(writer, index, "labels");
    nm_buffer_add_text(writer->out, "list of short_string until x\"00\"");
    struct nm_values values = values_at(writer, index, 0, 1);
    for (size_t i = 0; i < values.count; i++) {
        nm_buffer_add_text(writer->out, i == 0 ? "\n        = [" : "\n        | [");
        for (struct nm_span rest = values.items[i]; rest.size > 0;) {
            nm_buffer_add_text(writer->out, "{ content = ");
            nm_write_string(nm_span_slice(rest, 1, rest.bytes[0]), writer->out);
            rest = nm_span_slice(rest, 1U + rest.bytes[0], SIZE_MAX);
            nm_buffer_add_text(writer->out, rest.size > 0 ? " }, " : " }]");
        }
    }
    nm_buffer_add_text(writer->out, "\n    x\"00\"");
}

static void write_size(struct writer *writer, const struct nm_part *part, size_t index)
{
    size_t counted = index + 1;
    while (nm_layout_part(&writer->layout, 0, counted)->bytes.bytes != part->counted.bytes)
        counted++;
    if (writer->sized[counted] == NULL)
        writer->sized[counted] =
            name_for(writer, nm_layout_part(&writer->layout, 0, counted), "data");
    start_field(writer, index, "data_size");
    nm_buffer_printf(writer->out, "%s := size(%s)", part->form->type, writer->sized[counted]);
}

static void write_binary_part(struct writer *writer, const struct nm_part *part, size_t index)
{
    struct nm_buffer *out = writer->out;
    struct nm_values values;
    switch (part->role) {
    case NM_ROLE_KIND:
    case NM_ROLE_INTEGER:
        start_field(writer, index, part->role == NM_ROLE_KIND ? "opcode" : "field");
        nm_buffer_printf(out, "%s%s", part->form->type,
                         part->role == NM_ROLE_KIND ? " command" : "");
        write_defaults(writer, index, part->form);
        break;
    case NM_ROLE_COUNTER:
        start_field(writer, index, "sequence");
        nm_buffer_add_text(out, part->form->type);
        nm_write_values(&(struct nm_values){ { part->bytes }, 1 }, part->form, out);
        nm_buffer_add_text(out, " := counter unchecked");
        break;
    case NM_ROLE_LENGTH:
        start_field(writer, index, "rest_size");
        nm_write_length(part->form, part->uncounted, out);
        break;
    case NM_ROLE_SIZE:
        write_size(writer, part, index);
        break;
    case NM_ROLE_CHECKSUM:
        start_field(writer, index, "checksum");
        nm_buffer_printf(out, "%s := %s", part->form->type, part->checksum);
        break;
    case NM_ROLE_TERMINATED:
        start_field(writer, index, "string");
        nm_buffer_add_text(out, "bytes");
        values = values_at(writer, index, 0, 1);
        nm_write_values(&values, NULL, out);
        nm_buffer_add_text(out, "  x\"00\"");
        break;
    default:
        start_field(writer, index, "data");
        nm_buffer_printf(out, part->role == NM_ROLE_FIXED ? "bytes(%zu)" : "bytes",
                         part->bytes.size);
        if (part->role == NM_ROLE_OPEN || part->bytes.size <= LONGEST_VALUE)
            write_defaults(writer, index, NULL);
    }
}

static void write_rows(struct writer *writer, const struct nm_rows *examples);

static void write_group(struct writer *writer, size_t index)
{
    struct nm_parts children[NM_LAYOUT_ROWS];
    struct nm_rows rows = { children, writer->layout.row_count };
    for (size_t row = 0; row < rows.count; row++)
        children[row] = nm_layout_part(&writer->layout, row, index)->children;
    start_field(writer, index, "item");
    nm_buffer_add_byte(writer->out, '{');
    struct writer inner = *writer;
    inner.depth++;
    write_rows(&inner, &rows);
    writer->names = inner.names;
    nm_buffer_add_byte(writer->out, '\n');
    nm_buffer_add_run(writer->out, ' ', 4 * inner.depth);
    nm_buffer_add_byte(writer->out, '}');
}

static void write_part(struct writer *writer, size_t index)
{
    const struct nm_part *part = nm_layout_part(&writer->layout, 0, index);
    switch (part->role) {
    case NM_ROLE_LITERAL:
    case NM_ROLE_KEYWORD:
        start_item(writer);
        nm_buffer_add_text(writer->out, part->role == NM_ROLE_KEYWORD ? "command " : "");
        nm_write_string(part->bytes, writer->out);
        writer->mid_line = true;
        break;
    case NM_ROLE_BODY_SIZE:
        start_item(writer);
        nm_buffer_printf(writer->out, "%s: decimal := size(body)", take_name(writer, "body_size"));
        nm_buffer_add_text(writer->out, part->label.size > 0 ? " optional spaces" : "");
        break;
    case NM_ROLE_TOKEN:
        write_token(writer, part, index);
        break;
    case NM_ROLE_STRING:
        write_sized_string(writer, part, index);
        break;
    case NM_ROLE_GROUP:
        write_group(writer, index);
        break;
    case NM_ROLE_LABELS:
        write_labels(writer, index);
        break;
    default:
        if (nm_study_is_text(writer->study, NM_FROM_CLIENT))
            write_word(writer, part, index);
        else
            write_binary_part(writer, part, index);
    }
}

static void write_middle(struct writer *writer)
{
    struct nm_values whole = { 0 };
    struct nm_values arguments = { 0 };
    bool is_text = nm_study_is_text(writer->study, NM_FROM_CLIENT);
    bool is_optional = is_text && writer->layout.tail == 0;
    for (size_t row = 0; row < writer->layout.row_count; row++) {
        struct nm_span middle = nm_layout_middle(&writer->layout, row);
        nm_values_add(&whole, middle);
        if (middle.size > 0) {
            is_optional &= middle.bytes[0] == ' ';
            nm_values_add(&arguments, nm_span_slice(middle, 1, SIZE_MAX));
        }
    }
    if (is_optional) {
        start_item(writer);
        nm_buffer_add_text(writer->out, "optional { \" \"");
        writer->mid_line = true;
    }
    start_item(writer);
    nm_buffer_printf(writer->out, "%s: %s%s", take_name(writer, is_text ? "argument" : "data"),
                     is_text ? "text" : "bytes", writer->modifier);
    nm_write_values(is_optional ? &arguments : &whole, NULL, writer->out);
    nm_buffer_add_text(writer->out, is_optional ? " }" : "");
}

static void write_rows(struct writer *writer, const struct nm_rows *examples)
{
    writer->layout = nm_layout_of(examples);
    size_t count = writer->layout.rows[0]->count;
    writer->sized = NM_NEW(&writer->study->arena, const char *, count);
    for (size_t i = 0; i < writer->layout.head; i++)
        write_part(writer, i);
    if (writer->layout.has_middle)
        write_middle(writer);
    for (size_t i = count - writer->layout.tail; i < count; i++)
        write_part(writer, i);
}

void nm_write_fields(struct nm_study *study, const struct nm_rows *examples, bool is_address,
                     struct nm_buffer *out)
{
    struct writer writer = { study, .out = out, .modifier = is_address ? " address" : "" };
    write_rows(&writer, examples);
    nm_map_free(&writer.names);
}
