#include "base/span.h"

#include <ctype.h>
#include <xxhash.h>

bool nm_span_equal_any_case(struct nm_span a, struct nm_span b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (tolower(a.bytes[i]) != tolower(b.bytes[i]))
            return false;
    return true;
}

size_t nm_span_find(struct nm_span span, struct nm_span wanted)
{
    if (wanted.size == 0)
        return 0;
    if (wanted.size > span.size)
        return NM_NOT_FOUND;
    const uint8_t *match = memmem(span.bytes, span.size, wanted.bytes, wanted.size);
    return match == NULL ? NM_NOT_FOUND : (size_t)(match - span.bytes);
}

struct nm_span nm_span_trim(struct nm_span span)
{
    while (span.size > 0 && isspace(span.bytes[span.size - 1]))
        span.size--;
    while (span.size > 0 && isspace(span.bytes[0]))
        span = nm_span_slice(span, 1, SIZE_MAX);
    return span;
}

struct nm_span nm_span_skip_bom(struct nm_span span)
{
    struct nm_span mark = NM_SPAN("\xef\xbb\xbf");
    return nm_span_starts_with(span, mark) ? nm_span_slice(span, mark.size, SIZE_MAX) : span;
}

bool nm_span_to_number(struct nm_span span, unsigned base, uint64_t *out)
{
    uint64_t number = 0;
    for (size_t i = 0; i < span.size; i++) {
        int byte = span.bytes[i];
        if (!isxdigit(byte))
            return false;
        unsigned digit = (unsigned)(isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10);
        if (digit >= base || number > (UINT64_MAX - digit) / base)
            return false;
        number = number * base + digit;
    }
    *out = number;
    return span.size > 0;
}

uint64_t nm_span_hash(struct nm_span span, uint64_t seed)
{
    return XXH3_64bits_withSeed(span.bytes, span.size, seed);
}
