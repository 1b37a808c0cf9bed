#include "crypto/tls_state.h"

const struct nm_tls_pieces *nm_tls_append(struct nm_arena *arena,
                                          const struct nm_tls_pieces *pieces, struct nm_span bytes)
{
    if (bytes.size == 0)
        return pieces;
    struct nm_tls_pieces *piece = NM_NEW(arena, struct nm_tls_pieces, 1);
    *piece = (struct nm_tls_pieces){ pieces, bytes, bytes.size + (pieces ? pieces->total : 0) };
    return piece;
}

struct nm_span nm_tls_join(struct nm_arena *arena, const struct nm_tls_pieces *pieces)
{
    if (pieces == NULL)
        return (struct nm_span){ 0 };
    if (pieces->earlier == NULL)
        return pieces->bytes;
    uint8_t *joined = NM_NEW(arena, uint8_t, pieces->total);
    for (const struct nm_tls_pieces *piece = pieces; piece != NULL; piece = piece->earlier)
        memcpy(joined + piece->total - piece->bytes.size, piece->bytes.bytes, piece->bytes.size);
    return nm_span_of(joined, pieces->total);
}
