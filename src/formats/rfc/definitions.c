#include "formats/rfc/definitions.h"

#include "formats/rfc/reader.h"
#include "protocol/abnf.h"

#include <ctype.h>

/* The start of a definition: its name, and its line past the "=". */
struct opening {
    struct nm_span name, rest;
    bool extends, is_bnf;
};

static size_t name_size(struct nm_span text)
{
    size_t size = 0;
    if (isalpha(nm_rfc_byte(text, 0)))
        while (isalnum(nm_rfc_byte(text, size)) || nm_rfc_byte(text, size) == '-' ||
               nm_rfc_byte(text, size) == '_')
            size++;
    return size;
}

static bool read_sign(struct nm_span text, struct opening *opening)
{
    size_t size = nm_span_starts_with(text, NM_SPAN("::=")) ? 3 : nm_rfc_byte(text, 0) == '=';
    opening->extends = size == 1 && nm_rfc_byte(text, 1) == '/';
    opening->rest = nm_span_slice(text, size + opening->extends, SIZE_MAX);
    return size > 0 && (size == 3 || !opening->is_bnf);
}

/* How many lines the opening at this one takes: 2 where a long name has one to itself, and 0 if
 * there is none. */
static size_t read_opening(const struct nm_rfc *rfc, size_t at, struct opening *opening)
{
    struct nm_span text = rfc->lines.items[at].text;
    *opening = (struct opening){ .is_bnf = nm_rfc_byte(text, 0) == '<' };
    size_t end = opening->is_bnf ? nm_span_find(text, NM_SPAN(">")) : name_size(text);
    if (end == 0 || end == NM_NOT_FOUND)
        return 0;
    opening->name = nm_span_slice(text, opening->is_bnf, end - opening->is_bnf);
    /* "port=80" is an example. */
    if (nm_rfc_byte(text, end) == '=' && strchr(" \t/", nm_rfc_byte(text, end + 1)) == NULL)
        return 0;
    text = nm_span_trim(nm_span_slice(text, end + opening->is_bnf, SIZE_MAX));
    if (text.size > 0)
        return read_sign(text, opening);
    return at + 1 < rfc->lines.count && read_sign(rfc->lines.items[at + 1].text, opening) ? 2 : 0;
}

struct body_text {
    struct nm_buffer bytes;
    long open_groups, open_brackets;
    bool has_old_bar;
};

/* Without its comment. BNF has those only on lines of their own, since a bare ";" is a terminal. */
static void add_line(struct body_text *body, struct nm_span line, bool is_bnf)
{
    bool quoted = false;
    size_t size = 0;
    for (; size < line.size; size++) {
        int byte = line.bytes[size];
        struct nm_span next = nm_span_slice(line, size, 3);
        if (!quoted &&
            (nm_span_equal(next, NM_SPAN("<\">")) || nm_span_equal(next, NM_SPAN("\"\"\"")))) {
            size += 2;
            continue;
        }
        quoted ^= byte == '"';
        if (quoted)
            continue;
        if (byte == ';' && body->open_brackets <= 0 && (!is_bnf || size == 0))
            break;
        body->has_old_bar |= byte == '|';
        body->open_brackets += (byte == '<') - (byte == '>');
        body->open_groups += (byte == '(' || byte == '[') - (byte == ')' || byte == ']');
    }
    line = nm_span_trim(nm_span_slice(line, 0, size));
    nm_buffer_add_text(&body->bytes, line.size > 0 && body->bytes.size > 0 ? " " : "");
    nm_buffer_add(&body->bytes, line);
}

static bool is_bar(int byte)
{
    return byte == '/' || byte == '|';
}

/* A rule goes on in lines that are indented further, or in any that it plainly needs. */
static bool goes_on(const struct nm_rfc_line *first, const struct nm_rfc_line *line,
                    const struct body_text *body, bool is_bnf)
{
    struct nm_span so_far = nm_buffer_span(&body->bytes);
    bool is_unfinished = so_far.size == 0 || is_bar(so_far.bytes[so_far.size - 1]) ||
                         body->open_groups > 0 || body->open_brackets > 0;
    bool is_deeper = line->indent > first->indent, has_bar = is_bar(line->text.bytes[0]);
    if (line->section != first->section || line->indent < first->indent)
        return false;
    /* Newer RFCs draw a line of "|" beside a note. */
    bool may_be_note = line->text.bytes[0] == '|' && !is_bnf && !body->has_old_bar;
    if (line[-1].text.size == 0)
        return is_deeper && (is_unfinished || (has_bar && !may_be_note));
    return is_deeper || has_bar || is_unfinished || line->text.bytes[0] == ';' ||
           (is_bnf && !line->opens_page);
}

static bool is_valid_abnf(const char *abnf, struct nm_arena *scratch)
{
    struct nm_abnf_error error;
    size_t used;
    nm_arena_reset(scratch);
    struct nm_span text = nm_span_of_text(nm_arena_format(scratch, "rule = %s", abnf));
    return nm_abnf_add(nm_abnf_new(scratch), text, &used, &error) && used == text.size;
}

/* Returns the line after it. */
static size_t read_body(const struct nm_rfc *rfc, size_t first, size_t at,
                        const struct opening *opening, struct body_text *body)
{
    add_line(body, opening->rest, opening->is_bnf);
    for (struct opening next; at < rfc->lines.count; at++) {
        const struct nm_rfc_line *line = &rfc->lines.items[at];
        if (line->text.size == 0)
            continue;
        if (read_opening(rfc, at, &next) > 0 ||
            !goes_on(&rfc->lines.items[first], line, body, opening->is_bnf))
            break;
        add_line(body, line->text, opening->is_bnf);
    }
    return at;
}

void nm_rfc_find_definitions(const struct nm_rfc *rfc, struct nm_arena *arena,
                             struct nm_rfc_definitions *out)
{
    struct nm_arena scratch = { 0 };
    for (size_t at = 0; at < rfc->lines.count && out->count <= NM_RFC_MAX_DEFINITIONS;) {
        struct opening opening;
        size_t first = at, size = read_opening(rfc, at, &opening);
        const char *name = size > 0 ? nm_rfc_rule_name(opening.name, arena) : NULL;
        if (name == NULL) {
            at++;
            continue;
        }
        struct body_text text = { 0 };
        at = read_body(rfc, first, at + size, &opening, &text);
        struct nm_rfc_definition definition = {
            .rfc = rfc,
            .section = &rfc->sections.items[rfc->lines.items[first].section],
            .name = name,
            .original = nm_rfc_plain_text(nm_buffer_span(&text.bytes), arena),
            .extends = opening.extends,
            .is_bnf = opening.is_bnf,
            .body = nm_rfc_translate(name, nm_buffer_span(&text.bytes), opening.is_bnf, arena),
        };
        if (definition.body.abnf != NULL && !is_valid_abnf(definition.body.abnf, &scratch))
            definition.body.abnf = NULL;
        NM_ARENA_PUSH(arena, *out, definition);
        nm_buffer_free(&text.bytes);
    }
    nm_arena_free(&scratch);
}
