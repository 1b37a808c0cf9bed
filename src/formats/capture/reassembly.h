/* Puts the segments of a TCP connection back in the order in which each end wrote them. */
#ifndef NM_FORMATS_CAPTURE_REASSEMBLY_H
#define NM_FORMATS_CAPTURE_REASSEMBLY_H

#include "base/arena.h"
#include "formats/capture/packet.h"

/* New bytes from one end. */
struct nm_piece {
    unsigned end;  /* which of the two sent it */
    size_t packet; /* that made it readable */
    struct nm_span bytes;
};

struct nm_pieces {
    struct nm_piece *items;
    size_t count, capacity;
};

/* What one end sent. All zeroes is an empty one. */
struct nm_tcp_half {
    bool started, has_syn;
    uint32_t origin; /* the sequence number at offset 0 */
    int64_t latest;  /* the offset of the last segment seen, near which the next must lie */
    NM_ARRAY(struct nm_tcp_segment) segments;
};

/* Copies the payload into the arena. */
void nm_tcp_half_add(struct nm_tcp_half *half, struct nm_arena *arena,
                     const struct nm_packet *packet, size_t number);

/* Appends both ends' bytes, each once, and each after those that its sender had acknowledged. An
 * end's bytes stop where the capture lacks some: gaps[end] is then the first packet past the hole,
 * and otherwise 0. */
void nm_tcp_reassemble(struct nm_tcp_half halves[2], struct nm_arena *arena, struct nm_pieces *out,
                       size_t gaps[2]);

#endif
