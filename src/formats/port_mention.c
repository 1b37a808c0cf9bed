#include "formats/port_mention.h"

#include "base/error.h"

#include <ctype.h>
#include <stdio.h>

/* The last place where the digits stand with no other digit beside them. */
static size_t find_whole_number(struct nm_span text, struct nm_span digits)
{
    for (size_t end = text.size; end >= digits.size; end--) {
        size_t at = end - digits.size;
        if (nm_span_equal(nm_span_slice(text, at, digits.size), digits) &&
            (at == 0 || !isdigit(text.bytes[at - 1])) &&
            (end == text.size || !isdigit(text.bytes[end])))
            return at;
    }
    return NM_NOT_FOUND;
}

bool nm_find_port_mention(struct nm_span text, uint16_t port, struct nm_port_mention *out)
{
    if (port < 1024)
        return false;
    char spellings[2][8];
    snprintf(spellings[NM_PORT_DECIMAL], sizeof spellings[0], "%d", port);
    snprintf(spellings[NM_PORT_DECIMAL_BYTES], sizeof spellings[0], "%d,%d", port >> 8, port & 255);
    for (enum nm_port_form form = 0; form < NM_COUNT(spellings); form++) {
        struct nm_span digits = nm_span_of_text(spellings[form]);
        *out = (struct nm_port_mention){ form, find_whole_number(text, digits), digits.size };
        if (out->at != NM_NOT_FOUND)
            return true;
    }
    return false;
}

bool nm_find_loopback_port(struct nm_span text, uint16_t *port)
{
    const struct nm_span address = NM_SPAN("127,0,0,1,");
    size_t at = nm_span_find(text, address);
    if (at == NM_NOT_FOUND)
        return false;
    struct nm_span rest = nm_span_trim(nm_span_slice(text, at + address.size, SIZE_MAX));
    size_t comma = nm_span_find(rest, NM_SPAN(","));
    uint64_t high, low;
    if (comma == NM_NOT_FOUND || !nm_span_to_number(nm_span_slice(rest, 0, comma), 10, &high) ||
        !nm_span_to_number(nm_span_slice(rest, comma + 1, SIZE_MAX), 10, &low) ||
        high > UINT8_MAX || low > UINT8_MAX)
        return false;
    *port = (uint16_t)(high << 8 | low);
    return true;
}
