#include "learn/parts.h"

#include <ctype.h>

const struct nm_part *nm_next_mark(const struct nm_parts *marks, const uint8_t *from)
{
    const struct nm_part *next = NULL;
    for (size_t i = 0; i < marks->count; i++) {
        const struct nm_part *mark = &marks->items[i];
        if (mark->bytes.bytes >= from && (next == NULL || mark->bytes.bytes < next->bytes.bytes))
            next = mark;
    }
    return next;
}

bool nm_is_marked(const struct nm_parts *marks, struct nm_span bytes)
{
    for (size_t i = 0; i < marks->count; i++) {
        struct nm_span mark = marks->items[i].bytes;
        if (mark.bytes < bytes.bytes + bytes.size && bytes.bytes < mark.bytes + mark.size)
            return true;
    }
    return false;
}

bool nm_mark(struct nm_parts *marks, struct nm_arena *arena, struct nm_part mark)
{
    if (mark.bytes.size == 0 || nm_is_marked(marks, mark.bytes))
        return false;
    mark.is_mark = true;
    NM_ARENA_PUSH(arena, *marks, mark);
    return true;
}

bool nm_is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte >= 0x80 || (byte != 0 && strchr("_-.+%", byte) != NULL);
}

bool nm_take_word(struct nm_span *rest, struct nm_span *word)
{
    size_t start = 0;
    while (start < rest->size && !nm_is_in_word(rest->bytes[start]))
        start++;
    size_t end = start;
    while (end < rest->size && nm_is_in_word(rest->bytes[end]))
        end++;
    *word = nm_span_slice(*rest, start, end - start);
    *rest = nm_span_slice(*rest, end, SIZE_MAX);
    return word->size > 0;
}

bool nm_is_label(struct nm_span text, struct nm_span word)
{
    struct nm_span after = nm_span_slice(text, (size_t)(word.bytes - text.bytes) + word.size, 2);
    bool is_equals = after.size == 2 && after.bytes[0] == '=' && after.bytes[1] != '=';
    return is_equals || nm_span_starts_with(after, NM_SPAN(":")) ||
           nm_span_equal(after, NM_SPAN("\":"));
}
