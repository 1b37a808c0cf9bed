/* Every start and every layout of an item is tried. One earns about the bits that chance would need
 * to make its lengths lead exactly to the end, and pays for the bits that it takes to state. */
#include "learn/items.h"

#include "learn/nesting.h"
#include "learn/text_framing.h"

#include <math.h>

enum { LONGEST_HEADER = 96, LONGEST_INNER_HEADER = 8, MOST_DEPTH = 4, LEAST_TEXT = 3 };

static const struct {
    double length[5]; /* by its width */
    double text, counts_header, enough;
} bits = { .length = { [1] = 1.5, [2] = 5, [4] = 8 }, .text = 4, .counts_header = -2, .enough = 7 };

struct run {
    size_t start, tag;
    const struct nm_number_form *form;
    bool counts_header;
};

struct search {
    struct nm_part *message;
    struct nm_arena *arena;
    size_t items;
};

/* Of the item at the start of the bytes, or 0. */
static size_t item_size(const struct run *run, struct nm_span bytes)
{
    uint64_t size;
    size_t header = run->tag + run->form->width;
    if (nm_number_read(run->form, bytes, run->tag, &size) == 0)
        return 0;
    size += run->counts_header ? 0 : header;
    bool is_padding = size == header &&
                      nm_span_starts_with(NM_SPAN("\0\0\0\0"), nm_span_slice(bytes, 0, run->tag));
    return size < header || size > bytes.size || is_padding ? 0 : size;
}

static double score_run(const struct run *run, struct nm_span bytes)
{
    size_t header = run->tag + run->form->width;
    double score = (run->counts_header ? bits.counts_header : 0) - log2((double)run->start + 1);
    size_t count = 0;
    size_t tagged = 0;
    bytes = nm_span_slice(bytes, run->start, SIZE_MAX);
    for (size_t size; count < NM_MOST_ITEMS && (size = item_size(run, bytes)) > 0; count++) {
        struct nm_span value = nm_span_slice(bytes, header, size - header);
        /* In text, every letter is a length that is followed by text. */
        if (nm_is_text(nm_span_slice(bytes, 0, header + 1)))
            return 0;
        score += value.size > 0 ? bits.length[run->form->width] : 0;
        score +=
            value.size >= LEAST_TEXT && nm_is_text(nm_span_slice(value, 0, 64)) ? bits.text : 0;
        tagged += bytes.bytes[0] != 0 || bytes.bytes[run->tag - 1] != 0 || run->tag > 2;
        bytes = nm_span_slice(bytes, size, SIZE_MAX);
    }
    /* With tags of zero, these are strings after wider sizes. */
    return bytes.size == 0 && count >= 2 && tagged * 2 > count ? score : 0;
}

static bool find_run(struct nm_span bytes, size_t longest_header, struct run *best)
{
    double best_score = bits.enough;
    best->form = NULL;
    for (size_t start = 0; start <= longest_header && start + 4 < bytes.size; start++)
        for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++) {
            if (form->width >= NM_COUNT(bits.length) || bits.length[form->width] == 0)
                continue;
            for (size_t tag = 1; tag <= form->width; tag *= 2)
                for (int counts_header = 0; counts_header <= 1; counts_header++) {
                    struct run run = { start, tag, form, counts_header };
                    double score = score_run(&run, bytes);
                    if (score > best_score) {
                        *best = run;
                        best_score = score;
                    }
                }
        }
    return best->form != NULL;
}

/* The header may hold the length of all the items. */
static void insert_outer_length(struct search *search, struct nm_span bytes, size_t header)
{
    for (size_t at = 0; at < header; at++)
        for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++) {
            uint64_t size;
            if ((form->width == 2 || form->width == 4) &&
                nm_number_read(form, nm_span_slice(bytes, 0, header), at, &size) > 0 &&
                size == bytes.size - at - form->width)
                nm_nest(search->message, search->arena,
                        (struct nm_part){ NM_ROLE_LENGTH, nm_span_slice(bytes, at, form->width),
                                          .form = form, .counted = bytes });
        }
}

static bool insert_run(struct search *search, struct nm_span bytes, size_t depth)
{
    struct run run;
    if (depth == MOST_DEPTH ||
        !find_run(bytes, depth == 0 ? LONGEST_HEADER : LONGEST_INNER_HEADER, &run))
        return false;
    insert_outer_length(search, bytes, run.start);
    size_t header = run.tag + run.form->width;
    bytes = nm_span_slice(bytes, run.start, SIZE_MAX);
    for (size_t size; search->items < NM_MOST_ITEMS && (size = item_size(&run, bytes)) > 0;) {
        search->items++;
        nm_nest_item(search->message, search->arena, nm_span_slice(bytes, 0, size),
                     nm_span_slice(bytes, 0, run.tag),
                     (struct nm_part){
                         NM_ROLE_LENGTH, nm_span_slice(bytes, run.tag, run.form->width),
                         .form = run.form, .uncounted = run.counts_header ? -(int)header : 0 });
        struct nm_span value = nm_span_slice(bytes, header, size - header);
        bool is_number =
            (value.size == 1 || value.size == 2 || value.size == 4) && !nm_is_text(value);
        if (!insert_run(search, value, depth + 1))
            nm_nest(search->message, search->arena,
                    (struct nm_part){
                        is_number ? NM_ROLE_INTEGER : NM_ROLE_OPEN, value,
                        .form = is_number ? nm_number_form(value.size, run.form->little_endian)
                                          : NULL });
        bytes = nm_span_slice(bytes, size, SIZE_MAX);
    }
    return true;
}

bool nm_items_insert(struct nm_part *message, struct nm_arena *arena, struct nm_span within)
{
    return insert_run(&(struct search){ message, arena }, within, 0);
}
