/* Base64, as RFC 4648 has it: padded, on one line. */
#ifndef NM_PROTOCOL_BASE64_H
#define NM_PROTOCOL_BASE64_H

#include "base/arena.h"

struct nm_span nm_base64_encode(struct nm_arena *arena, struct nm_span plain);

/* False unless encoding the result gives the same text again. */
NM_MUST_USE bool nm_base64_decode(struct nm_arena *arena, struct nm_span text, struct nm_span *out);

#endif
