#include "learn/ber.h"

#include "learn/nesting.h"

enum { LONGEST_TAG = 3, LONGEST_HEADER = 32, MOST_DEPTH = 32, LEAST_ELEMENTS = 3 };
enum { CONSTRUCTED = 0x20, LONG_TAG = 0x1f, BOOLEAN = 1, INTEGER = 2, ENUMERATED = 10 };

bool nm_ber_take(struct nm_span *rest, struct nm_ber_element *out)
{
    if (rest->size < 2 || rest->bytes[0] == 0)
        return false;
    uint8_t first = rest->bytes[0];
    size_t tag = 1;
    for (bool more = (first & LONG_TAG) == LONG_TAG; more && tag < rest->size; tag++)
        more = rest->bytes[tag] >= 0x80;
    uint64_t size;
    size_t width = nm_number_read(&nm_ber_length_form, *rest, tag, &size);
    if (tag > LONGEST_TAG || width == 0 || size > rest->size - tag - width)
        return false;
    *out = (struct nm_ber_element){
        .whole = nm_span_slice(*rest, 0, tag + width + size),
        .tag = nm_span_slice(*rest, 0, tag),
        .length = nm_span_slice(*rest, tag, width),
        .content = nm_span_slice(*rest, tag + width, size),
        .is_constructed = (first & CONSTRUCTED) != 0,
        .is_universal = first < 0x40,
        .is_integer = first == BOOLEAN || first == INTEGER || first == ENUMERATED,
    };
    *rest = nm_span_slice(*rest, out->whole.size, SIZE_MAX);
    return true;
}

bool nm_ber_step(struct nm_span *rest, struct nm_ber_element *out)
{
    if (!nm_ber_take(rest, out))
        return false;
    if (out->is_constructed)
        *rest = nm_span_of(out->content.bytes, out->content.size + rest->size);
    return true;
}

/* False unless elements fill the bytes exactly, at every depth. */
static bool count_elements(struct nm_span bytes, size_t depth, size_t *count)
{
    for (struct nm_ber_element element; depth < MOST_DEPTH && nm_ber_take(&bytes, &element);
         ++*count)
        if (element.is_constructed && !count_elements(element.content, depth + 1, count))
            return false;
    return bytes.size == 0;
}

struct nm_span nm_ber_tree_in(struct nm_span message)
{
    for (size_t at = 0; at < NM_MIN(message.size, LONGEST_HEADER); at++) {
        struct nm_span rest = nm_span_slice(message, at, SIZE_MAX);
        struct nm_ber_element top;
        size_t count = 1;
        /* The only universal tag that a message opens with is that of a sequence. */
        if (nm_ber_take(&rest, &top) && rest.size == 0 && top.is_constructed &&
            (!top.is_universal || top.tag.bytes[0] == 0x30) &&
            count_elements(top.content, 0, &count) && count >= LEAST_ELEMENTS)
            return top.whole;
    }
    return NM_SPAN("");
}

struct nm_span nm_ber_own_tag(struct nm_span tree)
{
    for (struct nm_ber_element element; nm_ber_step(&tree, &element);)
        if (!element.is_universal)
            return element.tag;
    return NM_SPAN("");
}

void nm_ber_insert(struct nm_part *message, struct nm_arena *arena, struct nm_span tree)
{
    struct nm_ber_element element;
    for (size_t n = 0; n < NM_MOST_ITEMS && nm_ber_step(&tree, &element); n++) {
        nm_nest_item(
            message, arena, element.whole, element.tag,
            (struct nm_part){ NM_ROLE_LENGTH, element.length, .form = &nm_ber_length_form });
        const struct nm_number_form *form = element.is_integer && element.content.size > 0
                                                ? nm_number_form(element.content.size, false)
                                                : NULL;
        if (!element.is_constructed)
            nm_nest(message, arena,
                    (struct nm_part){ form ? NM_ROLE_INTEGER : NM_ROLE_OPEN, element.content,
                                      .form = form });
    }
}
