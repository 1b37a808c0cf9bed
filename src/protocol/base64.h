/* Base64, as RFC 4648 has it: padded, on one line. */
#ifndef NM_PROTOCOL_BASE64_H
#define NM_PROTOCOL_BASE64_H

#include "base/arena.h"

static inline size_t nm_base64_size(size_t plain_size)
{
    return (plain_size + 2) / 3 * 4;
}

/* Turns the first plain_size bytes into their encoding, for which there must be room. */
void nm_base64_encode_in_place(uint8_t *bytes, size_t plain_size);

struct nm_span nm_base64_encode(struct nm_arena *arena, struct nm_span plain);

/* False unless encoding the result gives the same text again. */
NM_MUST_USE bool nm_base64_decode(struct nm_arena *arena, struct nm_span text, struct nm_span *out);

#endif
