/* The sentences that require or forbid something. */
#include "formats/rfc/reader.h"

#include <ctype.h>

struct finder {
    struct nm_rfc *rfc;
    struct nm_arena *arena; /* NULL while only counting */
    bool takes_lower_case;
    size_t in_capitals, in_lower_case;
};

static size_t find_word(struct nm_span text, const char *word)
{
    size_t size = strlen(word);
    for (size_t from = 0, at; from < text.size; from += at + size) {
        at = nm_span_find(nm_span_slice(text, from, SIZE_MAX), nm_span_of(word, size));
        if (at == NM_NOT_FOUND)
            break;
        int before = from + at > 0 ? text.bytes[from + at - 1] : 0;
        int after = nm_rfc_byte(text, from + at + size);
        /* In quotes, it is only being defined. */
        if (!isalnum(before) && !isalnum(after) && before != '"' && before != '_' && after != '_')
            return from + at;
    }
    return NM_NOT_FOUND;
}

static const char *keyword_among(struct nm_span sentence, const char *const *words)
{
    for (; *words != NULL; words++) {
        size_t at = find_word(sentence, *words);
        if (at == NM_NOT_FOUND)
            continue;
        struct nm_span next = nm_span_slice(sentence, at + strlen(*words), 4);
        bool forbids = nm_span_equal_any_case(next, NM_SPAN(" not")) &&
                       !isalpha(nm_rfc_byte(sentence, at + strlen(*words) + 4));
        return forbids ? "MUST NOT" : "MUST";
    }
    return NULL;
}

static void see_sentence(struct finder *finder, size_t section, struct nm_span sentence)
{
    static const char *const capitals[] = { "MUST", "SHALL", "REQUIRED", NULL };
    static const char *const lower_case[] = { "must", "Must", "shall", NULL };
    const char *keyword = keyword_among(sentence, capitals);
    finder->in_capitals += keyword != NULL;
    /* Before the first heading, "must" is the copyright notice's. */
    if (keyword == NULL && finder->takes_lower_case && section > 0) {
        keyword = keyword_among(sentence, lower_case);
        finder->in_lower_case += keyword != NULL;
    }
    if (keyword != NULL && finder->arena != NULL)
        NM_ARENA_PUSH(
            finder->arena, finder->rfc->sections.items[section].requirements,
            (struct nm_rfc_requirement){ keyword, nm_rfc_plain_text(sentence, finder->arena) });
}

/* Is the blank at `at` the end of one? */
static bool ends_sentence(struct nm_span text, size_t at)
{
    static const char *const abbreviations[] = { "e.g.", "i.e.", "cf.", "vs.", "al.", "Sec." };
    size_t end = at;
    if (end > 0 && (text.bytes[end - 1] == ')' || text.bytes[end - 1] == '"'))
        end--;
    if (end < 2 || text.bytes[end - 1] != '.' || strchr("\" .", text.bytes[end - 2]) != NULL)
        return false;
    for (size_t i = 0; i < NM_COUNT(abbreviations); i++)
        if (nm_span_ends_with(nm_span_slice(text, 0, end), nm_span_of_text(abbreviations[i])))
            return false;
    int next = nm_rfc_byte(text, at + 1);
    return !islower(next) && !isdigit(next);
}

static void see_paragraph(struct finder *finder, size_t section, struct nm_span text)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++)
        if (text.bytes[at] == ' ' && (at + 1 == text.size || ends_sentence(text, at))) {
            see_sentence(finder, section, nm_span_slice(text, start, at - start));
            start = at + 1;
        }
}

/* What closes an RFC is about the document, not the protocol. */
static bool opens_legal_notice(struct nm_span line)
{
    return nm_span_ends_with(line, NM_SPAN("Full Copyright Statement")) ||
           nm_span_ends_with(line, NM_SPAN("Intellectual Property")) ||
           nm_span_ends_with(line, NM_SPAN("Intellectual Property Statement"));
}

static void see_lines(struct finder *finder)
{
    struct nm_buffer paragraph = { 0 };
    size_t section = 0;
    bool in_notice = false;
    for (size_t i = 0; i < finder->rfc->lines.count; i++) {
        const struct nm_rfc_line *line = &finder->rfc->lines.items[i];
        if (line->text.size == 0 || line->section != section) {
            see_paragraph(finder, section, nm_buffer_span(&paragraph));
            nm_buffer_clear(&paragraph);
        }
        in_notice = (in_notice && line->section == section) ||
                    (line->indent == 0 && opens_legal_notice(line->text));
        section = line->section;
        if (line->text.size == 0 || line->is_heading || in_notice)
            continue;
        /* A word that a line's end parts at its hyphen is one again. */
        if (paragraph.size > 2 && paragraph.bytes[paragraph.size - 2] == '-' &&
            isalpha(paragraph.bytes[paragraph.size - 3]))
            paragraph.size--;
        for (size_t at = 0; at < line->text.size; at++)
            if (line->text.bytes[at] != ' ' || line->text.bytes[at - 1] != ' ')
                nm_buffer_add_byte(&paragraph, line->text.bytes[at]);
        nm_buffer_add_byte(&paragraph, ' ');
    }
    see_paragraph(finder, section, nm_buffer_span(&paragraph));
    nm_buffer_free(&paragraph);
}

static bool defines_capitals(const struct nm_rfc *rfc)
{
    for (size_t i = 0; i < rfc->lines.count; i++)
        if (nm_rfc_holds(rfc->lines.items[i].text, "\"MUST\""))
            return true;
    return false;
}

/* RFCs from before the capitals of RFC 2119 say "must". */
void nm_rfc_find_requirements(struct nm_rfc *rfc, struct nm_arena *arena)
{
    struct finder counter = { .rfc = rfc, .takes_lower_case = true };
    see_lines(&counter);
    bool is_old = counter.in_capitals < counter.in_lower_case && !defines_capitals(rfc);
    see_lines(&(struct finder){ rfc, arena, is_old });
}
