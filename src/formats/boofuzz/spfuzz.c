#include "formats/boofuzz/spfuzz.h"

#include "base/cursor.h"

#include <ctype.h>

static bool has_import(struct nm_span text)
{
    struct nm_cursor cursor = nm_cursor_over(text);
    struct nm_span line;
    while (nm_cursor_saved_line(&cursor, &line))
        if (nm_span_starts_with(line, NM_SPAN("import ")) ||
            nm_span_starts_with(line, NM_SPAN("from ")))
            return true;
    return false;
}

static size_t skip_any(struct nm_span rest, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (nm_span_starts_with(rest, nm_span_of_text(texts[i])))
            return strlen(texts[i]);
    return 0;
}

/* A string that a plain quote opens is closed by a damaged one only where no plain one follows. */
static void mend_marks(struct nm_span line, struct nm_buffer *out)
{
    static const char *const tags[] = { "<pre>", "</pre>", "```", "•" };
    static const char *const quotes[] = { "`", "‘", "’", "“", "”" };
    uint8_t open = 0;
    bool closes_plainly = false;
    for (size_t at = 0; at < line.size;) {
        struct nm_span rest = nm_span_slice(line, at, SIZE_MAX);
        size_t tag = open == 0 ? skip_any(rest, tags, NM_COUNT(tags)) : 0;
        size_t damaged = tag == 0 && (open == 0 || !closes_plainly)
                             ? skip_any(rest, quotes, NM_COUNT(quotes))
                             : 0;
        uint8_t c = damaged == 0 ? rest.bytes[0] : open != 0 ? open : '"';
        size_t size = tag + damaged > 0 ? tag + damaged : c == '\\' ? 2 : 1;
        if (tag == 0)
            nm_buffer_add(out, damaged > 0 ? nm_span_of(&c, 1) : nm_span_slice(rest, 0, size));
        if (open == 0 && (c == '"' || c == '\'')) {
            open = c;
            closes_plainly = damaged == 0 && memchr(rest.bytes + 1, c, rest.size - 1) != NULL;
        } else if (c == open) {
            open = 0;
        }
        at += size;
    }
}

static bool starts_call(struct nm_span line)
{
    return nm_span_starts_with(line, NM_SPAN("s_")) || nm_span_starts_with(line, NM_SPAN("s "));
}

/* "s block end(" becomes "s_block_end(". */
static void mend_name(struct nm_buffer *line)
{
    struct nm_span text = nm_span_trim(nm_buffer_span(line));
    size_t size = 0;
    while (size < text.size &&
           (islower(text.bytes[size]) || text.bytes[size] == ' ' || text.bytes[size] == '_'))
        size++;
    if (!starts_call(text) || size == text.size || text.bytes[size] != '(')
        return;
    uint8_t *name = line->bytes + (text.bytes - line->bytes);
    for (size_t i = 0; i + 1 < size; i++)
        if (name[i] == ' ' && islower(name[i + 1]))
            name[i] = '_';
}

struct nm_span nm_spfuzz_repair(struct nm_bf_model *model, struct nm_span text)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    if (has_import(cursor.span))
        return text;
    struct nm_buffer out = { 0 }, mended = { 0 };
    struct nm_span line, next;
    bool after_delimiter = false;
    for (unsigned number = 1; nm_cursor_saved_line(&cursor, &line); number++) {
        nm_buffer_clear(&mended);
        mend_marks(line, &mended);
        mend_name(&mended);
        struct nm_span call = nm_span_trim(nm_buffer_span(&mended));
        struct nm_cursor ahead = cursor;
        if (nm_bf_is(call, "s_delim(") &&
            (!nm_cursor_word(&ahead, &next) || next.bytes[0] == 's' || nm_bf_is(next, "end"))) {
            nm_bf_lose(model, (struct nm_bf_place){ model->path, number },
                       "this call is cut short, and is read as %s",
                       after_delimiter ? "an echo of the one before" : "a space");
            nm_buffer_add_text(&out, after_delimiter ? "" : "s_delim()");
        } else {
            nm_buffer_add(&out, nm_buffer_span(&mended));
        }
        if (call.size > 0)
            after_delimiter = nm_span_starts_with(call, NM_SPAN("s_delim("));
        nm_buffer_add_byte(&out, '\n');
    }
    text = nm_arena_copy(model->arena, nm_buffer_span(&out));
    nm_buffer_free(&out);
    nm_buffer_free(&mended);
    return text;
}

/* The paper names no types of dependency, so these are ours. */
static const struct relation {
    const char *types, *function;
    int64_t offset;
} relations[] = {
    { "len length size", "size" },
    { "copy equal eq same value token", NULL },
    { "inc increment seq sequence counter", NULL, 1 },
    { "crc crc32 checksum", "crc32" },
    { "crc16 modbus crc16_modbus", "crc16_modbus" },
    { "internet ipv4", "internet" },
    { "adler32", "adler32" },
};

/* Quoted or bare. */
static struct nm_span word_at(const struct nm_py_call *call, size_t position, const char *keyword)
{
    const struct nm_py_value *value = nm_py_argument(call, position, nm_span_of_text(keyword));
    return value != NULL ? value->text : NM_SPAN("");
}

static const struct relation *relation_of(struct nm_span type)
{
    uint8_t lower[16];
    type = nm_span_slice(type, 0, sizeof lower);
    for (size_t i = 0; i < type.size; i++)
        lower[i] = (uint8_t)tolower(type.bytes[i]);
    for (size_t i = 0; i < NM_COUNT(relations); i++)
        if (nm_bf_is_among(nm_span_of(lower, type.size), relations[i].types))
            return &relations[i];
    return NULL;
}

static bool holds_number(const struct nm_bf_field *field)
{
    uint64_t number;
    return field != NULL && (field->element.kind == NM_BF_INTEGER ||
                             nm_span_to_number(field->element.bytes, 10, &number));
}

/* A string that is to hold a number becomes digits, or an integer of its size. */
static void make_numeric(struct nm_bf_element *element)
{
    if (element->kind == NM_BF_INTEGER)
        return;
    element->kind = NM_BF_INTEGER;
    element->width = element->bytes.size;
    element->as_digits = nm_span_to_number(element->bytes, 10, &element->number) ||
                         element->width == 0 || element->width > 8;
}

/* Returns why it cannot be carried over, or NULL. */
static const char *apply(struct nm_bf_forest *forest, const struct nm_py_call *call)
{
    const struct relation *relation = relation_of(word_at(call, 0, "type"));
    struct nm_bf_element *message = nm_bf_request(forest->model, word_at(call, 1, "msg1"));
    struct nm_span name = word_at(call, 2, "field1");
    struct nm_bf_field *field = nm_bf_find(forest, message->tree, name);
    if (relation == NULL)
        return "its type is not known";
    if (field == NULL)
        return "its first message has no such field";

    struct nm_bf_link link = { .function = relation->function, .offset = relation->offset };
    if (nm_bf_is(call->name, "inDep")) {
        link.target = word_at(call, 3, "field2");
        struct nm_bf_field *other = nm_bf_find(forest, message->tree, link.target);
        if (link.function != NULL && !holds_number(field) && holds_number(other)) {
            field = other;
            link.target = name;
        }
    } else if (nm_bf_is(call->name, "outDep")) {
        link.message = message;
        link.target = name;
        field = nm_bf_find(forest, nm_bf_request(forest->model, word_at(call, 3, "msg2"))->tree,
                           word_at(call, 4, "field2"));
    } else {
        struct nm_bf_element *named = nm_bf_request(forest->model, word_at(call, 3, "res_type"));
        link = (struct nm_bf_link){ .from_reply = true,
                                    .target = word_at(call, 4, "res"),
                                    .message = named->tree != NULL ? named : message->predecessor };
        if (link.message == NULL || link.target.size == 0)
            return "no earlier message's reply is named";
    }
    if (field == NULL || field->element.kind <= NM_BF_BLOCK || field->element.kind == NM_BF_REPEAT)
        return "the dependent field is not a primitive of its message";
    if (link.function != NULL || link.offset != 0)
        make_numeric(&field->element);
    else if (field->element.kind < NM_BF_STRING)
        field->element.kind = NM_BF_STRING;
    field->element.link = link;
    return NULL;
}

void nm_spfuzz_apply_dependencies(struct nm_bf_forest *forest)
{
    for (size_t i = 0; i < forest->model->dependencies.count; i++) {
        const struct nm_bf_dependency *dependency = &forest->model->dependencies.items[i];
        const char *cause = apply(forest, &dependency->call);
        if (cause != NULL)
            nm_bf_lose(forest->model, dependency->place, "this dependency is left out: %s", cause);
    }
}
