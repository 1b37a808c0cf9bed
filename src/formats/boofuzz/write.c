#include "base/rng.h"
#include "base/text.h"
#include "formats/boofuzz/spfuzz.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_TEXT = 4000000, INDENT = 4 };

struct writer {
    struct nm_bf_forest forest;
    struct nm_buffer *out;
    bool at_start; /* no primitive of this message has been written */
};

static void write_string(struct nm_buffer *out, struct nm_span bytes)
{
    nm_buffer_add_byte(out, '"');
    nm_text_escape(out, bytes);
    nm_buffer_add_byte(out, '"');
}

static bool is_all(struct nm_span bytes, int (*test)(int))
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.bytes[i] >= 0x80 || !test(bytes.bytes[i]))
            return false;
    return true;
}

static bool values_are_all(const struct nm_bf_element *element, int (*test)(int), size_t least_size)
{
    for (size_t i = 0; element->is_group && i < element->others.count; i++)
        if (!is_all(element->others.items[i].text, test) ||
            element->others.items[i].text.size < least_size)
            return false;
    return is_all(element->bytes, test) && element->bytes.size >= least_size;
}

/* The values beside the default. */
static void write_others(struct writer *writer, const struct nm_bf_element *element,
                         const char *lead)
{
    bool wants_numbers = element->kind == NM_BF_INTEGER;
    for (size_t i = 0; i < element->others.count && writer->out->size < MOST_TEXT; i++) {
        const struct nm_py_value *value = &element->others.items[i];
        bool fits = wants_numbers ? value->kind == NM_PY_INTEGER && value->integer >= 0
                                  : nm_py_is_string(value);
        if (!fits) {
            nm_bf_lose(
                writer->forest.model, element->place,
                "value %zu of the list is not a constant of the field's kind, and is left out",
                i + 1);
        } else if (wants_numbers || !nm_span_equal(value->text, element->bytes)) {
            nm_buffer_add_text(writer->out, lead);
            lead = " | ";
            if (wants_numbers)
                nm_buffer_printf(writer->out, "%" PRId64, value->integer);
            else
                write_string(writer->out, value->text);
        }
    }
}

static void write_modifiers(struct writer *writer, const struct nm_bf_element *element)
{
    if (element->head_class != NULL)
        nm_buffer_printf(writer->out, " %s", element->head_class);
    if (element->fixed)
        nm_buffer_add_text(writer->out, " fixed");
    if (!element->is_group)
        write_others(writer, element, " try ");
}

static void write_term(struct nm_buffer *out, int64_t term)
{
    if (term != 0)
        nm_buffer_printf(out, " %c %" PRId64, term < 0 ? '-' : '+', imaxabs(term));
}

static void write_stop(struct nm_buffer *out, const struct nm_bf_field *field)
{
    if (field->stop.size == 0)
        return;
    nm_buffer_add_text(out, " until ");
    write_string(out, field->stop);
}

static void write_link(struct nm_buffer *out, const struct nm_bf_field *field)
{
    const struct nm_bf_link *link = &field->element.link;
    if (link->from_reply) {
        nm_buffer_printf(out, " := between(reply(%s), ", link->message->tree->name);
        write_string(out, link->target);
        nm_buffer_add_text(out, ", \"\\r\\n\")");
    }
    if (field->target == NULL)
        return;
    nm_buffer_add_text(out, " := ");
    nm_buffer_add_text(out, link->stairs.before != 0 ? "(" : "");
    if (link->function != NULL)
        nm_buffer_printf(out, "%s(", link->function);
    if (link->message != NULL)
        nm_buffer_printf(out, "sent(%s).", link->message->tree->name);
    nm_buffer_printf(out, "%s%s", field->target->name, link->function != NULL ? ")" : "");
    write_term(out, link->stairs.before);
    nm_buffer_add_text(out, link->stairs.before != 0 ? ")" : "");
    if (link->stairs.step > 1)
        nm_buffer_printf(out, " / %" PRId64, link->stairs.step);
    if (link->stairs.rise > 1)
        nm_buffer_printf(out, " * %" PRId64, link->stairs.rise);
    write_term(out, link->offset);
    while (field->parent != NULL)
        field = field->parent;
    nm_buffer_add_text(out, field->is_unchecked ? " unchecked" : "");
}

static void write_integer(struct writer *writer, const struct nm_bf_field *field)
{
    const struct nm_bf_element *element = &field->element;
    struct nm_buffer *out = writer->out;
    bool is_native = element->width <= 4 || element->width == 8 ||
                     (element->width < 8 && !element->little_endian);
    if (element->as_digits || is_native) {
        if (element->as_digits)
            nm_buffer_add_text(out, "decimal");
        else
            nm_buffer_printf(out, "u%zu%s", 8 * element->width,
                             element->little_endian && element->width > 1 ? "le" : "");
        write_modifiers(writer, element);
        if (field->target == NULL || element->link.message != NULL)
            nm_buffer_printf(out, " = %" PRIu64, element->number);
        return;
    }
    nm_buffer_printf(out, "bytes(%zu)%s", element->width, element->fixed ? " fixed" : "");
    if (field->target != NULL)
        return;
    nm_buffer_add_text(out, " = x\"");
    for (size_t i = 0; i < element->width; i++) {
        size_t place = element->little_endian ? i : element->width - 1 - i;
        nm_buffer_printf(out, "%02x",
                         place < 8 ? (unsigned)(element->number >> 8 * place & 0xff) : 0);
    }
    nm_buffer_add_byte(out, '"');
}

/* A word that opens a message, with a blank or a line end after it, is taken as its command. */
static bool is_command(const struct writer *writer, const struct nm_bf_field *field)
{
    const struct nm_bf_element *element = &field->element;
    if (element->link.target.size > 0 || !values_are_all(element, isalpha, 1))
        return false;
    if (element->head_class != NULL)
        return strcmp(element->head_class, "command") == 0;
    if (!writer->at_start || field + 1 == field->parent->children + field->parent->child_count)
        return false;
    struct nm_span next = nm_span_slice(field[1].element.bytes, 0, 1);
    return next.size > 0 && is_all(next, isspace);
}

static bool is_constant(const struct nm_bf_element *element)
{
    return element->fixed && !element->is_group && element->link.target.size == 0 &&
           element->bytes.size > 0;
}

static void write_text(struct writer *writer, const struct nm_bf_field *field)
{
    struct nm_bf_element element = field->element;
    struct nm_buffer *out = writer->out;
    bool command = is_command(writer, field);
    if (command) {
        nm_buffer_add_text(out, "command ");
    } else {
        nm_buffer_add_text(out, element.kind == NM_BF_STRING && values_are_all(&element, isprint, 0)
                                    ? "text"
                                    : "bytes");
        if (element.is_sized || is_constant(&element))
            nm_buffer_printf(out, "(%zu)", element.bytes.size);
        write_stop(out, field);
        write_modifiers(writer, &element);
        nm_buffer_add_text(out, " = ");
    }
    write_string(out, element.bytes);
    if (element.is_group)
        write_others(writer, &element, " | ");
    element.head_class = NULL;
    if (command)
        write_modifiers(writer, &element);
}

static size_t default_size(const struct nm_bf_field *field);

static size_t padding_size(const struct nm_bf_field *field, size_t content)
{
    /* boofuzz adds a whole modulus to content that is already aligned. */
    size_t modulus = field->element.modulus;
    return modulus == 0 || field->element.bytes.size == 0 ? 0 : modulus - content % modulus;
}

static size_t content_size(const struct nm_bf_field *field)
{
    size_t size = 0;
    for (size_t i = 0; i < field->child_count; i++)
        size += default_size(&field->children[i]);
    return size;
}

static size_t default_size(const struct nm_bf_field *field)
{
    const struct nm_bf_element *element = &field->element;
    if (element->kind <= NM_BF_BLOCK) {
        size_t content = content_size(field);
        return field->is_absent ? 0 : content + padding_size(field, content);
    }
    if (element->kind != NM_BF_INTEGER)
        return element->bytes.size;
    size_t digits = 1;
    for (uint64_t rest = element->number; rest >= 10; rest /= 10)
        digits++;
    return element->as_digits ? digits : element->width;
}

static void write_field(struct writer *writer, const struct nm_bf_field *field, size_t depth);

static void write_record(struct writer *writer, const struct nm_bf_field *field, size_t depth)
{
    const struct nm_span pattern = field->element.bytes;
    struct nm_buffer *out = writer->out;
    nm_buffer_add_text(out, "{\n");
    for (size_t i = 0; i < field->child_count && out->size < MOST_TEXT; i++)
        write_field(writer, &field->children[i], depth + 1);
    size_t padding = field->element.modulus > 0 ? padding_size(field, content_size(field)) : 0;
    if (padding > 0) {
        nm_buffer_add_run(out, ' ', INDENT * (depth + 1));
        nm_buffer_add_text(out, "x\"");
        for (size_t i = 0; i < padding; i++)
            nm_buffer_printf(out, "%02x", pattern.bytes[i % pattern.size]);
        nm_buffer_add_text(out, "\"\n");
    }
    nm_buffer_add_run(out, ' ', INDENT * depth);
    nm_buffer_add_byte(out, '}');
}

static bool is_literal(const struct nm_bf_element *element)
{
    return (element->kind == NM_BF_STATIC || element->kind == NM_BF_DELIMITER) &&
           element->bytes.size > 0;
}

static void write_layout(struct writer *writer, const struct nm_bf_field *field, size_t depth)
{
    const struct nm_bf_element *element = &field->element;
    if (element->kind <= NM_BF_BLOCK) {
        write_record(writer, field, depth);
        return;
    }
    if (element->kind == NM_BF_REPEAT && field->target != NULL) {
        nm_buffer_printf(writer->out, "list of %s", field->target->type_name);
        write_stop(writer->out, field);
        nm_buffer_add_text(writer->out, " = []");
        return;
    }
    if (element->kind == NM_BF_INTEGER) {
        write_integer(writer, field);
    } else if (is_literal(element)) {
        if (nm_bf_is(element->bytes, "\r\n"))
            nm_buffer_add_text(writer->out, "eol");
        else
            write_string(writer->out, element->bytes);
        write_modifiers(writer, element);
    } else {
        write_text(writer, field);
    }
    write_link(writer->out, field);
    writer->at_start = false;
}

static void write_field(struct writer *writer, const struct nm_bf_field *field, size_t depth)
{
    nm_buffer_add_run(writer->out, ' ', INDENT * depth);
    if (field->is_target || !is_literal(&field->element))
        nm_buffer_printf(writer->out, "%s: ", field->name);
    if (field->is_absent)
        nm_buffer_add_text(writer->out, "optional ");
    if (field->type_name != NULL)
        nm_buffer_add_text(writer->out, field->type_name);
    else
        write_layout(writer, field, depth);
    writer->at_start &= field->type_name == NULL;
    nm_buffer_add_byte(writer->out, '\n');
}

static void write_declarations(struct writer *writer)
{
    for (size_t i = 0; i < writer->forest.fields.count && writer->out->size < MOST_TEXT; i++) {
        const struct nm_bf_field *field = writer->forest.fields.items[i];
        if (field->type_name != NULL)
            nm_buffer_printf(writer->out, "\ntype %s = ", field->type_name);
        else if (field->parent == NULL && field->element.weight > 1)
            nm_buffer_printf(writer->out, "\nmessage %s weight %" PRIu64 " ", field->name,
                             field->element.weight);
        else if (field->parent == NULL)
            nm_buffer_printf(writer->out, "\nmessage %s ", field->name);
        else
            continue;
        writer->at_start = field->parent == NULL;
        write_layout(writer, field, 0);
        nm_buffer_add_byte(writer->out, '\n');
    }
}

/* Drops the edges whose ends were never defined. */
static void check_edges(struct nm_bf_model *model)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->edges.count; i++) {
        struct nm_bf_edge edge = model->edges.items[i];
        const struct nm_bf_element *missing =
            edge.from != NULL && edge.from->tree == NULL ? edge.from : edge.to;
        if (missing->tree == NULL) {
            nm_bf_lose(model, edge.place, "no script given defines the request %.*s",
                       NM_BF_QUOTE(missing->name));
            continue;
        }
        edge.to->has_prefix = true;
        if (edge.to->predecessor == NULL)
            edge.to->predecessor = edge.from;
        model->edges.items[kept++] = edge;
    }
    model->edges.count = kept;
}

static void write_transition(struct nm_buffer *out, struct nm_map *written,
                             const struct nm_bf_element *from, const struct nm_bf_element *to)
{
    if (!nm_map_add(written, nm_mix(from != NULL ? from->tree->number + 1 : 0, to->tree->number)))
        return;
    nm_buffer_printf(out, "    %s%s -> after_%s on %s\n", from != NULL ? "after_" : "start",
                     from != NULL ? from->tree->name : "", to->tree->name, to->tree->name);
}

/* boofuzz's graph has requests as its nodes, so a state is "just after this request". */
static void write_states(struct nm_buffer *out, const struct nm_bf_model *model)
{
    const struct nm_bf_edge *edges = model->edges.items;
    struct nm_map written = { 0 };
    nm_buffer_add_text(out, "\nstates {\n");
    for (size_t i = 0; i < model->edges.count; i++)
        if (edges[i].from == NULL || !edges[i].from->has_prefix)
            write_transition(out, &written, NULL,
                             edges[i].from != NULL ? edges[i].from : edges[i].to);
    if (written.count == 0)
        write_transition(out, &written, NULL, edges[0].from);
    for (size_t i = 0; i < model->edges.count; i++)
        write_transition(out, &written, edges[i].from, edges[i].to);
    nm_buffer_add_text(out, "}\n");
    nm_map_free(&written);
}

static void write_losses(struct nm_buffer *out, const struct nm_import *import)
{
    if (import->losses.count > 0)
        nm_buffer_add_text(out, "\n# Not carried over as it was:\n");
    for (size_t i = 0; i < import->losses.count && out->size < MOST_TEXT; i++) {
        const struct nm_import_loss *loss = &import->losses.items[i];
        nm_buffer_add_text(out, "#   ");
        nm_text_escape(out, nm_span_of_text(loss->path));
        nm_buffer_printf(out, ":%u: ", loss->line);
        nm_text_escape(out, nm_span_of_text(loss->text));
        nm_buffer_add_byte(out, '\n');
    }
}

static void write_description(struct writer *writer, const char *name)
{
    const struct nm_bf_model *model = writer->forest.model;
    nm_buffer_clear(writer->out);
    nm_buffer_printf(writer->out, "protocol %s over %s", name, model->udp ? "udp" : "tcp");
    if (model->port != 0)
        nm_buffer_printf(writer->out, " %u", model->port);
    nm_buffer_add_byte(writer->out, '\n');
    write_declarations(writer);
    if (model->edges.count > 0)
        write_states(writer->out, model);
    write_losses(writer->out, model->import);
}

static enum nm_status write_all(struct writer *writer, const char *name, struct nm_error *err)
{
    struct nm_bf_model *model = writer->forest.model;
    for (size_t i = 0; i < model->requests.count; i++) {
        struct nm_bf_element *request = model->requests.items[i];
        if (request->defined && request->children.count == 0) {
            nm_bf_lose(model, request->place, "the request %.*s is empty, and is left out",
                       NM_BF_QUOTE(request->name));
        } else if (request->defined) {
            NM_TRY(nm_bf_plant(&writer->forest, request, err));
            model->import->message_count++;
        }
    }
    if (model->import->message_count == 0)
        return nm_fail(
            err, NM_BAD_INPUT,
            "%s: no request is defined; give the file with the s_initialize or Request calls too",
            model->path);
    check_edges(model);
    nm_spfuzz_apply_dependencies(&writer->forest);
    nm_bf_link_all(&writer->forest);

    name = nm_bf_name(&writer->forest, UINT64_MAX, nm_span_of_text(name), "imported");
    write_description(writer, name);
    for (int pass = 0;
         pass < 2 && nm_bf_mend_misread(&writer->forest, nm_buffer_span(writer->out), pass == 0);
         pass++)
        write_description(writer, name);
    if (writer->out->size >= MOST_TEXT)
        return nm_fail(err, NM_BAD_INPUT, "%s: the description would pass %d bytes", model->path,
                       MOST_TEXT);
    return NM_OK;
}

enum nm_status nm_bf_write(struct nm_bf_model *model, const char *name, struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    struct writer writer = { .forest.model = model, .out = &text };
    enum nm_status status = write_all(&writer, name, err);
    if (status == NM_OK)
        model->import->description = nm_arena_copy(model->arena, nm_buffer_span(&text));
    nm_bf_forest_free(&writer.forest);
    nm_buffer_free(&text);
    return status;
}
