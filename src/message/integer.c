#include "message/integer.h"

#include "base/cursor.h"

enum { MAX_ENCODED_SIZE = 24, MAX_VARINT_SIZE = 9 };

static struct nm_span digits(struct nm_arena *arena, uint64_t number, unsigned base, size_t least)
{
    uint8_t bytes[MAX_ENCODED_SIZE];
    size_t at = sizeof bytes;
    do {
        bytes[--at] = (uint8_t) "0123456789abcdef"[number % base];
        number /= base;
    } while (number > 0 || sizeof bytes - at < least);
    return nm_arena_copy(arena, nm_span_of(bytes + at, sizeof bytes - at));
}

struct nm_span nm_integer_digits(struct nm_arena *arena, uint64_t number)
{
    return digits(arena, number, 10, 0);
}

struct nm_span nm_integer_encode(struct nm_arena *arena, const struct nm_type *type,
                                 uint64_t number)
{
    uint8_t bytes[MAX_ENCODED_SIZE];
    size_t size = 0;
    switch (type->encoding) {
    case NM_BITS:
        return NM_SPAN("");
    case NM_DECIMAL:
        return digits(arena, number, 10, type->width);
    case NM_HEXADECIMAL:
        return digits(arena, number, 16, type->width);
    case NM_VARINT:
        for (; number >= 0x80; number >>= 7)
            bytes[size++] = (uint8_t)(number | 0x80);
        bytes[size++] = (uint8_t)number;
        break;
    case NM_BIG_ENDIAN:
    case NM_LITTLE_ENDIAN:
        for (; size < type->width; size++, number >>= 8)
            bytes[type->encoding == NM_BIG_ENDIAN ? type->width - 1 - size : size] =
                (uint8_t)number;
        break;
    }
    return nm_arena_copy(arena, nm_span_of(bytes, size));
}

static bool decode_varint(struct nm_span bytes, uint64_t *out)
{
    if (bytes.size == 0 || bytes.size > MAX_VARINT_SIZE)
        return false;
    *out = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        if ((bytes.bytes[i] >= 0x80) != (i + 1 < bytes.size))
            return false;
        *out |= (uint64_t)(bytes.bytes[i] & 0x7f) << 7 * i;
    }
    return true;
}

bool nm_integer_decode(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    struct nm_cursor cursor = nm_cursor_over(bytes);
    switch (type->encoding) {
    case NM_BIG_ENDIAN:
        return bytes.size == type->width && nm_cursor_big_endian(&cursor, bytes.size, out);
    case NM_LITTLE_ENDIAN:
        return bytes.size == type->width && nm_cursor_little_endian(&cursor, bytes.size, out);
    case NM_DECIMAL:
        return nm_span_to_number(bytes, 10, out);
    case NM_HEXADECIMAL:
        return nm_span_to_number(bytes, 16, out);
    case NM_VARINT:
        return decode_varint(bytes, out);
    case NM_BITS:
        break;
    }
    return false;
}
