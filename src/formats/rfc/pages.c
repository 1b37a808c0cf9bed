/* From an RFC's pages to its lines, and its name. */
#include "base/cursor.h"
#include "base/text.h"
#include "formats/rfc/reader.h"

#include <ctype.h>
#include <strings.h>

enum {
    FRONT_LINES = 12, /* that are not blank: the block at the top of the first page */
    HEAD_LINES = 3,   /* at most, at the top of a later page */
    MAX_NUMBER_SIZE = 5,
    MAX_NAME_SIZE = 80,
    TAB_WIDTH = 8,
};

const char *nm_rfc_plain_text(struct nm_span text, struct nm_arena *arena)
{
    struct nm_buffer plain = { 0 };
    struct nm_cursor words = nm_cursor_over(text);
    for (struct nm_span word; nm_cursor_word(&words, &word);) {
        nm_buffer_add_text(&plain, plain.size > 0 ? " " : "");
        nm_text_printable(&plain, word);
    }
    const char *kept = nm_arena_text(arena, nm_buffer_span(&plain));
    nm_buffer_free(&plain);
    return kept;
}

/* The digits after these first words and any colon and blanks; or nothing. */
static struct nm_span number_after(struct nm_span text, const char *words)
{
    size_t at = strlen(words), size = 0;
    if (!nm_span_equal_any_case(nm_span_slice(text, 0, at), nm_span_of_text(words)))
        return NM_SPAN("");
    while (nm_rfc_byte(text, at) != 0 && strchr(": #0", text.bytes[at]) != NULL)
        at++;
    while (isdigit(nm_rfc_byte(text, at + size)))
        size++;
    return nm_span_slice(text, at, size <= MAX_NUMBER_SIZE ? size : 0);
}

static struct nm_span stated_number(struct nm_span text, const char *words)
{
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(text));
    struct nm_span line, number = NM_SPAN("");
    for (size_t seen = 0; number.size == 0 && seen<FRONT_LINES; seen += line.size> 0) {
        if (!nm_cursor_saved_line(&lines, &line))
            break;
        line = nm_span_trim(line);
        number = number_after(line, words);
    }
    return number;
}

static struct nm_span number_in_name(const char *path)
{
    return number_after(nm_span_of_text(nm_path_name(path)), "rfc");
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, extension) == 0;
}

static bool is_typeset(const char *path)
{
    return has_extension(path, ".html") || has_extension(path, ".xml") ||
           has_extension(path, ".pdf");
}

bool nm_rfc_recognize(const char *path, struct nm_span text)
{
    bool is_named = number_in_name(path).size > 0 || strncmp(nm_path_name(path), "draft-", 6) == 0;
    return stated_number(text, "Request for Comments").size > 0 ||
           (is_named && (has_extension(path, ".txt") || is_typeset(path)));
}

/* A document with no number, such as an Internet-Draft, is cited by the name of its file. */
static const char *name_of(const char *path, struct nm_span text, struct nm_arena *arena)
{
    struct nm_span number = stated_number(text, "Request for Comments");
    if (number.size == 0)
        number = number_in_name(path);
    if (number.size == 0)
        number = stated_number(text, "RFC");
    if (number.size > 0)
        return nm_arena_format(arena, "RFC %.*s", (int)number.size, (const char *)number.bytes);
    const char *file = nm_path_name(path);
    size_t size = NM_MIN(strcspn(file, "."), MAX_NAME_SIZE);
    char *name = (char *)nm_arena_text(arena, nm_span_of(file, size));
    for (size_t i = 0; i < size; i++)
        name[i] = isalnum((unsigned char)name[i]) ? name[i] : '-';
    return size > 0 ? name : "document";
}

static bool is_foot(struct nm_span line)
{
    size_t at = nm_span_find(line, NM_SPAN("[Page "));
    return at != NM_NOT_FOUND && (at == 0 || nm_span_ends_with(line, NM_SPAN("]")));
}

static bool is_head(struct nm_span line)
{
    return nm_rfc_holds(line, "RFC") || nm_rfc_holds(line, "Internet-Draft");
}

static size_t indent_of(struct nm_span line)
{
    size_t indent = 0;
    for (size_t i = 0; i < line.size && isspace(line.bytes[i]); i++)
        indent += line.bytes[i] == '\t' ? TAB_WIDTH - indent % TAB_WIDTH : line.bytes[i] == ' ';
    return indent;
}

/* A page's foot, the next one's head, and the blank lines around them leave only `opens_page`. */
static void read_lines(struct nm_rfc *rfc, struct nm_span text, struct nm_arena *arena)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    bool between_pages = false, head_over = false, after_blank = true;
    size_t head_lines = 0;
    for (struct nm_span raw; nm_cursor_saved_line(&cursor, &raw);) {
        struct nm_span line = nm_span_trim(raw);
        if (is_foot(line) || nm_rfc_holds(raw, "\f")) {
            between_pages = true;
            head_over = false;
            head_lines = 0;
        }
        if (line.size == 0 || is_foot(line)) {
            after_blank = true;
            head_over = head_lines > 0;
            continue;
        }
        if (between_pages && !head_over && head_lines < HEAD_LINES &&
            (head_lines > 0 || is_head(line))) {
            head_lines++;
            continue;
        }
        if (after_blank && !between_pages)
            NM_ARENA_PUSH(arena, rfc->lines, (struct nm_rfc_line){ .text = NM_SPAN("") });
        NM_ARENA_PUSH(arena, rfc->lines,
                      (struct nm_rfc_line){ line, indent_of(raw), between_pages });
        between_pages = after_blank = false;
    }
}

enum nm_status nm_rfc_read(const char *path, struct nm_span text, struct nm_arena *arena,
                           struct nm_rfc *out, struct nm_error *err)
{
    if (text.size > NM_RFC_LIMIT)
        return nm_fail(err, NM_BAD_INPUT, "%s: an RFC may have at most %d MB", path,
                       NM_RFC_LIMIT >> 20);
    if (nm_span_starts_with(text, NM_SPAN("\xff\xfe")) ||
        nm_span_starts_with(text, NM_SPAN("\xfe\xff")))
        return nm_fail(err, NM_BAD_INPUT, "%s is in UTF-16; save it as UTF-8", path);
    if (is_typeset(path))
        return nm_fail(err, NM_BAD_INPUT, "%s: give the RFC as plain text, from its .txt file",
                       path);
    *out = (struct nm_rfc){ .name = name_of(path, text, arena) };
    read_lines(out, text, arena);
    nm_rfc_find_sections(out, arena);
    if (out->sections.count == 1)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s has no numbered section, such as \"1. Introduction\"; is it an RFC?",
                       path);
    nm_rfc_find_requirements(out, arena);
    return NM_OK;
}
