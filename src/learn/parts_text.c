/* Cuts each request of text into words and the punctuation between them, and gathers headers. */
#include "learn/study.h"

#include "base/map.h"
#include "learn/dissected.h"
#include "learn/names.h"

#include <ctype.h>

enum { MOST_WORDS = 16, KEYWORD_REACH = 8, LONGEST_KEYWORD = 24, MOST_HEADERS = 64 };

/* How the numbers under one label went from each request to the next. */
struct sequence {
    size_t dialogue; /* plus 1 */
    uint64_t last;
    size_t steps, steps_of_one;
};

struct cutter {
    struct nm_study *study;
    size_t dialogue;
    struct nm_map places; /* from a label to its sequence, plus 1 */
    NM_ARRAY(struct sequence) sequences;
};

static bool could_be_keyword(struct nm_span word)
{
    size_t letters = 0;
    while (letters < word.size && isalpha(word.bytes[letters]))
        letters++;
    for (size_t i = letters; i < word.size; i++)
        if (!isalnum(word.bytes[i]) && word.bytes[i] != '_' && word.bytes[i] != '-')
            return false;
    return word.size <= LONGEST_KEYWORD && letters > 0 && (letters >= 3 || letters == word.size);
}

static bool is_capitals(struct nm_span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isupper(word.bytes[i]))
            return false;
    return word.size > 1;
}

/* The first word that is neither a label, a number nor a tag such as a001. */
static struct nm_span find_keyword(struct nm_span line)
{
    struct nm_span rest = line;
    struct nm_span word;
    for (size_t i = 0; i < KEYWORD_REACH && nm_take_word(&rest, &word); i++) {
        if (!could_be_keyword(word) || nm_is_label(line, word) ||
            nm_span_starts_with(rest, NM_SPAN("=")))
            continue;
        struct nm_span after = rest;
        struct nm_span next;
        bool is_tag = i == 0 && isdigit(word.bytes[word.size - 1]) && nm_take_word(&after, &next) &&
                      is_capitals(next);
        if (!is_tag)
            return word;
    }
    return NM_SPAN("");
}

static struct sequence *sequence_of(struct cutter *cutter, struct nm_span label)
{
    uint64_t *place = nm_map_at(&cutter->places, nm_span_hash(label, 0));
    if (*place == 0) {
        NM_ARENA_PUSH(&cutter->study->arena, cutter->sequences, (struct sequence){ 0 });
        *place = cutter->sequences.count;
    }
    return &cutter->sequences.items[*place - 1];
}

static enum nm_role role_of_word(struct cutter *cutter, struct nm_span word, struct nm_span label)
{
    uint64_t number;
    if (word.size > 18 || !nm_span_to_number(word, 10, &number) ||
        (word.size > 1 && word.bytes[0] == '0'))
        return NM_ROLE_WORD;
    if (label.size > 0) {
        struct sequence *sequence = sequence_of(cutter, label);
        if (sequence->dialogue == cutter->dialogue + 1) {
            sequence->steps++;
            sequence->steps_of_one += number == sequence->last + 1;
        }
        sequence->dialogue = cutter->dialogue + 1;
        sequence->last = number;
    }
    return NM_ROLE_DECIMAL;
}

static struct nm_part next_part(const struct nm_parts *marks, struct nm_span rest, bool whole)
{
    const struct nm_part *mark = nm_next_mark(marks, rest.bytes);
    if (mark != NULL && mark->bytes.bytes == rest.bytes && mark->bytes.size <= rest.size)
        return *mark;
    if (mark != NULL && mark->bytes.bytes > rest.bytes)
        rest = nm_span_slice(rest, 0, (size_t)(mark->bytes.bytes - rest.bytes));
    bool is_word = nm_is_in_word(rest.bytes[0]);
    if (whole && is_word && !nm_is_marked(marks, nm_span_of(rest.bytes + rest.size, 1)))
        return (struct nm_part){ NM_ROLE_WORD, rest };
    size_t size = 1;
    while (size < rest.size && nm_is_in_word(rest.bytes[size]) == is_word)
        size++;
    return (struct nm_part){ is_word ? NM_ROLE_WORD : NM_ROLE_LITERAL,
                             nm_span_slice(rest, 0, size) };
}

/* With `is_prose`, the text is cut only around its marks. */
static void cut_text(struct cutter *cutter, const struct nm_parts *marks, struct nm_span text,
                     struct nm_span label, bool is_prose, struct nm_parts *out)
{
    size_t words = 0;
    for (struct nm_span rest = text; rest.size > 0;) {
        struct nm_part part = next_part(marks, rest, is_prose || words >= MOST_WORDS);
        rest = nm_span_slice(rest, part.bytes.size, SIZE_MAX);
        if (part.role == NM_ROLE_WORD && nm_is_label(text, part.bytes) &&
            isalpha(part.bytes.bytes[0]) && !nm_span_starts_with(rest, NM_SPAN(":/"))) {
            part.role = NM_ROLE_LITERAL;
            label = part.bytes;
            words++;
        } else if (part.role != NM_ROLE_LITERAL) {
            part.label = label;
            if (part.role == NM_ROLE_WORD)
                part.role = role_of_word(cutter, part.bytes, label);
            label = NM_SPAN("");
            words++;
        }
        struct nm_part *last = out->count > 0 ? &out->items[out->count - 1] : NULL;
        if (last != NULL && last->role == NM_ROLE_LITERAL && part.role == NM_ROLE_LITERAL)
            last->bytes.size += part.bytes.size;
        else
            NM_ARENA_PUSH(&cutter->study->arena, *out, part);
    }
}

static struct nm_header_kind *header_kind(struct nm_study *study, const struct nm_header *header)
{
    for (size_t i = 0; i < study->headers.count; i++)
        if (nm_span_equal_any_case(study->headers.items[i].first.name, header->name))
            return &study->headers.items[i];
    if (study->headers.count == MOST_HEADERS)
        return NULL;
    const char *name =
        nm_arena_format(&study->arena, "%s_header", nm_name_from(&study->arena, header->name, "x"));
    for (size_t i = 0; i < study->headers.count; i++)
        if (strcmp(study->headers.items[i].name, name) == 0)
            return NULL;
    NM_ARENA_PUSH(&study->arena, study->headers, (struct nm_header_kind){ name, *header });
    return &study->headers.items[study->headers.count - 1];
}

static void cut_headers(struct cutter *cutter, const struct nm_exchange *exchange)
{
    struct nm_study *study = cutter->study;
    struct nm_span rest = exchange->request.headers;
    struct nm_header header;
    while (nm_take_header(&rest, study->framing[NM_FROM_CLIENT].line_end, &header)) {
        struct nm_header_kind *kind = header_kind(study, &header);
        if (kind == NULL)
            continue;
        struct nm_parts value = { 0 };
        bool is_prose = nm_span_find(header.value, NM_SPAN(" ")) != NM_NOT_FOUND &&
                        !nm_is_marked(&exchange->marks, header.value);
        cut_text(cutter, &exchange->marks, header.value, header.name, is_prose, &value);
        NM_ARENA_PUSH(&study->arena, kind->values, value);
    }
}

static void cut_request(struct cutter *cutter, struct nm_exchange *exchange)
{
    struct nm_arena *arena = &cutter->study->arena;
    const struct nm_request *request = &exchange->request;
    struct nm_parts *parts = &exchange->parts;
    if (request->shape == NM_SHAPE_BLOCK || request->shape == NM_SHAPE_COUNTED)
        return;
    nm_mark(&exchange->marks, arena, (struct nm_part){ NM_ROLE_BODY_SIZE, request->body_size });
    nm_mark(&exchange->marks, arena,
            (struct nm_part){ NM_ROLE_KEYWORD, find_keyword(request->line) });
    cut_text(cutter, &exchange->marks, request->line, NM_SPAN(""), false, parts);
    for (size_t i = 0; i < parts->count; i++)
        parts->items[i].name = nm_dissected_name(arena, exchange, parts->items[i].bytes);
    cut_headers(cutter, exchange);
}

static void promote_counters(struct cutter *cutter, struct nm_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct nm_part *part = &parts->items[i];
        if (part->role != NM_ROLE_DECIMAL || part->label.size == 0)
            continue;
        const struct sequence *sequence = sequence_of(cutter, part->label);
        if (sequence->steps > 0 && sequence->steps_of_one * 4 >= sequence->steps * 3)
            part->role = NM_ROLE_COUNTER;
    }
}

void nm_study_text_parts(struct nm_study *study)
{
    struct cutter cutter = { .study = study };
    for (; cutter.dialogue < study->dialogues.count; cutter.dialogue++) {
        struct nm_dialogue *dialogue = &study->dialogues.items[cutter.dialogue];
        for (size_t i = 1; i < dialogue->exchanges.count; i++)
            cut_request(&cutter, &dialogue->exchanges.items[i]);
    }
    for (size_t i = 0; i < study->requests.count; i++)
        promote_counters(&cutter, &study->requests.items[i]->parts);
    for (size_t h = 0; h < study->headers.count; h++)
        for (size_t i = 0; i < study->headers.items[h].values.count; i++)
            promote_counters(&cutter, &study->headers.items[h].values.items[i]);
    nm_map_free(&cutter.places);
}
