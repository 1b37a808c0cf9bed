#include "fault/statement.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/rng.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    MOST_BYTES = 32 << 20,    /* amalgamations of whole libraries are smaller */
    MOST_LINES_OF_A_CALL = 8, /* whose arguments tell it from another */
    MOST_TWINS = 64,          /* past so many, a statement is told by its rank alone */
    TAB_WIDTH = 8,
};

/* A file with its comments blanked out. Lines count from 1. */
struct listing {
    struct nm_buffer text;
    NM_ARRAY(struct nm_span) lines;
};

static size_t blank_until(uint8_t *text, size_t at, size_t size, struct nm_span end)
{
    size_t found = nm_span_find(nm_span_of(text + at, size - at), end);
    for (size_t stop = found == NM_NOT_FOUND ? size : at + found + end.size; at < stop; at++)
        text[at] = text[at] == '\n' ? '\n' : ' ';
    return at;
}

static void blank_comments(uint8_t *text, size_t size)
{
    uint8_t quote = 0;
    for (size_t at = 0; at < size;) {
        struct nm_span rest = nm_span_of(text + at, size - at);
        if (quote != 0) {
            quote = text[at] == quote || text[at] == '\n' ? 0 : quote;
            at += text[at] == '\\' ? 2 : 1;
        } else if (text[at] == '#' || nm_span_starts_with(rest, NM_SPAN("//"))) {
            at = blank_until(text, at, size, NM_SPAN("\n"));
        } else if (nm_span_starts_with(rest, NM_SPAN("/*"))) {
            at = blank_until(text, at, size, NM_SPAN("*/"));
        } else {
            quote = text[at] == '"' || text[at] == '\'' ? text[at] : 0;
            at++;
        }
    }
}

/* The path is a binary's word, so it may name a pipe or a device. Empty where there is no file. */
static struct listing read_listing(const char *path)
{
    struct listing listing = { 0 };
    struct stat about;
    struct nm_error ignored;
    NM_PUSH(listing.lines, NM_SPAN(""));
    if (path == NULL || stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == 0 ||
        nm_file_read(path, MOST_BYTES, &listing.text, &ignored) != NM_OK)
        return listing;
    blank_comments(listing.text.bytes, listing.text.size);
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(nm_buffer_span(&listing.text)));
    for (struct nm_span line; nm_cursor_line(&cursor, &line);)
        NM_PUSH(listing.lines, line);
    return listing;
}

static void free_listing(struct listing *listing)
{
    nm_buffer_free(&listing->text);
    free(listing->lines.items);
}

static struct nm_span line_at(const struct listing *listing, size_t number)
{
    return listing->lines.items[number < listing->lines.count ? number : 0];
}

static size_t indent_of(struct nm_span line)
{
    size_t width = 0;
    for (size_t i = 0; i < line.size && isblank(line.bytes[i]); i++)
        width += line.bytes[i] == '\t' ? TAB_WIDTH - width % TAB_WIDTH : 1;
    return width;
}

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

static bool has_word_at(struct nm_span line, size_t at, struct nm_span word)
{
    size_t end = at + word.size;
    return nm_span_starts_with(nm_span_slice(line, at, SIZE_MAX), word) &&
           (at == 0 || !is_in_word(line.bytes[at - 1])) &&
           (end == line.size || !is_in_word(line.bytes[end]));
}

static bool has_word(struct nm_span line, struct nm_span word)
{
    for (size_t at = 0; at < line.size && word.size > 0; at++)
        if (has_word_at(line, at, word))
            return true;
    return false;
}

/* As its definition spells it: "get" of "server.(*Store).get" and of "get<int>". */
static struct nm_span short_name(const char *function)
{
    size_t end = function != NULL ? strcspn(function, "<") : 0, start = end;
    while (start > 0 && is_in_word((uint8_t)function[start - 1]))
        start--;
    return nm_span_slice(nm_span_of(function, end), start, SIZE_MAX);
}

/* Does it govern the lines below it that are indented further? */
static bool is_condition(struct nm_span line)
{
    static const char *const words[] = { "if",     "else", "elif",    "for",   "while", "do",
                                         "switch", "case", "default", "match", "catch", "except" };
    line = nm_span_trim(line);
    if (nm_span_starts_with(line, NM_SPAN("}")))
        line = nm_span_trim(nm_span_slice(line, 1, SIZE_MAX));
    if (nm_span_ends_with(line, NM_SPAN(";")) || nm_span_ends_with(line, NM_SPAN("}")))
        return false;
    for (size_t i = 0; i < NM_COUNT(words); i++)
        if (has_word_at(line, 0, nm_span_of_text(words[i])))
            return true;
    return false;
}

/* The line, and those that its open parentheses run on to, without spaces or braces. */
static uint64_t hash_code(const struct listing *listing, size_t number)
{
    uint64_t hash = 0;
    int depth = 0;
    for (size_t n = 0; n == 0 || (depth > 0 && n < MOST_LINES_OF_A_CALL); n++) {
        struct nm_span line = line_at(listing, number + n);
        for (size_t i = 0; i < line.size; i++) {
            depth += (line.bytes[i] == '(') - (line.bytes[i] == ')');
            if (!isspace(line.bytes[i]) && line.bytes[i] != '{' && line.bytes[i] != '}')
                hash = nm_mix(hash, line.bytes[i]);
        }
    }
    return hash;
}

/* With the innermost so many conditions that it stands under, below the line `top`. */
static uint64_t hash_in_context(const struct listing *listing, size_t top, size_t number,
                                size_t conditions)
{
    uint64_t hash = hash_code(listing, number);
    size_t indent = indent_of(line_at(listing, number));
    while (conditions > 0 && --number > top) {
        struct nm_span line = line_at(listing, number);
        if (indent_of(line) < indent && is_condition(line)) {
            hash = nm_mix(hash, hash_code(listing, number));
            indent = indent_of(line);
            conditions--;
        }
    }
    return hash;
}

static bool ends_function(const struct listing *listing, size_t top, size_t number)
{
    struct nm_span line = line_at(listing, number), code = nm_span_trim(line);
    return indent_of(line) <= indent_of(line_at(listing, top)) &&
           (nm_span_starts_with(code, NM_SPAN("}")) || has_word_at(code, 0, NM_SPAN("def")));
}

/* Lines that read alike are told apart by more context, and then by their rank. The count of twins
 * goes in too: when one is added or removed, the others get new names, and not each other's. */
static uint64_t hash_among_twins(const struct listing *listing, size_t top, size_t number)
{
    uint64_t code = hash_code(listing, number), near = hash_in_context(listing, top, number, 1),
             far = hash_in_context(listing, top, number, SIZE_MAX);
    size_t alike = 0, near_twins = 0, far_twins = 0, rank = 0;
    for (size_t n = top + 1;
         n < listing->lines.count && (n <= number || !ends_function(listing, top, n)); n++) {
        if (n == number || nm_span_trim(line_at(listing, n)).size == 0 ||
            hash_code(listing, n) != code)
            continue;
        bool is_one_of_many = ++alike > MOST_TWINS;
        bool is_twin = is_one_of_many || hash_in_context(listing, top, n, SIZE_MAX) == far;
        near_twins += is_twin || hash_in_context(listing, top, n, 1) == near;
        far_twins += is_twin;
        rank += is_twin && n < number;
    }
    return near_twins == 0 ? near : nm_mix(nm_mix(far, far_twins), rank);
}

/* Compilers point at different parts of a statement, so only which one on the line counts. */
static size_t statements_before(struct nm_span line, unsigned column)
{
    size_t count = 0;
    for (size_t i = 0; i + 1 < column && i < line.size; i++)
        count += line.bytes[i] == ';';
    return count;
}

/* Is there code at each point down to the frame's line, if the function starts on line `top`? */
static bool fits(const struct listing *listing, size_t top, const struct nm_frame *frame,
                 const struct nm_source_point *points, size_t count)
{
    if (!has_word(line_at(listing, top), short_name(frame->function)))
        return false;
    for (size_t i = 0; i < count && points[i].line <= frame->line; i++) {
        struct nm_span line = line_at(listing, top + points[i].line - frame->function_line);
        if (points[i].column > line.size ||
            (points[i].column > 0 && isspace(line.bytes[points[i].column - 1])))
            return false;
    }
    return top + frame->line - frame->function_line < listing->lines.count;
}

/* The file may have been edited since the build. 0 where the function is no longer as it was. */
static size_t find_function(const struct listing *listing, const struct nm_frame *frame,
                            const struct nm_source_point *points, size_t count)
{
    size_t expected = NM_MIN(frame->function_line, listing->lines.count);
    for (size_t distance = 0; distance < listing->lines.count; distance++) {
        if (fits(listing, expected + distance, frame, points, count))
            return expected + distance;
        if (distance < expected && fits(listing, expected - distance, frame, points, count))
            return expected - distance;
    }
    return 0;
}

static int by_position(const void *a, const void *b)
{
    const struct nm_source_point *left = a, *right = b;
    if (left->line != right->line)
        return left->line < right->line ? -1 : 1;
    return (left->column > right->column) - (left->column < right->column);
}

/* The columns of the line whose points start at *at, which moves on to the next line's. */
static uint64_t next_outline(const struct nm_source_point *points, size_t count, size_t *at)
{
    uint64_t outline = 0;
    for (size_t first = *at; *at < count && points[*at].line == points[first].line; ++*at)
        if (*at == first || points[*at].column != points[*at - 1].column)
            outline = nm_mix(outline, points[*at].column);
    return outline;
}

/* With no source, the columns at which a line has code stand for its text. */
static uint64_t hash_outline(const struct nm_frame *frame, const struct nm_source_point *points,
                             size_t count)
{
    size_t first = 0, twins = 0, rank = 0;
    while (first < count && points[first].line != frame->line)
        first++;
    if (first == count)
        return frame->line - frame->function_line;
    size_t at = first;
    uint64_t outline = next_outline(points, count, &at);
    for (at = 0; at < count;) {
        bool is_earlier = at < first, is_twin = next_outline(points, count, &at) == outline;
        twins += is_twin;
        rank += is_twin && is_earlier;
    }
    return nm_mix(nm_mix(outline, twins), rank);
}

uint64_t nm_statement_of_code(const struct nm_frame *frame, unsigned column,
                              struct nm_source_point *points, size_t count)
{
    if (count > 1)
        qsort(points, count, sizeof *points, by_position);
    struct listing listing = read_listing(frame->file);
    size_t top = find_function(&listing, frame, points, count);
    size_t number = top + frame->line - frame->function_line;
    uint64_t hash = top == 0 ? nm_mix(hash_outline(frame, points, count), column)
                             : nm_mix(hash_among_twins(&listing, top, number),
                                      statements_before(line_at(&listing, number), column));
    free_listing(&listing);
    return hash;
}

/* Java names only the file, which by custom lies in its package's folder. */
static struct listing read_script(const struct nm_frame *frame)
{
    static const char *const roots[] = { "src/main/java/", "src/", "" };
    if (frame->file == NULL || frame->function == NULL ||
        !nm_span_ends_with(nm_span_of_text(frame->file), NM_SPAN(".java")))
        return read_listing(frame->file);
    struct nm_buffer path = { 0 };
    for (size_t i = 0; i < NM_COUNT(roots) && (i == 0 || !nm_path_exists(nm_buffer_text(&path)));
         i++) {
        nm_buffer_clear(&path);
        nm_buffer_add_text(&path, roots[i]);
        /* All of "org.example.Server.answer" but its class and method. */
        for (const char *part = frame->function, *dot;
             (dot = strchr(part, '.')) != NULL && strchr(dot + 1, '.') != NULL; part = dot + 1)
            nm_buffer_printf(&path, "%.*s/", (int)(dot - part), part);
        nm_buffer_add_text(&path, frame->file);
    }
    struct listing listing = read_listing(nm_buffer_text(&path));
    nm_buffer_free(&path);
    return listing;
}

uint64_t nm_statement_of_script(const struct nm_frame *frame)
{
    struct listing listing = read_script(frame);
    uint64_t hash = frame->line;
    if (frame->line > 0 && frame->line < listing.lines.count) {
        size_t top = frame->line - 1, indent = indent_of(line_at(&listing, frame->line));
        while (top > 0 && (indent_of(line_at(&listing, top)) >= indent ||
                           !has_word(line_at(&listing, top), short_name(frame->function))))
            top--;
        hash = hash_among_twins(&listing, top, frame->line);
    }
    free_listing(&listing);
    return hash;
}
