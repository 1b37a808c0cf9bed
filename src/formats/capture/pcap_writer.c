#include "formats/capture/pcap_writer.h"

#include "base/act.h"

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

/* A connection's recording, and how much of it has been written. */
struct strand {
    const struct nm_recording *recording;
    struct connection connection;
    size_t chunks, sides;
    bool is_opened, is_closed;
};

static struct strand strand_of(const struct nm_recording *recording, size_t number)
{
    enum { PORTS_APART = 2000 }; /* past those of any likely number of second connections */
    uint16_t server = recording->server_port ? recording->server_port : FALLBACK_SERVER_PORT;
    uint16_t client = recording->client_port;
    if (client == 0) {
        client = (uint16_t)(FALLBACK_CLIENT_PORT + number * PORTS_APART);
        client += client == server;
    }
    return (struct strand){
        recording,
        { .ports = { [NM_FROM_CLIENT] = client, [NM_FROM_SERVER] = server },
          .sequence = { 1000, 2000 } },
        .is_closed = number > 0 && recording->opened_at == 0, /* the test never used it */
    };
}

static size_t next_moment(const struct strand *strand)
{
    const struct nm_recording *recording = strand->recording;
    if (!strand->is_opened)
        return recording->opened_at;
    if (strand->chunks < recording->chunks.count)
        return recording->chunks.items[strand->chunks].moment;
    return recording->left_at != 0 ? recording->left_at : SIZE_MAX;
}

static void write_chunk(struct writer *writer, struct strand *strand)
{
    const struct nm_recording *recording = strand->recording;
    const struct nm_chunk *chunk = &recording->chunks.items[strand->chunks++];
    if (recording->transport == NM_UDP) {
        write_datagram(writer, &strand->connection, chunk);
        return;
    }
    write_data(writer, &strand->connection, chunk->sender, chunk->bytes);
    for (; strand->sides < recording->sides.count &&
           recording->sides.items[strand->sides].used_after <= strand->chunks;
         strand->sides++)
        write_side(writer, &recording->sides.items[strand->sides], strand->sides);
}

static void write_next(struct writer *writer, struct strand *strand)
{
    const struct nm_recording *recording = strand->recording;
    if (strand->is_opened && strand->chunks < recording->chunks.count) {
        write_chunk(writer, strand);
        return;
    }
    strand->is_closed = strand->is_opened;
    strand->is_opened = true;
    if (recording->transport == NM_UDP)
        return;
    if (strand->is_closed && recording->was_reset)
        write_segment(writer, &strand->connection, NM_FROM_CLIENT, TH_RST | TH_ACK, NM_SPAN(""));
    else
        write_three_steps(writer, &strand->connection, NM_FROM_CLIENT,
                          strand->is_closed ? TH_FIN : TH_SYN);
}

void nm_pcap_write(const struct nm_recording *recording, struct nm_buffer *out)
{
    nm_buffer_add(out, NM_SPAN("\xd4\xc3\xb2\xa1\x02\x00\x04\x00")); /* magic; version 2.4 */
    nm_buffer_add_run(out, 0, 8);
    nm_buffer_add_little_endian(out, 4, SNAP_LENGTH);
    nm_buffer_add_little_endian(out, 4, 1); /* Ethernet */

    struct writer writer = { .out = out };
    struct strand strands[NM_MAX_CONNECTIONS];
    size_t count = NM_MIN(recording->others.count + 1, NM_MAX_CONNECTIONS);
    for (size_t i = 0; i < count; i++)
        strands[i] = strand_of(i == 0 ? recording : &recording->others.items[i - 1], i);
    for (;;) {
        struct strand *earliest = NULL;
        for (struct strand *strand = strands; strand < strands + count; strand++)
            if (!strand->is_closed &&
                (earliest == NULL || next_moment(strand) < next_moment(earliest)))
                earliest = strand;
        if (earliest == NULL)
            return;
        write_next(&writer, earliest);
    }
}
