/* Cuts each binary request into parts: those that earlier passes marked, and between them strings,
 * lengths, tagged items and plain numbers. */
#include "learn/study.h"

#include <ctype.h>

enum { MOST_PARTS = 48, LONGEST_NUMBERS = 24, LEAST_TEXT = 4, ITEMS_REACH = 8 };

struct cutter {
    struct nm_study *study;
    struct nm_parts *parts;
    const uint8_t *message_end;
    size_t widest;      /* that a size is likely to be */
    bool little_endian; /* as the framing is */
};

static void add(const struct cutter *cutter, struct nm_part part)
{
    NM_ARENA_PUSH(&cutter->study->arena, *cutter->parts, part);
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
    size_t beyond = (size_t)(cutter->message_end - (bytes.bytes + bytes.size));
    for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++) {
        uint64_t value;
        if (!is_likely_form(cutter, form) || nm_number_read(form, bytes, 0, &value) == 0 ||
            value < 4)
            continue;
        bool counts_itself = form->width > 1 && value == bytes.size;
        if (value != bytes.size - form->width && !counts_itself)
            continue;
        *out =
            (struct nm_part){ NM_ROLE_LENGTH, nm_span_slice(bytes, 0, form->width), .form = form,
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
    if (match_string(cutter, bytes, out) || (is_last && match_length(cutter, bytes, out)))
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

/* The size of the item (a tag, a size, a value) at the start of the bytes, or 0. */
static size_t item_size(struct nm_span bytes, size_t tag, const struct nm_number_form *form)
{
    uint64_t size;
    if (nm_number_read(form, bytes, tag, &size) == 0 || size == 0 ||
        size > bytes.size - tag - form->width)
        return 0;
    return tag + form->width + size;
}

static bool is_all_items(struct nm_span bytes, size_t tag, const struct nm_number_form *form)
{
    size_t count = 0;
    bool has_text = false;
    for (size_t size; count < MOST_PARTS / 2 && (size = item_size(bytes, tag, form)) > 0; count++) {
        has_text |= string_size(form, nm_span_slice(bytes, tag, size - tag)) >= form->width + 3;
        bytes = nm_span_slice(bytes, size, SIZE_MAX);
    }
    return bytes.size == 0 && count >= (has_text ? 2 : form->width > 1 ? 3 : 5);
}

static bool find_items(const struct cutter *cutter, struct nm_span bytes, size_t *tag,
                       const struct nm_number_form **form)
{
    for (*form = nm_number_forms; (*form)->type != NULL; ++*form)
        for (*tag = 1; *tag <= NM_MIN((*form)->width, 2); ++*tag)
            if (is_likely_form(cutter, *form) && is_all_items(bytes, *tag, *form))
                return true;
    return false;
}

static bool cut_items(const struct cutter *cutter, struct nm_span bytes)
{
    size_t tag;
    const struct nm_number_form *form;
    size_t start = 0;
    for (;; start++) {
        struct nm_span rest = nm_span_slice(bytes, start, SIZE_MAX);
        /* A string after a wide size would pass for a tag of zero and a narrow one. */
        if (start > ITEMS_REACH || printable_run(nm_span_slice(rest, 0, 3)) == 3 ||
            string_size(nm_number_form(2, false), rest) > 0)
            return false;
        if (find_items(cutter, rest, &tag, &form))
            break;
    }
    add_numbers(cutter, nm_span_slice(bytes, 0, start), false);
    for (bytes = nm_span_slice(bytes, start, SIZE_MAX); bytes.size > 0;) {
        size_t size = item_size(bytes, tag, form);
        add_numbers(cutter, nm_span_slice(bytes, 0, tag), false);
        add(cutter, (struct nm_part){ NM_ROLE_STRING, nm_span_slice(bytes, tag, size - tag),
                                      .form = form });
        bytes = nm_span_slice(bytes, size, SIZE_MAX);
    }
    return true;
}

static void cut_gap(const struct cutter *cutter, struct nm_span gap, bool is_last)
{
    if (cut_items(cutter, gap))
        return;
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

static void cut_request(struct cutter *cutter, struct nm_exchange *exchange)
{
    struct nm_span rest = exchange->request.bytes;
    cutter->parts = &exchange->parts;
    cutter->message_end = rest.bytes + rest.size;
    while (rest.size > 0) {
        const struct nm_part *mark = nm_next_mark(&exchange->marks, rest.bytes);
        size_t gap = mark ? (size_t)(mark->bytes.bytes - rest.bytes) : rest.size;
        bool is_last =
            mark == NULL || (mark->role == NM_ROLE_CHECKSUM && gap + mark->bytes.size == rest.size);
        /* What comes before the length or the type must be alike in every message. */
        if (mark != NULL && (mark->role == NM_ROLE_LENGTH || mark->role == NM_ROLE_KIND))
            add_numbers(cutter, nm_span_slice(rest, 0, gap), false);
        else
            cut_gap(cutter, nm_span_slice(rest, 0, gap), is_last);
        if (mark == NULL)
            return;
        add(cutter, *mark);
        rest = nm_span_slice(rest, gap + mark->bytes.size, SIZE_MAX);
    }
}

void nm_study_binary_parts(struct nm_study *study)
{
    const struct nm_number_form *length = study->framing[NM_FROM_CLIENT].prefix.form;
    struct cutter cutter = { .study = study,
                             .widest = length != NULL && length->width > 2 ? 4 : 2,
                             .little_endian = length != NULL && length->little_endian };
    for (size_t i = 0; i < study->requests.count; i++)
        cut_request(&cutter, study->requests.items[i]);
}
