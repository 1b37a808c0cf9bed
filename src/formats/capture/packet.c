#include "formats/capture/packet.h"

#include "base/cursor.h"
#include "base/rng.h"

#include <arpa/inet.h>
#include <pcap/dlt.h>

enum { TYPE_IPV4 = 0x0800, TYPE_IPV6 = 0x86dd, TYPE_PPPOE = 0x8864, NO_TYPE = -1 };

/* A link with no type field carries only IP, whose version is in its first byte. */
static const struct link {
    int type;
    unsigned header_size;
    int type_offset;
} links[] = {
    { DLT_EN10MB, 14, 12 },   { DLT_LINUX_SLL, 16, 14 }, { DLT_LINUX_SLL2, 20, 0 },
    { DLT_NULL, 4, NO_TYPE }, { DLT_LOOP, 4, NO_TYPE },  { DLT_RAW, 0, NO_TYPE },
    { DLT_IPV4, 0, NO_TYPE }, { DLT_IPV6, 0, NO_TYPE },
};

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, [11] = 0xff };

/* An IP packet's content. */
struct datagram {
    uint8_t protocol;
    struct nm_span bytes;
    bool cut;
    bool is_fragment;
    struct nm_fragment fragment;
};

/* From a header whose size has been checked. */
static uint32_t field(struct nm_span header, size_t at, size_t width)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_slice(header, at, width));
    uint64_t value;
    return nm_cursor_big_endian(&cursor, width, &value) ? (uint32_t)value : 0;
}

static bool skip_link_header(const struct link *link, struct nm_cursor *cursor)
{
    struct nm_span header;
    if (!nm_cursor_take(cursor, link->header_size, &header))
        return false;
    if (link->type_offset == NO_TYPE)
        return true;
    uint32_t type = field(header, (size_t)link->type_offset, 2);
    while (type == 0x8100 || type == 0x88a8 || type == 0x9100) { /* VLAN tags */
        if (!nm_cursor_take(cursor, 4, &header))
            return false;
        type = field(header, 2, 2);
    }
    return type == TYPE_IPV4 || type == TYPE_IPV6 ||
           (type == TYPE_PPPOE && nm_cursor_skip(cursor, 8));
}

/* Drops the link's padding. A network card that segments for the sender leaves the length 0. */
static void take_content(struct nm_span rest, bool has_length, size_t length, struct datagram *out)
{
    out->bytes = has_length ? nm_span_slice(rest, 0, length) : rest;
    out->cut = has_length ? length > rest.size : out->cut;
}

static bool read_ipv4(struct nm_cursor *cursor, struct nm_packet *packet, struct datagram *out)
{
    struct nm_span header;
    if (!nm_cursor_take(cursor, 20, &header))
        return false;
    size_t header_size = (size_t)(header.bytes[0] & 15) * 4;
    size_t total = field(header, 2, 2);
    if (header_size < 20 || (total != 0 && total < header_size) ||
        !nm_cursor_skip(cursor, header_size - 20))
        return false;
    memcpy(packet->from.address, ipv4_prefix, 12);
    memcpy(packet->from.address + 12, header.bytes + 12, 4);
    memcpy(packet->to.address, ipv4_prefix, 12);
    memcpy(packet->to.address + 12, header.bytes + 16, 4);
    take_content(nm_cursor_rest(cursor), total != 0, total - header_size, out);
    out->protocol = header.bytes[9];
    uint32_t place = field(header, 6, 2);
    out->is_fragment = (place & 0x3fff) != 0;
    out->fragment = (struct nm_fragment){ .datagram = field(header, 4, 2),
                                          .offset = (size_t)(place & 0x1fff) * 8,
                                          .is_last = (place & 0x2000) == 0 };
    return true;
}

static bool skip_ipv6_extensions(struct datagram *datagram)
{
    struct nm_cursor cursor = nm_cursor_over(datagram->bytes);
    while (!datagram->is_fragment &&
           (datagram->protocol == IPPROTO_HOPOPTS || datagram->protocol == IPPROTO_ROUTING ||
            datagram->protocol == IPPROTO_DSTOPTS || datagram->protocol == IPPROTO_FRAGMENT)) {
        struct nm_span header;
        if (!nm_cursor_take(&cursor, 8, &header))
            return false;
        if (datagram->protocol == IPPROTO_FRAGMENT) {
            datagram->is_fragment = true;
            datagram->fragment = (struct nm_fragment){ .datagram = field(header, 4, 4),
                                                       .offset = field(header, 2, 2) & 0xfff8,
                                                       .is_last = (header.bytes[3] & 1) == 0 };
        } else if (!nm_cursor_skip(&cursor, (size_t)header.bytes[1] * 8)) {
            return false;
        }
        datagram->protocol = header.bytes[0];
    }
    datagram->bytes = nm_cursor_rest(&cursor);
    return true;
}

static bool read_ipv6(struct nm_cursor *cursor, struct nm_packet *packet, struct datagram *out)
{
    struct nm_span header;
    if (!nm_cursor_take(cursor, 40, &header))
        return false;
    memcpy(packet->from.address, header.bytes + 8, 16);
    memcpy(packet->to.address, header.bytes + 24, 16);
    size_t length = field(header, 4, 2);
    take_content(nm_cursor_rest(cursor), length != 0, length, out);
    out->protocol = header.bytes[6];
    return skip_ipv6_extensions(out);
}

/* A first fragment that the capture cut stands for its datagram, so that the cut is reported. */
static bool join_fragments(struct nm_fragments *fragments, const struct nm_packet *packet,
                           struct datagram *datagram)
{
    struct nm_fragment *fragment = &datagram->fragment;
    if (datagram->cut)
        return fragment->offset == 0;
    uint64_t hosts =
        nm_mix(nm_endpoint_host_hash(&packet->from), nm_endpoint_host_hash(&packet->to));
    fragment->datagram = nm_mix(nm_mix(hosts, datagram->protocol), fragment->datagram);
    fragment->bytes = datagram->bytes;
    return nm_fragments_add(fragments, fragment, &datagram->bytes);
}

static bool read_transport(const struct datagram *datagram, struct nm_packet *out)
{
    bool is_tcp = datagram->protocol == IPPROTO_TCP;
    struct nm_cursor cursor = nm_cursor_over(datagram->bytes);
    struct nm_span header;
    if ((!is_tcp && datagram->protocol != IPPROTO_UDP) ||
        !nm_cursor_take(&cursor, is_tcp ? 20 : 8, &header))
        return false;
    out->transport = is_tcp ? NM_TCP : NM_UDP;
    out->from.port = (uint16_t)field(header, 0, 2);
    out->to.port = (uint16_t)field(header, 2, 2);
    out->cut = datagram->cut;
    if (!is_tcp) {
        size_t length = field(header, 4, 2);
        out->payload = nm_span_slice(datagram->bytes, 8, length >= 8 ? length - 8 : SIZE_MAX);
        return true;
    }
    size_t header_size = (size_t)(header.bytes[12] >> 4) * 4;
    out->sequence = field(header, 4, 4);
    out->acknowledged = field(header, 8, 4);
    out->flags = header.bytes[13];
    out->payload = nm_span_slice(datagram->bytes, header_size, SIZE_MAX);
    return header_size >= 20;
}

enum nm_frame_content nm_packet_decode(const struct nm_link_frame *frame,
                                       struct nm_fragments *fragments, struct nm_packet *out)
{
    const struct link *link = links;
    while (link->type != frame->link_type)
        if (++link == links + NM_COUNT(links))
            return NM_FRAME_UNKNOWN_LINK;
    struct nm_cursor cursor = nm_cursor_over(frame->bytes);
    if (!skip_link_header(link, &cursor))
        return NM_FRAME_OTHER;

    *out = (struct nm_packet){ 0 };
    struct datagram datagram = { .cut = frame->bytes.size < frame->size_on_wire };
    uint32_t version = field(nm_cursor_rest(&cursor), 0, 1) >> 4;
    bool is_ip = version == 4 ? read_ipv4(&cursor, out, &datagram)
                              : version == 6 && read_ipv6(&cursor, out, &datagram);
    if (!is_ip || (datagram.is_fragment && !join_fragments(fragments, out, &datagram)))
        return NM_FRAME_OTHER;
    return read_transport(&datagram, out) ? NM_FRAME_PACKET : NM_FRAME_OTHER;
}

uint64_t nm_endpoint_host_hash(const struct nm_endpoint *endpoint)
{
    return nm_span_hash(nm_span_of(endpoint->address, sizeof endpoint->address), 0);
}

uint64_t nm_endpoint_hash(const struct nm_endpoint *endpoint)
{
    return nm_mix(nm_endpoint_host_hash(endpoint), endpoint->port);
}

bool nm_endpoint_same_host(const struct nm_endpoint *a, const struct nm_endpoint *b)
{
    return memcmp(a->address, b->address, sizeof a->address) == 0;
}

bool nm_endpoint_equal(const struct nm_endpoint *a, const struct nm_endpoint *b)
{
    return a->port == b->port && nm_endpoint_same_host(a, b);
}

static bool is_ipv4(const struct nm_endpoint *endpoint)
{
    return memcmp(endpoint->address, ipv4_prefix, sizeof ipv4_prefix) == 0;
}

bool nm_endpoint_is_group(const struct nm_endpoint *endpoint)
{
    if (is_ipv4(endpoint))
        return endpoint->address[12] >= 224 || endpoint->address[15] == 255;
    return endpoint->address[0] == 0xff;
}

void nm_endpoint_print(struct nm_buffer *out, const struct nm_endpoint *endpoint)
{
    char text[INET6_ADDRSTRLEN] = "";
    if (is_ipv4(endpoint))
        inet_ntop(AF_INET, endpoint->address + 12, text, sizeof text);
    else
        inet_ntop(AF_INET6, endpoint->address, text, sizeof text);
    nm_buffer_printf(out, is_ipv4(endpoint) ? "%s:%u" : "[%s]:%u", text, endpoint->port);
}
