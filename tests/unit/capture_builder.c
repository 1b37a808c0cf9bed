#include "unit/capture_builder.h"

static void add_address(struct nm_buffer *out, bool ipv6, uint8_t host)
{
    nm_buffer_add_byte(out, ipv6 ? 0xfd : 10);
    nm_buffer_add_run(out, 0, ipv6 ? 14 : 2);
    nm_buffer_add_byte(out, host);
}

void build_ip(struct nm_buffer *out, const struct test_packet *packet)
{
    size_t size = (packet->udp ? 8 : 20) + packet->payload.size;
    uint8_t protocol = packet->udp ? 17 : 6;
    if (packet->ipv6) {
        nm_buffer_add(out, NM_SPAN("\x60\0\0\0"));
        nm_buffer_add_big_endian(out, 2, size);
        nm_buffer_add_byte(out, protocol);
        nm_buffer_add_byte(out, 64);
    } else {
        nm_buffer_add(out, NM_SPAN("\x45\0"));
        nm_buffer_add_big_endian(out, 2, 20 + size);
        nm_buffer_add(out, NM_SPAN("\0\1\0\0\x40"));
        nm_buffer_add_byte(out, protocol);
        nm_buffer_add_run(out, 0, 2);
    }
    add_address(out, packet->ipv6, packet->from_host);
    add_address(out, packet->ipv6, packet->to_host);
    nm_buffer_add_big_endian(out, 2, packet->from_port);
    nm_buffer_add_big_endian(out, 2, packet->to_port);
    if (packet->udp) {
        nm_buffer_add_big_endian(out, 2, size);
        nm_buffer_add_run(out, 0, 2);
    } else {
        nm_buffer_add_big_endian(out, 4, packet->sequence);
        nm_buffer_add_big_endian(out, 4, packet->acknowledged);
        nm_buffer_add_byte(out, 0x50);
        nm_buffer_add_byte(out, packet->flags);
        nm_buffer_add_run(out, 0, 6);
    }
    nm_buffer_add(out, packet->payload);
}

void capture_ip(struct test_capture *capture, struct nm_span ip)
{
    struct nm_buffer *file = &capture->file;
    size_t snap = capture->snap ? capture->snap : 65535;
    if (file->size == 0) {
        nm_buffer_add(file, NM_SPAN("\xd4\xc3\xb2\xa1\2\0\4\0\0\0\0\0\0\0\0\0"));
        nm_buffer_add_little_endian(file, 4, snap);
        nm_buffer_add_little_endian(file, 4, capture->link_type);
    }
    size_t size = capture->link_header.size + ip.size;
    nm_buffer_add_run(file, 0, 8);
    nm_buffer_add_little_endian(file, 4, NM_MIN(size, snap));
    nm_buffer_add_little_endian(file, 4, size);
    nm_buffer_add(file, capture->link_header);
    nm_buffer_add(file, nm_span_slice(ip, 0, snap - capture->link_header.size));
}

void capture_packet(struct test_capture *capture, struct test_packet packet)
{
    struct nm_buffer ip = { 0 };
    build_ip(&ip, &packet);
    capture_ip(capture, nm_buffer_span(&ip));
    nm_buffer_free(&ip);
}
