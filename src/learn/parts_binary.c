/* Cuts each binary request into parts. From the surest: those that earlier passes marked, ASN.1
 * elements, tshark's fields or else tagged items, and in what is left strings, lengths and numbers.
 */
#include "learn/ber.h"
#include "learn/dissected.h"
#include "learn/items.h"
#include "learn/nesting.h"

#include <ctype.h>

enum { MOST_PARTS = 48, LONGEST_NUMBERS = 24, LEAST_TEXT = 4 };

/* Later requests seldom show a shape that these did not. */
enum { MOST_SEARCHED = 2000 };

struct cutter {
    struct nm_study *study;
    struct nm_parts *parts;
    struct nm_span message;
    struct nm_span group; /* whose row is being filled */
    size_t widest;        /* that a size is likely to be */
    bool little_endian;   /* as the framing is */
};

static void add(const struct cutter *cutter, struct nm_part part)
{
    NM_ARENA_PUSH(&cutter->study->arena, *cutter->parts, part);
}

static bool is_refuted(const struct cutter *cutter, struct nm_span length)
{
    return nm_map_find(&cutter->study->evidence->no_length_at,
                       (uint64_t)(length.bytes - cutter->message.bytes)) != NULL;
}

static size_t printable_run(struct nm_span bytes)
{
    size_t size = 0;
    while (size < bytes.size &&
           (isprint(bytes.bytes[size]) || (size > 3 && isspace(bytes.bytes[size]))))
        size++;
    return size;
}

static bool is_likely_form(const struct cutter *cutter, const struct nm_number_form *form)
{
    const struct nm_number_form *length = cutter->study->framing[NM_FROM_CLIENT].prefix.form;
    bool knows_order = length != NULL && length->width > 1;
    return form->width != 0 && form->width != 3 && form->width <= cutter->widest &&
           (form->width == 1 || !knows_order || form->little_endian == cutter->little_endian);
}

/* The size of a size and the text that it counts, or 0. */
static size_t string_size(const struct nm_number_form *form, struct nm_span bytes)
{
    uint64_t size;
    size_t width = nm_number_read(form, bytes, 0, &size);
    if (width == 0 || size == 0 || size > bytes.size - width)
        return 0;
    size_t run = printable_run(nm_span_slice(bytes, width, size + 1));
    /* A short size, or one that is itself a letter, fits the start of any text. */
    bool is_weak = size < LEAST_TEXT || (width == 1 && isprint((int)size));
    return run == size || (run > size && !is_weak) ? width + size : 0;
}

static size_t labels_size(struct nm_span bytes)
{
    size_t at = 0;
    size_t count = 0;
    for (size_t size; (size = string_size(nm_number_form(1, false), nm_span_slice(bytes, at, 64)));
         count++)
        at += size;
    return count >= 2 && at >= 6 && at < bytes.size && bytes.bytes[at] == 0 ? at + 1 : 0;
}

static bool match_string(const struct cutter *cutter, struct nm_span bytes, struct nm_part *out)
{
    const struct nm_number_form *known = cutter->study->string_size;
    for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++) {
        /* Zeroes before a string would pass for a wider size. */
        if (!is_likely_form(cutter, form) || (known != NULL && form->width > known->width) ||
            (form->width > 1 && labels_size(nm_span_slice(bytes, form->width - 1, SIZE_MAX)) > 0))
            continue;
        size_t size = string_size(form, bytes);
        if (size < form->width + (form == known ? 1 : 3))
            continue;
        if (known == NULL)
            cutter->study->string_size = form;
        *out = (struct nm_part){ NM_ROLE_STRING, nm_span_slice(bytes, 0, size), .form = form };
        return true;
    }
    return false;
}

static bool match_length(const struct cutter *cutter, struct nm_span bytes, struct nm_part *out)
{
    size_t beyond = (size_t)(nm_end_of(cutter->group) - nm_end_of(bytes));
    for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++) {
        uint64_t value;
        if (!is_likely_form(cutter, form) || nm_number_read(form, bytes, 0, &value) == 0 ||
            value < 4)
            continue;
        bool counts_itself =
            form->width > 1 && value == bytes.size && cutter->group.size == cutter->message.size;
        if (value != bytes.size - form->width && !counts_itself)
            continue;
        *out =
            (struct nm_part){ NM_ROLE_LENGTH, nm_span_slice(bytes, 0, form->width), .form = form,
                              .counted = cutter->group,
                              .uncounted = (int)beyond - (counts_itself ? (int)form->width : 0) };
        return true;
    }
    return false;
}

/* `is_last`: only a checksum may follow these bytes. */
static bool match(const struct cutter *cutter, struct nm_span bytes, bool is_last,
                  struct nm_part *out)
{
    size_t size = labels_size(bytes);
    if (size > 0) {
        *out = (struct nm_part){ NM_ROLE_LABELS, nm_span_slice(bytes, 0, size) };
        return true;
    }
    if (!is_refuted(cutter, bytes) &&
        (match_string(cutter, bytes, out) || (is_last && match_length(cutter, bytes, out))))
        return true;
    size = printable_run(bytes);
    if (size < LEAST_TEXT)
        return false;
    if (size < bytes.size && bytes.bytes[size] == 0)
        *out = (struct nm_part){ NM_ROLE_TERMINATED, nm_span_slice(bytes, 0, size + 1) };
    else if (size == bytes.size && is_last)
        *out = (struct nm_part){ NM_ROLE_OPEN, bytes };
    else
        *out = (struct nm_part){ NM_ROLE_FIXED, nm_span_slice(bytes, 0, size) };
    return true;
}

static void add_numbers(const struct cutter *cutter, struct nm_span bytes, bool is_last)
{
    if (bytes.size > LONGEST_NUMBERS) {
        add(cutter, (struct nm_part){ is_last ? NM_ROLE_OPEN : NM_ROLE_FIXED, bytes });
        return;
    }
    while (bytes.size > 0) {
        const struct nm_number_form *form =
            nm_number_form(NM_MIN(bytes.size, 2), cutter->little_endian);
        add(cutter, (struct nm_part){ NM_ROLE_INTEGER, nm_span_slice(bytes, 0, form->width),
                                      .form = form });
        bytes = nm_span_slice(bytes, form->width, SIZE_MAX);
    }
}

static void cut_gap(const struct cutter *cutter, struct nm_span gap, bool is_last)
{
    if (cutter->study->is_coarse) {
        if (gap.size > 0 || is_last)
            add(cutter, (struct nm_part){ is_last ? NM_ROLE_OPEN : NM_ROLE_FIXED, gap });
        return;
    }
    size_t plain = 0;
    /* Far into unstructured bytes, a match is chance. */
    while (plain < NM_MIN(gap.size, 2 * LONGEST_NUMBERS) && cutter->parts->count < MOST_PARTS) {
        struct nm_part part;
        if (!match(cutter, nm_span_slice(gap, plain, SIZE_MAX), is_last, &part)) {
            plain++;
            continue;
        }
        add_numbers(cutter, nm_span_slice(gap, 0, plain), false);
        add(cutter, part);
        gap = nm_span_slice(gap, plain + part.bytes.size, SIZE_MAX);
        plain = 0;
    }
    add_numbers(cutter, gap, is_last);
}

static void fill_gaps(struct cutter *cutter, struct nm_part *group)
{
    struct nm_parts known = group->children;
    struct nm_span rest = group->bytes;
    group->children = (struct nm_parts){ 0 };
    for (size_t i = 0; i <= known.count; i++) {
        struct nm_part *next = i < known.count ? &known.items[i] : NULL;
        if (next != NULL && next->role == NM_ROLE_GROUP)
            fill_gaps(cutter, next);
        cutter->parts = &group->children;
        cutter->group = group->bytes;
        struct nm_span gap =
            nm_span_slice(rest, 0, next ? (size_t)(next->bytes.bytes - rest.bytes) : SIZE_MAX);
        bool ends_in_checksum = i > 0 && i == known.count && gap.size == 0 &&
                                known.items[i - 1].role == NM_ROLE_CHECKSUM;
        /* What comes before the length or the type must be alike in every message. */
        if (next != NULL && (next->role == NM_ROLE_LENGTH || next->role == NM_ROLE_KIND))
            add_numbers(cutter, gap, false);
        else if (!ends_in_checksum)
            cut_gap(cutter, gap,
                    next == NULL || (next->role == NM_ROLE_CHECKSUM &&
                                     gap.size + next->bytes.size == rest.size));
        if (next == NULL)
            return;
        if ((next->role == NM_ROLE_LENGTH || next->role == NM_ROLE_SIZE) &&
            is_refuted(cutter, next->bytes))
            add_numbers(cutter, next->bytes, false);
        else
            add(cutter, *next);
        rest = nm_span_slice(rest, gap.size + next->bytes.size, SIZE_MAX);
    }
}

/* What lies between the marks of the header and a checksum at the end. */
static struct nm_span body_of(const struct nm_part *message)
{
    const uint8_t *start = message->bytes.bytes;
    const uint8_t *end = nm_end_of(message->bytes);
    for (size_t i = 0; i < message->children.count; i++) {
        const struct nm_part *mark = &message->children.items[i];
        if (mark->role == NM_ROLE_CHECKSUM && nm_end_of(mark->bytes) == end)
            end = mark->bytes.bytes;
        else if (mark->role == NM_ROLE_LENGTH || mark->role == NM_ROLE_KIND)
            start = nm_end_of(mark->bytes);
    }
    return nm_span_of(start, (size_t)(end - start));
}

/* False when nothing is found to nest. */
static bool find_structure(struct nm_part *message, struct nm_arena *arena,
                           const struct nm_exchange *exchange, const struct nm_map *lengths)
{
    struct nm_span tree = nm_ber_tree_in(message->bytes);
    nm_ber_insert(message, arena, tree);
    if (exchange->dissected != NULL)
        nm_dissected_insert(message, arena, exchange->dissected, lengths);
    return tree.size > 0 || exchange->dissected != NULL ||
           nm_items_insert(message, arena, body_of(message));
}

/* Whether a layout may take all that has arrived. */
static bool has_own_end(const struct nm_study *study)
{
    const struct nm_stream_framing *framing = &study->framing[NM_FROM_CLIENT];
    return study->transport == NM_UDP || !(framing->by_dissection || framing->has_signature);
}

static void cut_request(struct cutter *cutter, struct nm_exchange *exchange,
                        const struct nm_map *lengths, bool searches)
{
    struct nm_arena *arena = &cutter->study->arena;
    struct nm_part message = { NM_ROLE_GROUP, exchange->request.bytes };
    cutter->message = message.bytes;
    for (size_t i = 0; i < exchange->marks.count; i++) {
        struct nm_part mark = exchange->marks.items[i];
        if (mark.role == NM_ROLE_LENGTH || mark.role == NM_ROLE_CHECKSUM)
            mark.counted = message.bytes;
        nm_nest(&message, arena, mark);
    }
    bool nests = searches && find_structure(&message, arena, exchange, lengths);
    fill_gaps(cutter, &message);
    if (nests || (exchange->request.is_opening && !has_own_end(cutter->study))) {
        nm_nest_settle(&message, arena, has_own_end(cutter->study));
        exchange->shape = nm_nest_shape(&message.children);
    }
    exchange->parts = message.children;
    cutter->parts = NULL;
}

void nm_study_binary_parts(struct nm_study *study)
{
    const struct nm_number_form *length = study->framing[NM_FROM_CLIENT].prefix.form;
    struct cutter cutter = { .study = study,
                             .widest = length != NULL && length->width > 2 ? 4 : 2,
                             .little_endian = length != NULL && length->little_endian };
    struct nm_map lengths = nm_dissected_lengths(study);
    for (size_t i = 0; i < study->requests.count; i++)
        cut_request(&cutter, study->requests.items[i], &lengths,
                    !study->is_coarse && i < MOST_SEARCHED);
    nm_map_free(&lengths);
}
