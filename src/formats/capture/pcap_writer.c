#include "formats/capture/pcap_writer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    ETHERNET_SIZE = 14,
    IP_SIZE = 20,
    TCP_SIZE = 20,
    UDP_SIZE = 8,
    MOST_IN_SEGMENT = 32768,
    MOST_IN_DATAGRAM = UINT16_MAX - IP_SIZE - UDP_SIZE,
    SNAP_LENGTH = 262144,
    FALLBACK_SERVER_PORT = 4000,
    FALLBACK_CLIENT_PORT = 49152,
};

struct writer {
    struct nm_buffer *out;
    uint32_t packets;
};

/* Both arrays are indexed by enum nm_sender. */
struct connection {
    uint16_t ports[2];
    uint32_t sequence[2];
};

static const uint32_t addresses[] = {
    [NM_FROM_CLIENT] = 0x7f000002, [NM_FROM_SERVER] = 0x7f000001
};

static enum nm_sender other(enum nm_sender sender)
{
    return sender == NM_FROM_CLIENT ? NM_FROM_SERVER : NM_FROM_CLIENT;
}

/* RFC 1071, over what was written since `from`. The result goes to from + field. */
static void fill_checksum(struct nm_buffer *out, size_t from, size_t field, uint64_t sum)
{
    for (size_t at = from; at < out->size; at++)
        sum += (uint64_t)out->bytes[at] << ((at - from) % 2 == 0 ? 8 : 0);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    /* Over UDP a checksum of zero would mean that there is none. */
    uint16_t checksum = sum == UINT16_MAX && field == 6 ? UINT16_MAX : (uint16_t)~sum;
    out->bytes[from + field] = (uint8_t)(checksum >> 8);
    out->bytes[from + field + 1] = (uint8_t)checksum;
}

/* Writes all that comes before the TCP or UDP header, and gives the pseudo-header's sum. */
static uint64_t begin_packet(struct writer *writer, enum nm_sender sender, uint8_t protocol,
                             size_t size)
{
    struct nm_buffer *out = writer->out;
    nm_buffer_add_little_endian(out, 4, writer->packets / 1000);
    nm_buffer_add_little_endian(out, 4, (uint64_t)(writer->packets % 1000) * 1000);
    nm_buffer_add_little_endian(out, 4, ETHERNET_SIZE + IP_SIZE + size);
    nm_buffer_add_little_endian(out, 4, ETHERNET_SIZE + IP_SIZE + size);
    nm_buffer_add_run(out, 0, 12);
    nm_buffer_add(out, NM_SPAN("\x08\x00"));

    size_t start = out->size;
    nm_buffer_add(out, NM_SPAN("\x45\x00"));
    nm_buffer_add_big_endian(out, 2, IP_SIZE + size);
    nm_buffer_add_big_endian(out, 2, (uint16_t)++writer->packets);
    nm_buffer_add(out, NM_SPAN("\x40\x00\x40")); /* do not fragment; 64 hops */
    nm_buffer_add_byte(out, protocol);
    nm_buffer_add_run(out, 0, 2);
    nm_buffer_add_big_endian(out, 4, addresses[sender]);
    nm_buffer_add_big_endian(out, 4, addresses[other(sender)]);
    fill_checksum(out, start, 10, 0);
    return (uint64_t)addresses[0] + addresses[1] + protocol + size;
}

static void write_datagram(struct writer *writer, const struct connection *connection,
                           const struct nm_chunk *chunk)
{
    struct nm_buffer *out = writer->out;
    struct nm_span bytes = nm_span_slice(chunk->bytes, 0, MOST_IN_DATAGRAM);
    uint64_t sum = begin_packet(writer, chunk->sender, IPPROTO_UDP, UDP_SIZE + bytes.size);
    size_t start = out->size;
    nm_buffer_add_big_endian(out, 2, connection->ports[chunk->sender]);
    nm_buffer_add_big_endian(out, 2, connection->ports[other(chunk->sender)]);
    nm_buffer_add_big_endian(out, 2, UDP_SIZE + bytes.size);
    nm_buffer_add_run(out, 0, 2);
    nm_buffer_add(out, bytes);
    fill_checksum(out, start, 6, sum);
}

static void write_segment(struct writer *writer, struct connection *connection,
                          enum nm_sender sender, uint8_t flags, struct nm_span bytes)
{
    struct nm_buffer *out = writer->out;
    uint64_t sum = begin_packet(writer, sender, IPPROTO_TCP, TCP_SIZE + bytes.size);
    size_t start = out->size;
    nm_buffer_add_big_endian(out, 2, connection->ports[sender]);
    nm_buffer_add_big_endian(out, 2, connection->ports[other(sender)]);
    nm_buffer_add_big_endian(out, 4, connection->sequence[sender]);
    nm_buffer_add_big_endian(out, 4, flags & TH_ACK ? connection->sequence[other(sender)] : 0);
    nm_buffer_add_byte(out, TCP_SIZE / 4 << 4);
    nm_buffer_add_byte(out, flags);
    nm_buffer_add_big_endian(out, 2, UINT16_MAX); /* the window */
    nm_buffer_add_run(out, 0, 4);
    nm_buffer_add(out, bytes);
    fill_checksum(out, start, 16, sum);
    connection->sequence[sender] += (uint32_t)bytes.size + (flags & (TH_SYN | TH_FIN) ? 1 : 0);
}

/* The handshake when the flag is SYN, and the close when it is FIN. */
static void write_three_steps(struct writer *writer, struct connection *connection,
                              enum nm_sender first, uint8_t flag)
{
    write_segment(writer, connection, first, flag == TH_SYN ? flag : flag | TH_ACK, NM_SPAN(""));
    write_segment(writer, connection, other(first), flag | TH_ACK, NM_SPAN(""));
    write_segment(writer, connection, first, TH_ACK, NM_SPAN(""));
}

/* Each segment is acknowledged, so that no dissector sees the window overrun. */
static void write_data(struct writer *writer, struct connection *connection, enum nm_sender sender,
                       struct nm_span bytes)
{
    for (size_t at = 0; at < bytes.size; at += MOST_IN_SEGMENT) {
        write_segment(writer, connection, sender, TH_PUSH | TH_ACK,
                      nm_span_slice(bytes, at, MOST_IN_SEGMENT));
        write_segment(writer, connection, other(sender), TH_ACK, NM_SPAN(""));
    }
}

static void write_side(struct writer *writer, const struct nm_side_connection *side, size_t number)
{
    struct connection connection = { .sequence = { 3000, 4000 } };
    connection.ports[side->opener] = (uint16_t)(FALLBACK_CLIENT_PORT + 2 + number % 16000);
    connection.ports[other(side->opener)] = side->port;
    write_three_steps(writer, &connection, side->opener, TH_SYN);
    write_data(writer, &connection, NM_FROM_CLIENT, side->from_client);
    write_three_steps(writer, &connection, NM_FROM_CLIENT, TH_FIN);
}

static struct connection main_connection(const struct nm_recording *recording)
{
    uint16_t server = recording->server_port ? recording->server_port : FALLBACK_SERVER_PORT;
    uint16_t client = recording->client_port;
    if (client == 0)
        client = FALLBACK_CLIENT_PORT + (server == FALLBACK_CLIENT_PORT);
    return (struct connection){
        .ports = { [NM_FROM_CLIENT] = client, [NM_FROM_SERVER] = server },
        .sequence = { 1000, 2000 },
    };
}

void nm_pcap_write(const struct nm_recording *recording, struct nm_buffer *out)
{
    nm_buffer_add(out, NM_SPAN("\xd4\xc3\xb2\xa1\x02\x00\x04\x00")); /* magic; version 2.4 */
    nm_buffer_add_run(out, 0, 8);
    nm_buffer_add_little_endian(out, 4, SNAP_LENGTH);
    nm_buffer_add_little_endian(out, 4, 1); /* Ethernet */

    struct writer writer = { .out = out };
    struct connection connection = main_connection(recording);
    if (recording->transport == NM_UDP) {
        for (size_t i = 0; i < recording->chunks.count; i++)
            write_datagram(&writer, &connection, &recording->chunks.items[i]);
        return;
    }
    write_three_steps(&writer, &connection, NM_FROM_CLIENT, TH_SYN);
    size_t side = 0;
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        write_data(&writer, &connection, chunk->sender, chunk->bytes);
        for (; side < recording->sides.count && recording->sides.items[side].used_after <= i + 1;
             side++)
            write_side(&writer, &recording->sides.items[side], side);
    }
    write_three_steps(&writer, &connection, NM_FROM_CLIENT, TH_FIN);
}
