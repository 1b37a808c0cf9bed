#include "base/cursor.h"

#include <ctype.h>

static bool take_integer(struct nm_cursor *cursor, size_t width, bool big_endian, uint64_t *out)
{
    struct nm_span bytes;
    if (!nm_cursor_take(cursor, width, &bytes))
        return false;
    *out = 0;
    for (size_t i = 0; i < bytes.size; i++)
        *out = *out << 8 | bytes.bytes[big_endian ? i : bytes.size - 1 - i];
    return true;
}

bool nm_cursor_big_endian(struct nm_cursor *cursor, size_t width, uint64_t *out)
{
    return take_integer(cursor, width, true, out);
}

bool nm_cursor_little_endian(struct nm_cursor *cursor, size_t width, uint64_t *out)
{
    return take_integer(cursor, width, false, out);
}

bool nm_cursor_line(struct nm_cursor *cursor, struct nm_span *out)
{
    struct nm_span rest = nm_cursor_rest(cursor);
    if (rest.size == 0)
        return false;
    size_t end = nm_span_find(rest, NM_SPAN("\n"));
    *out = nm_span_slice(rest, 0, end);
    cursor->at += out->size + (end != NM_NOT_FOUND);
    if (nm_span_ends_with(*out, NM_SPAN("\r")))
        out->size--;
    return true;
}

bool nm_cursor_saved_line(struct nm_cursor *cursor, struct nm_span *out)
{
    struct nm_span rest = nm_cursor_rest(cursor);
    if (rest.size == 0)
        return false;
    size_t size = 0;
    while (size < rest.size && rest.bytes[size] != '\r' && rest.bytes[size] != '\n')
        size++;
    *out = nm_span_slice(rest, 0, size);
    size += nm_span_starts_with(nm_span_slice(rest, size, 2), NM_SPAN("\r\n")) ? 2 : 1;
    cursor->at += NM_MIN(size, rest.size);
    return true;
}

bool nm_cursor_word(struct nm_cursor *cursor, struct nm_span *out)
{
    struct nm_span rest = nm_cursor_rest(cursor);
    size_t start = 0;
    while (start < rest.size && isspace(rest.bytes[start]))
        start++;
    size_t end = start;
    while (end < rest.size && !isspace(rest.bytes[end]))
        end++;
    if (end == start)
        return false;
    *out = nm_span_slice(rest, start, end - start);
    cursor->at += end;
    return true;
}
