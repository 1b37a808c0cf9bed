#include "mutate/substitute.h"

#include "message/integer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* What a server looks at in a long value is nearly always at its start. */
enum { SEARCHED = 512 };

int64_t nm_sign_extend(uint64_t value, size_t width)
{
    uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)(((value & (sign | (sign - 1))) ^ sign) - sign);
}

static void add(struct nm_splices *out, size_t at, size_t size, struct nm_span with)
{
    NM_ARENA_PUSH(out->arena, *out,
                  (struct nm_splice){ at, size, nm_arena_copy(out->arena, with) });
}

static bool may_start_in(const struct nm_view_leaf *leaf)
{
    return !leaf->is_locked && leaf->size > 0 && leaf->node->type->extent != NM_EXTENT_EOL;
}

/* Servers often change a word's case before they compare it. */
static size_t find_any_case(const struct nm_view *view, const struct nm_view_leaf *leaf,
                            struct nm_span wanted)
{
    for (size_t at = leaf->at; at < leaf->at + NM_MIN(leaf->size, SEARCHED); at++)
        if (nm_span_equal_any_case(nm_span_slice(view->bytes, at, wanted.size), wanted))
            return at;
    return NM_NOT_FOUND;
}

/* A comparison of a word's first letters is for the whole word. */
static void add_word(const struct nm_substitution *where, size_t at, size_t size,
                     struct nm_span word, struct nm_splices *out)
{
    struct nm_span bytes = where->view->bytes;
    const struct nm_view_leaf *last = nm_view_leaf_of(where->view, at + size - 1, 1);
    while (where->is_text && last != NULL && at + size < last->at + last->size &&
           isalnum(bytes.bytes[at + size]) && isalnum(word.bytes[word.size - 1]))
        size++;
    add(out, at, size, word);
}

void nm_substitute_string(const struct nm_substitution *where, struct nm_span ours,
                          struct nm_span theirs, struct nm_splices *out)
{
    const struct nm_view *view = where->view;
    size_t limit = out->count + where->most_places;
    if (ours.size == 0 || theirs.size < 2 || nm_span_equal_any_case(ours, theirs))
        return;
    for (size_t i = 0; i < view->leaves.count && out->count < limit; i++) {
        const struct nm_view_leaf *leaf = &view->leaves.items[i];
        if (!may_start_in(leaf) || leaf->node->type->derived != NULL)
            continue;
        struct nm_span bytes = nm_span_slice(view->bytes, leaf->at, leaf->size);
        size_t at = find_any_case(view, leaf, ours);
        if (at != NM_NOT_FOUND && (ours.size > 1 || leaf->size == 1))
            add_word(where, at, ours.size, theirs, out);
        /* Or the comparison began at this field, and ran on into what we cannot see. */
        if ((at == NM_NOT_FOUND || at == leaf->at) && leaf->size > 1 && leaf->size < ours.size &&
            nm_span_equal_any_case(nm_span_slice(ours, 0, leaf->size), bytes))
            add_word(where, leaf->at, leaf->size, theirs, out);
    }
}

struct search {
    const struct nm_substitution *where;
    uint64_t have, want;
    size_t width, limit;
    struct nm_splices *out;
};

static void as_fields(const struct search *search)
{
    const struct nm_view *view = search->where->view;
    for (size_t i = 0; i < view->leaves.count && search->out->count < search->limit; i++) {
        const struct nm_view_leaf *leaf = &view->leaves.items[i];
        const struct nm_type *type = leaf->node->type;
        if (may_start_in(leaf) && type->kind == NM_INTEGER && !nm_type_is_bit_field(type) &&
            leaf->node->numeric && leaf->node->number == search->have &&
            search->want <= nm_type_largest(type))
            add(search->out, leaf->at, leaf->size,
                nm_integer_encode(search->out->arena, type, search->want));
    }
}

static bool is_digit_at(struct nm_span bytes, size_t at, bool is_hex)
{
    return at < bytes.size && (is_hex ? isxdigit(bytes.bytes[at]) : isdigit(bytes.bytes[at]));
}

/* Each run of digits whose value is what the server had. */
static void as_text(const struct search *search, bool is_hex)
{
    struct nm_span bytes = nm_span_slice(search->where->view->bytes, 0, 4 * (size_t)SEARCHED);
    int64_t signed_want = nm_sign_extend(search->want, search->width);
    for (size_t at = 0, end; at < bytes.size && search->out->count < search->limit; at = end + 1) {
        for (end = at; is_digit_at(bytes, end, is_hex);)
            end++;
        uint64_t number;
        if (!nm_span_to_number(nm_span_slice(bytes, at, end - at), is_hex ? 16 : 10, &number))
            continue;
        bool is_negative = !is_hex && at > 0 && bytes.bytes[at - 1] == '-' && number > 0 &&
                           nm_sign_extend(search->have, search->width) == (int64_t)(0 - number);
        if (!is_negative && number != search->have)
            continue;
        char text[24];
        snprintf(text, sizeof text, is_hex ? "%" PRIx64 : "%" PRIu64, search->want);
        add(search->out, at - is_negative, end - at + is_negative, nm_span_of_text(text));
        snprintf(text, sizeof text, "%" PRId64, signed_want);
        if (!is_hex && signed_want < 0)
            add(search->out, at - is_negative, end - at + is_negative, nm_span_of_text(text));
    }
}

static bool fits(uint64_t value, size_t width, size_t size)
{
    return size >= width || value >> (8 * size) == 0 ||
           nm_sign_extend(value, size) == nm_sign_extend(value, width);
}

static struct nm_span encode(uint64_t value, size_t size, bool is_big_endian, uint8_t room[8])
{
    for (size_t i = 0; i < size; i++)
        room[is_big_endian ? size - 1 - i : i] = (uint8_t)(value >> (8 * i));
    return nm_span_of(room, size);
}

static void as_bytes(const struct search *search, size_t size, bool is_big_endian)
{
    const struct nm_view *view = search->where->view;
    uint8_t have_room[8], want_room[8];
    struct nm_span have = encode(search->have, size, is_big_endian, have_room);
    struct nm_span want = encode(search->want, size, is_big_endian, want_room);
    struct nm_span searched = nm_span_slice(view->bytes, 0, 4 * (size_t)SEARCHED);
    for (size_t at = 0; search->out->count < search->limit; at++) {
        size_t gap = nm_span_find(nm_span_slice(searched, at, SIZE_MAX), have);
        if (gap == NM_NOT_FOUND)
            break;
        at += gap;
        if (may_start_in(nm_view_leaf_of(view, at, size)))
            add(search->out, at, size, want);
    }
}

/* The letters that an integer starts with. Only zeroes may follow those of a server's word. */
static struct nm_span letters_of(uint64_t value, size_t width, bool is_whole, uint8_t room[8])
{
    struct nm_span bytes = encode(value, width, false, room);
    size_t size = 0;
    while (size < width && isprint(room[size]))
        size++;
    return nm_span_slice(bytes, 0, is_whole && size < width && value >> (8 * size) != 0 ? 0 : size);
}

static void as_letters(const struct search *search)
{
    uint8_t have_room[8], want_room[8];
    struct nm_span have = letters_of(search->have, search->width, false, have_room);
    struct nm_span want = letters_of(search->want, search->width, true, want_room);
    if (have.size > 1 && want.size > 2)
        nm_substitute_string(search->where, have, want, search->out);
}

void nm_substitute_integer(const struct nm_substitution *where, uint64_t have, uint64_t want,
                           size_t width, struct nm_splices *out)
{
    struct search search = { where, have, want, width, out->count + where->most_places, out };
    as_fields(&search);
    as_text(&search, false);
    if (have > 9 || want > 9)
        as_text(&search, true);
    /* A narrower match in the same place would say the same again. */
    size_t found = out->count;
    for (size_t size = width;
         size > 0 && fits(have, width, size) && fits(want, width, size) && out->count == found;
         size--) {
        as_bytes(&search, size, true);
        if (size > 1)
            as_bytes(&search, size, false);
    }
    if (where->is_text || out->count == found)
        as_letters(&search);
}
