/* The TCP connections and UDP exchanges in a capture. */
#ifndef NM_FORMATS_CAPTURE_CAPTURE_H
#define NM_FORMATS_CAPTURE_CAPTURE_H

#include "base/file.h"
#include "formats/capture/reassembly.h"

struct nm_flow {
    enum nm_transport transport;
    struct nm_endpoint ends[2]; /* the first is that of its first packet's sender */
    bool has_handshake;
    unsigned opener; /* the end that connected, where there is a handshake */
    size_t first_packet, last_packet;
    size_t closing_packets[2]; /* each end's first FIN or RST, or 0 */
    bool was_reset[2];
    struct nm_pieces pieces;
    size_t gaps[2];              /* see nm_tcp_reassemble */
    size_t cut_packet, cut_size; /* the first that the snap length cut, or 0; what was kept */
};

struct nm_capture {
    NM_ARRAY(struct nm_flow) conversations; /* those with data, by first packet */
    struct nm_span secrets;                 /* the TLS key logs that the file holds */
    struct nm_names warnings;               /* of what is lost, for the user */
};

/* The result lives in the arena. NM_BAD_INPUT says why there is no conversation at all. */
NM_MUST_USE enum nm_status nm_capture_read(struct nm_span content, struct nm_arena *arena,
                                           struct nm_capture *out, struct nm_error *err);

/* NM_BAD_INPUT, with words that say how to capture whole packets. */
NM_MUST_USE enum nm_status nm_capture_fail_cut(size_t packet, size_t size, struct nm_error *err);

#endif
