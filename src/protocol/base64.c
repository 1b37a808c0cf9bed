#include "protocol/base64.h"

static const char alphabet[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void encode_in_place(uint8_t *bytes, size_t plain_size)
{
    /* From the end, so that no group is overwritten before it is read. */
    for (size_t group = (plain_size + 2) / 3; group-- > 0;) {
        size_t size = NM_MIN(plain_size - group * 3, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < size ? bytes[group * 3 + i] : 0);
        for (size_t i = 0; i < 4; i++)
            bytes[group * 4 + i] = i <= size ? (uint8_t)alphabet[bits >> (18 - 6 * i) & 63] : '=';
    }
}

struct nm_span nm_base64_encode(struct nm_arena *arena, struct nm_span plain)
{
    size_t size = (plain.size + 2) / 3 * 4;
    uint8_t *bytes = NM_NEW(arena, uint8_t, size + 1);
    if (plain.size > 0)
        memcpy(bytes, plain.bytes, plain.size);
    encode_in_place(bytes, plain.size);
    return nm_span_of(bytes, size);
}

bool nm_base64_decode(struct nm_arena *arena, struct nm_span text, struct nm_span *out)
{
    if (text.size % 4 != 0)
        return false;
    size_t digits = text.size;
    while (digits > 0 && text.size - digits < 2 && text.bytes[digits - 1] == '=')
        digits--;

    uint8_t *bytes = NM_NEW(arena, uint8_t, text.size + 1);
    size_t size = 0;
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < digits; i++) {
        const char *digit = memchr(alphabet, text.bytes[i], sizeof alphabet);
        if (digit == NULL)
            return false;
        bits = bits << 6 | (uint32_t)(digit - alphabet);
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes[size++] = (uint8_t)(bits >> held);
            bits &= (1U << held) - 1;
        }
    }
    *out = nm_span_of(bytes, size);
    return bits == 0;
}
