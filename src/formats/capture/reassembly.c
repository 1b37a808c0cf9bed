#include "formats/capture/reassembly.h"

#include <netinet/tcp.h>

struct nm_tcp_segment {
    int64_t offset;
    size_t packet;
    bool has_ack;
    uint32_t acknowledged;
    struct nm_span bytes;
};

/* Sequence numbers wrap, so one is placed by its distance from a known offset. */
static int64_t offset_of(const struct nm_tcp_half *half, int64_t near, uint32_t sequence)
{
    return near + (int32_t)(sequence - half->origin - (uint32_t)near);
}

void nm_tcp_half_add(struct nm_tcp_half *half, struct nm_arena *arena,
                     const struct nm_packet *packet, size_t number)
{
    bool is_syn = packet->flags & TH_SYN;
    if ((packet->flags & TH_RST) || (!is_syn && packet->payload.size == 0))
        return;
    uint32_t sequence = packet->sequence + is_syn;
    if (!half->started) {
        half->started = true;
        half->has_syn = is_syn;
        half->origin = sequence;
    }
    if (packet->payload.size == 0)
        return;
    half->latest = offset_of(half, half->latest, sequence);
    NM_ARENA_PUSH(arena, half->segments,
                  (struct nm_tcp_segment){ .offset = half->latest,
                                           .packet = number,
                                           .has_ack = packet->flags & TH_ACK,
                                           .acknowledged = packet->acknowledged,
                                           .bytes = nm_arena_copy(arena, packet->payload) });
}

static int by_offset(const void *left, const void *right)
{
    const struct nm_tcp_segment *a = left;
    const struct nm_tcp_segment *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->packet > b->packet) - (a->packet < b->packet);
}

/* Leaves segments that follow one another exactly. Gives the first packet past a hole, or 0. */
static size_t straighten(struct nm_tcp_half *half)
{
    size_t count = half->segments.count;
    if (count == 0)
        return 0;
    struct nm_tcp_segment *segments = half->segments.items;
    qsort(segments, count, sizeof *segments, by_offset);
    int64_t reached = half->has_syn ? 0 : segments[0].offset;
    size_t readable_at = 0;
    half->segments.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct nm_tcp_segment segment = segments[i];
        if (segment.offset > reached)
            return segment.packet;
        segment.bytes = nm_span_slice(segment.bytes, (size_t)(reached - segment.offset), SIZE_MAX);
        if (segment.bytes.size == 0)
            continue;
        readable_at = NM_MAX(readable_at, segment.packet);
        segment.offset = reached;
        segment.packet = readable_at;
        reached += (int64_t)segment.bytes.size;
        segments[half->segments.count++] = segment;
    }
    return 0;
}

/* Whether the sender of `segment` had received `theirs`. A number beyond all that the other end
 * sent, as hand-made captures have, says nothing. */
static bool acknowledges(const struct nm_tcp_segment *segment, const struct nm_tcp_half *other,
                         const struct nm_tcp_segment *theirs)
{
    const struct nm_tcp_segment *last = &other->segments.items[other->segments.count - 1];
    int64_t offset = offset_of(other, theirs->offset, segment->acknowledged);
    return segment->has_ack && offset > theirs->offset &&
           offset <= last->offset + (int64_t)last->bytes.size + 1;
}

static unsigned next_end(const struct nm_tcp_half halves[2], const size_t next[2])
{
    if (next[0] == halves[0].segments.count)
        return 1;
    if (next[1] == halves[1].segments.count)
        return 0;
    const struct nm_tcp_segment *a = &halves[0].segments.items[next[0]];
    const struct nm_tcp_segment *b = &halves[1].segments.items[next[1]];
    bool a_is_later = acknowledges(a, &halves[1], b);
    if (a_is_later != acknowledges(b, &halves[0], a))
        return a_is_later;
    return a->packet > b->packet;
}

void nm_tcp_reassemble(struct nm_tcp_half halves[2], struct nm_arena *arena, struct nm_pieces *out,
                       size_t gaps[2])
{
    gaps[0] = straighten(&halves[0]);
    gaps[1] = straighten(&halves[1]);
    size_t next[2] = { 0, 0 };
    size_t packet = 0;
    while (next[0] < halves[0].segments.count || next[1] < halves[1].segments.count) {
        unsigned end = next_end(halves, next);
        const struct nm_tcp_segment *segment = &halves[end].segments.items[next[end]++];
        packet = NM_MAX(packet, segment->packet);
        NM_ARENA_PUSH(arena, *out, (struct nm_piece){ end, packet, segment->bytes });
    }
}
