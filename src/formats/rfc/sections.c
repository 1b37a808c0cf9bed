/* Headings. Lists, tables and the contents have numbers too, so a heading is also known by its
 * number following from the one before. */
#include "formats/rfc/reader.h"

#include <ctype.h>

enum {
    MAX_DEPTH = 8,
    MAX_DIGITS = 3,
    MAX_GAP = 3,
    MAX_LABEL_SIZE = 4, /* "VIII" */
    APPENDIX = 1000,    /* added to a letter, so that it follows every number */
    MAX_SKIP = 3,       /* RFCs leave out a number now and then, and we may miss a heading */
};

struct heading {
    unsigned parts[MAX_DEPTH];
    size_t depth;
    struct nm_span number, title;
    bool is_appendix; /* it says so */
    bool has_dash;    /* "2 - Title" */
};

static size_t read_label(struct nm_span text, size_t at, struct heading *heading)
{
    size_t size = 0;
    while (isupper(nm_rfc_byte(text, at + size)))
        size++;
    if (size == 0 || size > (heading->is_appendix ? MAX_LABEL_SIZE : 1))
        return at;
    heading->parts[heading->depth++] = APPENDIX + text.bytes[at];
    return at + size;
}

static size_t read_digits(struct nm_span text, size_t at, struct heading *heading)
{
    size_t size = 0;
    uint64_t value;
    while (isdigit(nm_rfc_byte(text, at + size)))
        size++;
    if (size > MAX_DIGITS || heading->depth == MAX_DEPTH ||
        !nm_span_to_number(nm_span_slice(text, at, size), 10, &value))
        return at;
    heading->parts[heading->depth++] = (unsigned)value;
    return at + size;
}

/* An entry of the contents has a row of dots, or a page number set apart. */
static bool is_in_contents(struct nm_span title)
{
    size_t end = title.size;
    while (end > 0 && isdigit(title.bytes[end - 1]))
        end--;
    return nm_rfc_holds(title, "....") || nm_rfc_holds(title, ". . .") ||
           (end < title.size && nm_span_ends_with(nm_span_slice(title, 0, end), NM_SPAN("  ")));
}

static bool read_heading(struct nm_span text, struct heading *heading)
{
    const struct nm_span word = NM_SPAN("Appendix ");
    *heading = (struct heading){ 0 };
    heading->is_appendix = nm_span_equal_any_case(nm_span_slice(text, 0, word.size), word);
    if (heading->is_appendix)
        text = nm_span_trim(nm_span_slice(text, word.size, SIZE_MAX));
    size_t at = read_label(text, 0, heading);
    if (at == 0)
        at = read_digits(text, 0, heading);
    while (at > 0 && nm_rfc_byte(text, at) == '.') {
        size_t end = read_digits(text, at + 1, heading);
        if (end == at + 1)
            break;
        at = end;
    }
    heading->number = nm_span_slice(text, 0, at);
    at += nm_rfc_byte(text, at) == '.' || (heading->is_appendix && nm_rfc_byte(text, at) == ':');
    if (heading->number.size == 0 ||
        (at < text.size ? !isspace(text.bytes[at]) : !heading->is_appendix))
        return false;
    heading->title = nm_span_trim(nm_span_slice(text, at, SIZE_MAX));
    /* A bare letter and a wide gap start a row of a table. */
    if (heading->parts[0] >= APPENDIX && heading->depth == 1 && !heading->is_appendix &&
        at == heading->number.size && text.size - at - heading->title.size > MAX_GAP)
        return false;
    while (nm_rfc_byte(heading->title, 0) == '-') {
        heading->has_dash = true;
        heading->title = nm_span_trim(nm_span_slice(heading->title, 1, SIZE_MAX));
    }
    return !is_in_contents(heading->title);
}

/* With `slack` 1, it is the very next: the first child, or the next at some level above. */
static bool follows(const struct heading *heading, const struct heading *last, unsigned slack)
{
    size_t level = 0;
    while (level < heading->depth && level < last->depth &&
           heading->parts[level] == last->parts[level])
        level++;
    if (level == heading->depth)
        return false;
    unsigned before = level < last->depth ? last->parts[level] : 0;
    if (level == 0 && heading->parts[0] >= APPENDIX && before < APPENDIX)
        before = APPENDIX + 'A' - 1;
    for (size_t i = level + 1; i < heading->depth; i++)
        if (heading->parts[i] > slack)
            return false;
    return heading->parts[level] > before && heading->parts[level] - before <= slack;
}

static bool is_plausible(const struct heading *heading, const struct heading *last,
                         const struct nm_rfc_line *line, bool stands_alone)
{
    bool starts_small = islower(nm_rfc_byte(heading->title, 0));
    if (heading->is_appendix)
        return last->depth > 0 && !starts_small && (line->indent == 0 || stands_alone);
    if (heading->depth > 1)
        return follows(heading, last, line->indent == 0 || stands_alone ? MAX_SKIP : 1);
    /* "A server ..." starts with a letter too, but does not stand alone. */
    if (heading->parts[0] >= APPENDIX && !stands_alone)
        return false;
    return (line->indent == 0 || heading->has_dash) && !starts_small &&
           follows(heading, last, MAX_SKIP);
}

void nm_rfc_find_sections(struct nm_rfc *rfc, struct nm_arena *arena)
{
    struct heading last = { 0 }, heading;
    NM_ARENA_PUSH(arena, rfc->sections, (struct nm_rfc_section){ "0", "" });
    for (size_t i = 0; i < rfc->lines.count; i++) {
        struct nm_rfc_line *line = &rfc->lines.items[i];
        bool opens = i == 0 || line->opens_page || line[-1].text.size == 0 || line[-1].is_heading;
        bool closes = i + 1 == rfc->lines.count || line[1].text.size == 0;
        if (opens && read_heading(line->text, &heading) &&
            is_plausible(&heading, &last, line, closes)) {
            last = heading;
            /* Some RFCs number their paragraphs, whose first lines are then no titles. */
            line->is_heading = closes || line->indent == 0;
            struct nm_span title = line->is_heading ? heading.title : NM_SPAN("");
            NM_ARENA_PUSH(arena, rfc->sections,
                          (struct nm_rfc_section){ nm_arena_text(arena, heading.number),
                                                   nm_rfc_plain_text(title, arena) });
        }
        line->section = rfc->sections.count - 1;
    }
}

static bool is_in_number(int byte)
{
    return isdigit(byte) || isupper(byte) || byte == '.';
}

struct nm_names nm_rfc_cited(const struct nm_rfc *rfc, const char *source, struct nm_arena *arena)
{
    struct nm_names numbers = { 0 };
    bool is_numbered = strncmp(rfc->name, "RFC ", 4) == 0, is_ours = false;
    size_t name_size = strlen(rfc->name);
    for (const char *at = source; *at != '\0';) {
        size_t size = 0;
        if (strncmp(at, "RFC", 3) == 0) {
            at += 3 + strspn(at + 3, " -0");
            size = strspn(at, "0123456789");
            is_ours = is_numbered && size == name_size - 4 && strncmp(at, rfc->name + 4, size) == 0;
        } else if (!is_numbered && strncmp(at, rfc->name, name_size) == 0) {
            is_ours = true;
            size = name_size;
        } else {
            while (is_in_number((unsigned char)at[size]))
                size++;
            size_t kept = size - (size > 0 && at[size - 1] == '.');
            if (is_ours && kept > 0 && !islower((unsigned char)at[size]))
                NM_ARENA_PUSH(arena, numbers, nm_arena_text(arena, nm_span_of(at, kept)));
            is_ours &= *at != ';' || isdigit((unsigned char)at[1 + strspn(at + 1, " ")]);
            size = NM_MAX(size, 1);
        }
        at += size;
    }
    return numbers;
}
