/* From a link-layer frame to the TCP segment or UDP datagram inside it. */
#ifndef NM_FORMATS_CAPTURE_PACKET_H
#define NM_FORMATS_CAPTURE_PACKET_H

#include "base/transport.h"
#include "formats/capture/fragments.h"
#include "formats/capture/frames.h"

struct nm_endpoint {
    uint8_t address[16]; /* IPv4 in its IPv6 form, ::ffff:a.b.c.d */
    uint16_t port;
};

struct nm_packet {
    enum nm_transport transport;
    struct nm_endpoint from, to;
    uint8_t flags; /* TCP's */
    uint32_t sequence, acknowledged;
    struct nm_span payload; /* lasts as long as the frame */
    bool cut;               /* the capture holds only part of the payload */
};

enum nm_frame_content {
    NM_FRAME_PACKET,
    NM_FRAME_OTHER, /* neither TCP nor UDP, malformed, or a fragment that completes nothing */
    NM_FRAME_UNKNOWN_LINK,
};

enum nm_frame_content nm_packet_decode(const struct nm_link_frame *frame,
                                       struct nm_fragments *fragments, struct nm_packet *out);

uint64_t nm_endpoint_host_hash(const struct nm_endpoint *endpoint);
uint64_t nm_endpoint_hash(const struct nm_endpoint *endpoint);
bool nm_endpoint_same_host(const struct nm_endpoint *a, const struct nm_endpoint *b);
bool nm_endpoint_equal(const struct nm_endpoint *a, const struct nm_endpoint *b);

/* A multicast or broadcast address. */
bool nm_endpoint_is_group(const struct nm_endpoint *endpoint);

void nm_endpoint_print(struct nm_buffer *out, const struct nm_endpoint *endpoint);

#endif
