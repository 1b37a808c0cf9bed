/* Builds captures packet by packet, including the ones that no sane network would give. */
#ifndef NM_TESTS_CAPTURE_BUILDER_H
#define NM_TESTS_CAPTURE_BUILDER_H

#include "base/buffer.h"

struct test_packet {
    bool udp, ipv6;
    uint8_t from_host, to_host; /* the last byte of each address */
    uint16_t from_port, to_port;
    uint8_t flags;
    uint32_t sequence, acknowledged;
    struct nm_span payload;
};

/* Start with the link's type and header, and optionally a snap length. */
struct test_capture {
    uint32_t link_type;
    struct nm_span link_header;
    size_t snap;
    struct nm_buffer file;
};

#define RAW_CAPTURE ((struct test_capture){ .link_type = 101 })

/* Appends the packet as IP. */
void build_ip(struct nm_buffer *out, const struct test_packet *packet);

void capture_ip(struct test_capture *capture, struct nm_span ip);
void capture_packet(struct test_capture *capture, struct test_packet packet);

#endif
