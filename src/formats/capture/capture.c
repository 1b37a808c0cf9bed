#include "formats/capture/capture.h"

#include "base/rng.h"

#include <netinet/tcp.h>
#include <pcap/pcap.h>

struct flow {
    struct nm_flow conversation;
    struct nm_tcp_half halves[2];
};

struct collector {
    struct nm_arena *arena;
    struct nm_fragments fragments;
    struct nm_map latest; /* from a pair of endpoints to its newest flow, plus 1 */
    struct nm_map calls;  /* from a pair of ports to the newest flow sent to a group, plus 1 */
    NM_ARRAY(struct flow) flows;
    size_t unknown_link_frames;
    int unknown_link;
    size_t cut_packet, cut_size;
};

static unsigned sending_end(const struct flow *flow, const struct nm_packet *packet)
{
    if (nm_endpoint_is_group(&flow->conversation.ends[1]) &&
        flow->conversation.ends[0].port != flow->conversation.ends[1].port)
        return packet->from.port != flow->conversation.ends[0].port;
    return !nm_endpoint_equal(&packet->from, &flow->conversation.ends[0]);
}

/* A SYN that is no repeat of the flow's own starts another connection on the same ports. */
static bool starts_anew(const struct flow *flow, const struct nm_packet *packet)
{
    const struct nm_tcp_half *half = &flow->halves[sending_end(flow, packet)];
    return (packet->flags & TH_SYN) && half->started && half->origin != packet->sequence + 1;
}

/* A request to a broadcast or multicast address is answered from the server's own, and a client
 * that had no address yet is answered at its new one. Only the ports then tie the two together. */
static uint64_t answered_call(const struct collector *collector, const struct nm_packet *packet)
{
    const uint64_t *call =
        nm_map_find(&collector->calls, (uint64_t)packet->to.port << 16 | packet->from.port);
    return call != NULL && packet->transport == NM_UDP ? *call : 0;
}

static struct flow *flow_of(struct collector *collector, const struct nm_packet *packet,
                            size_t number)
{
    /* A sum, so that both directions give one key. */
    uint64_t key = nm_endpoint_hash(&packet->from) + nm_endpoint_hash(&packet->to);
    uint64_t *place = nm_map_at(&collector->latest, nm_mix(key, packet->transport));
    uint64_t call = *place == 0 ? answered_call(collector, packet) : 0;
    if (call != 0)
        return &collector->flows.items[call - 1];
    if (*place == 0 || starts_anew(&collector->flows.items[*place - 1], packet)) {
        NM_PUSH(collector->flows, (struct flow){ .conversation = {
                                                     .transport = packet->transport,
                                                     .ends = { packet->from, packet->to },
                                                     .first_packet = number,
                                                 } });
        *place = collector->flows.count;
    }
    /* A server's broadcast, from its lower port, calls for no answer. */
    if (packet->transport == NM_UDP && nm_endpoint_is_group(&packet->to) &&
        packet->from.port > packet->to.port)
        *nm_map_at(&collector->calls, (uint64_t)packet->from.port << 16 | packet->to.port) = *place;
    return &collector->flows.items[*place - 1];
}

static void add_packet(struct collector *collector, const struct nm_packet *packet,
                       const struct nm_link_frame *frame)
{
    struct flow *flow = flow_of(collector, packet, frame->number);
    struct nm_flow *conversation = &flow->conversation;
    unsigned end = sending_end(flow, packet);
    conversation->last_packet = frame->number;
    if (packet->cut && conversation->cut_packet == 0) {
        conversation->cut_packet = frame->number;
        conversation->cut_size = frame->bytes.size;
    }
    if (packet->transport == NM_UDP) {
        struct nm_span bytes = nm_arena_copy(collector->arena, packet->payload);
        NM_ARENA_PUSH(collector->arena, conversation->pieces,
                      (struct nm_piece){ end, frame->number, bytes });
        return;
    }
    if (packet->flags & TH_SYN) {
        conversation->has_handshake = true;
        conversation->opener = packet->flags & TH_ACK ? !end : end;
    }
    if ((packet->flags & (TH_FIN | TH_RST)) && conversation->closing_packets[end] == 0) {
        conversation->closing_packets[end] = frame->number;
        conversation->was_reset[end] = packet->flags & TH_RST;
    }
    nm_tcp_half_add(&flow->halves[end], collector->arena, packet, frame->number);
}

static void take_frame(void *context, const struct nm_link_frame *frame)
{
    struct collector *collector = context;
    if (frame->bytes.size < frame->size_on_wire && collector->cut_packet == 0) {
        collector->cut_packet = frame->number;
        collector->cut_size = frame->bytes.size;
    }
    struct nm_packet packet;
    switch (nm_packet_decode(frame, &collector->fragments, &packet)) {
    case NM_FRAME_PACKET:
        add_packet(collector, &packet, frame);
        break;
    case NM_FRAME_UNKNOWN_LINK:
        collector->unknown_link_frames++;
        collector->unknown_link = frame->link_type;
        break;
    case NM_FRAME_OTHER:
        break;
    }
}

enum nm_status nm_capture_fail_cut(size_t packet, size_t size, struct nm_error *err)
{
    return nm_fail(err, NM_BAD_INPUT,
                   "packet %zu is truncated to %zu bytes by the capture's snap length; "
                   "capture again with whole packets (tcpdump -s 0)",
                   packet, size);
}

static enum nm_status explain_emptiness(const struct collector *collector, size_t frames,
                                        struct nm_error *err)
{
    if (collector->unknown_link_frames > 0) {
        const char *name = pcap_datalink_val_to_name(collector->unknown_link);
        return nm_fail(err, NM_BAD_INPUT,
                       "link type %d (%s) is not supported; capture on an Ethernet, Linux cooked, "
                       "loopback or raw IP link",
                       collector->unknown_link, name ? name : "unknown");
    }
    if (collector->cut_packet != 0)
        return nm_capture_fail_cut(collector->cut_packet, collector->cut_size, err);
    if (frames == 0)
        return nm_fail(err, NM_BAD_INPUT, "the capture holds no packets");
    return nm_fail(err, NM_BAD_INPUT, "none of the capture's %zu packets carries TCP or UDP data",
                   frames);
}

enum nm_status nm_capture_read(struct nm_span content, struct nm_arena *arena,
                               struct nm_capture *out, struct nm_error *err)
{
    struct collector collector = { .arena = arena, .fragments = { .arena = arena } };
    struct nm_buffer secrets = { 0 };
    struct nm_frame_reader reader = { take_frame, &collector, .secrets = &secrets };
    enum nm_status status = nm_frames_read(content, &reader, err);

    *out = (struct nm_capture){ .secrets = nm_arena_copy(arena, nm_buffer_span(&secrets)) };
    for (size_t i = 0; i < collector.flows.count; i++) {
        struct flow *flow = &collector.flows.items[i];
        struct nm_flow *conversation = &flow->conversation;
        nm_tcp_reassemble(flow->halves, arena, &conversation->pieces, conversation->gaps);
        if (conversation->pieces.count > 0)
            NM_ARENA_PUSH(arena, out->conversations, *conversation);
    }
    if (status == NM_BAD_INPUT && out->conversations.count > 0) {
        NM_ARENA_PUSH(arena, out->warnings,
                      nm_arena_format(arena, "%s; the packets before it are used", err->text));
        status = NM_OK;
    } else if (status == NM_OK && out->conversations.count == 0) {
        status = explain_emptiness(&collector, reader.count, err);
    }
    nm_buffer_free(&secrets);
    nm_fragments_free(&collector.fragments);
    nm_map_free(&collector.latest);
    nm_map_free(&collector.calls);
    free(collector.flows.items);
    return status;
}
