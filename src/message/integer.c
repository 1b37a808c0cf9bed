#include "message/integer.h"

#include "base/cursor.h"

enum { MAX_ENCODED_SIZE = 24, MAX_BER_LENGTH_SIZE = 8 };

static struct nm_span digits(struct nm_arena *arena, uint64_t number, unsigned base, size_t least,
                             bool negative)
{
    uint8_t bytes[MAX_ENCODED_SIZE];
    size_t at = sizeof bytes;
    do {
        bytes[--at] = (uint8_t) "0123456789abcdef"[number % base];
        number /= base;
    } while (number > 0 || sizeof bytes - at < least);
    if (negative)
        bytes[--at] = '-';
    return nm_arena_copy(arena, nm_span_of(bytes + at, sizeof bytes - at));
}

struct nm_span nm_integer_digits(struct nm_arena *arena, uint64_t number)
{
    return digits(arena, number, 10, 0, false);
}

static size_t put_varint(uint8_t *out, uint64_t number)
{
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        out[size++] = (uint8_t)(number | 0x80);
    out[size++] = (uint8_t)number;
    return size;
}

/* In groups of so many bits, the high ones first; enough of them to hold all of `significant`. */
static size_t put_groups(uint8_t *out, uint64_t number, uint64_t significant, unsigned bits)
{
    size_t size = 1;
    while (size * bits < 64 && significant >> size * bits != 0)
        size++;
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(number >> (size - 1 - i) * bits) | (bits < 8 ? 0x80 : 0);
    out[size - 1] &= bits < 8 ? 0x7f : 0xff;
    return size;
}

static uint8_t prefix_mask(const struct nm_type *type)
{
    return (uint8_t)((1U << type->prefix_bits) - 1);
}

struct nm_span nm_integer_encode(struct nm_arena *arena, const struct nm_type *type,
                                 uint64_t number)
{
    uint8_t bytes[MAX_ENCODED_SIZE];
    size_t size = 0;
    bool negative = type->is_signed && number > INT64_MAX;
    uint64_t doubled = (negative ? ~number : number) << 1; /* leaves room for a sign */
    switch (type->encoding) {
    case NM_BITS:
        return NM_SPAN("");
    case NM_DECIMAL:
        return digits(arena, negative ? -number : number, 10, type->width, negative);
    case NM_HEXADECIMAL:
        return digits(arena, number, 16, type->width, false);
    case NM_VARINT:
        size = put_varint(bytes, number);
        break;
    case NM_ZIGZAG:
        size = put_varint(bytes, doubled | negative);
        break;
    case NM_BASE128:
        size = put_groups(bytes, number, number, 7);
        break;
    case NM_SHORTEST:
        size = put_groups(bytes, number, doubled, 8);
        break;
    case NM_BER_LENGTH:
        size = number < 0x80 ? 0 : put_groups(bytes + 1, number, number, 8);
        bytes[0] = (uint8_t)(size == 0 ? number : 0x80 | size);
        size++;
        break;
    case NM_PREFIXED:
        bytes[0] = type->prefix_mark | (uint8_t)NM_MIN(number, prefix_mask(type));
        size = 1 +
               (number < prefix_mask(type) ? 0 : put_varint(bytes + 1, number - prefix_mask(type)));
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

size_t nm_integer_width(const struct nm_type *type, struct nm_span bytes)
{
    if (bytes.size == 0)
        return 1;
    uint8_t first = bytes.bytes[0];
    if (type->encoding == NM_BER_LENGTH)
        return first > 0x80 && first - 0x80 <= MAX_BER_LENGTH_SIZE ? 1U + first - 0x80 : 1;
    bool prefixed = type->encoding == NM_PREFIXED;
    if (prefixed && first != (type->prefix_mark | prefix_mask(type)))
        return 1;
    size_t width = 1 + prefixed, most = (type->bits + 6) / 7 + prefixed;
    while (width < most && width <= bytes.size && bytes.bytes[width - 1] >= 0x80)
        width++;
    return width;
}

static bool decode_groups(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    if (bytes.size == 0 || bytes.size > (type->bits + 6) / 7)
        return false;
    *out = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        if ((bytes.bytes[i] >= 0x80) != (i + 1 < bytes.size))
            return false;
        size_t place = type->encoding == NM_BASE128 ? bytes.size - 1 - i : i;
        *out |= (uint64_t)(bytes.bytes[i] & 0x7f) << 7 * place;
    }
    if (type->encoding == NM_ZIGZAG)
        *out = *out >> 1 ^ -(*out & 1);
    return true;
}

static bool decode_decimal(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    bool negative = type->is_signed && nm_span_starts_with(bytes, NM_SPAN("-"));
    if (!nm_span_to_number(nm_span_slice(bytes, negative, SIZE_MAX), 10, out) ||
        *out > nm_type_largest(type) + negative)
        return false;
    *out = negative ? -*out : *out;
    return true;
}

static bool decode_prefixed(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    uint8_t mask = prefix_mask(type);
    if (bytes.size == 0 || (bytes.bytes[0] & ~mask) != type->prefix_mark)
        return false;
    *out = bytes.bytes[0] & mask;
    if (*out < mask)
        return bytes.size == 1;
    bool decoded = decode_groups(type, nm_span_slice(bytes, 1, SIZE_MAX), out);
    *out += mask;
    return decoded;
}

/* One to eight bytes, whose highest bit is the sign if the type has one. */
static bool decode_plain(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    struct nm_cursor cursor = nm_cursor_over(bytes);
    if (bytes.size == 0 || bytes.size > sizeof *out ||
        !(type->encoding == NM_LITTLE_ENDIAN ? nm_cursor_little_endian
                                             : nm_cursor_big_endian)(&cursor, bytes.size, out))
        return false;
    uint64_t sign = type->is_signed ? (uint64_t)1 << (bytes.size * 8 - 1) : 0;
    *out = (*out ^ sign) - sign;
    return true;
}

bool nm_integer_decode(const struct nm_type *type, struct nm_span bytes, uint64_t *out)
{
    switch (type->encoding) {
    case NM_BIG_ENDIAN:
    case NM_LITTLE_ENDIAN:
        return bytes.size == type->width && decode_plain(type, bytes, out);
    case NM_SHORTEST:
        return decode_plain(type, bytes, out);
    case NM_DECIMAL:
        return decode_decimal(type, bytes, out);
    case NM_HEXADECIMAL:
        return nm_span_to_number(bytes, 16, out);
    case NM_VARINT:
    case NM_ZIGZAG:
    case NM_BASE128:
        return decode_groups(type, bytes, out);
    case NM_BER_LENGTH:
        return bytes.size == nm_integer_width(type, bytes) &&
               decode_plain(type, nm_span_slice(bytes, bytes.bytes[0] >= 0x80, SIZE_MAX), out);
    case NM_PREFIXED:
        return decode_prefixed(type, bytes, out);
    case NM_BITS:
        break;
    }
    return false;
}
