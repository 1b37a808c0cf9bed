#include "formats/capture/roles.h"

#include "base/rng.h"
#include "formats/port_mention.h"

enum {
    FIRST_UNPRIVILEGED_PORT = 1024,
    FIRST_EPHEMERAL_PORT = 32768,
    PARENTS_TRIED = 16,
    MENTION_REACH = 256, /* how many bytes before a second connection may announce it */
};

struct clues {
    uint16_t expected_port;
    struct nm_map listeners; /* endpoints that took a handshake */
    struct nm_map uses;      /* how many conversations each endpoint is in */
};

/* Each gives more for the end that is likelier to be the server. */
typedef unsigned server_clue(const struct clues *clues, const struct nm_endpoint *end);

static unsigned has_expected_port(const struct clues *clues, const struct nm_endpoint *end)
{
    return end->port == clues->expected_port;
}

static unsigned listens_elsewhere(const struct clues *clues, const struct nm_endpoint *end)
{
    return nm_map_find(&clues->listeners, nm_endpoint_hash(end)) != NULL;
}

static unsigned has_service_port(const struct clues *clues, const struct nm_endpoint *end)
{
    (void)clues;
    return (end->port < FIRST_UNPRIVILEGED_PORT) + (end->port < FIRST_EPHEMERAL_PORT);
}

static unsigned has_many_peers(const struct clues *clues, const struct nm_endpoint *end)
{
    const uint64_t *uses = nm_map_find(&clues->uses, nm_endpoint_hash(end));
    return uses != NULL && *uses > 1;
}

static server_clue *const clues_by_strength[] = {
    has_expected_port,
    listens_elsewhere,
    has_service_port,
    has_many_peers,
};

static void find_client(const struct clues *clues, struct nm_cast *cast)
{
    const struct nm_flow *conversation = cast->conversation;
    const struct nm_endpoint *ends = conversation->ends;
    if (conversation->has_handshake) {
        cast->client = conversation->opener;
        return;
    }
    cast->client = conversation->pieces.items[0].end;
    /* Over UDP a server only answers. It speaks first only if the capture began too late, and
     * then to a port that the client's kernel chose, or from the one that we expect. */
    if (conversation->transport == NM_UDP && ends[!cast->client].port < FIRST_EPHEMERAL_PORT &&
        (ends[cast->client].port != clues->expected_port || ends[0].port == ends[1].port))
        return;
    for (size_t i = 0; i < NM_COUNT(clues_by_strength); i++) {
        unsigned first = clues_by_strength[i](clues, &ends[0]);
        unsigned second = clues_by_strength[i](clues, &ends[1]);
        if (first != second) {
            cast->client = first > second;
            return;
        }
    }
    cast->is_guess = conversation->transport == NM_TCP;
}

static void record(struct nm_cast *cast, struct nm_arena *arena)
{
    const struct nm_flow *conversation = cast->conversation;
    cast->recording = (struct nm_recording){
        .transport = conversation->transport,
        .client_port = conversation->ends[cast->client].port,
        .server_port = conversation->ends[!cast->client].port,
        .opened_at = conversation->first_packet,
        .left_at = conversation->closing_packets[cast->client],
        .was_reset = conversation->was_reset[cast->client],
    };
    for (size_t i = 0; i < conversation->pieces.count; i++) {
        const struct nm_piece *piece = &conversation->pieces.items[i];
        enum nm_sender sender = piece->end == cast->client ? NM_FROM_CLIENT : NM_FROM_SERVER;
        NM_ARENA_PUSH(arena, cast->recording.chunks,
                      (struct nm_chunk){ sender, piece->bytes, piece->packet });
    }
}

void nm_cast_reverse(struct nm_cast *cast, struct nm_arena *arena)
{
    cast->client = !cast->client;
    record(cast, arena);
}

static size_t pieces_before(const struct nm_flow *conversation, size_t packet)
{
    size_t low = 0;
    size_t high = conversation->pieces.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (conversation->pieces.items[middle].packet < packet)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool announces(const struct nm_flow *parent, const struct nm_flow *child)
{
    uint16_t port = child->ends[!child->opener].port;
    if (parent->last_packet < child->first_packet || port == parent->ends[0].port ||
        port == parent->ends[1].port)
        return false;
    uint8_t recent[MENTION_REACH];
    size_t start = sizeof recent;
    for (size_t i = pieces_before(parent, child->first_packet); i > 0 && start > 0; i--) {
        struct nm_span bytes = parent->pieces.items[i - 1].bytes;
        size_t size = NM_MIN(bytes.size, start);
        start -= size;
        memcpy(recent + start, bytes.bytes + bytes.size - size, size);
    }
    struct nm_port_mention mention;
    return nm_find_port_mention(nm_span_of(recent + start, sizeof recent - start), port, &mention);
}

/* Between two hosts the addresses say who opened it. On one host, it is whoever did not announce
 * the port. */
static enum nm_sender side_opener(const struct nm_cast *parent, const struct nm_flow *child)
{
    const struct nm_endpoint *ends = parent->conversation->ends;
    if (!nm_endpoint_same_host(&ends[0], &ends[1]))
        return nm_endpoint_same_host(&child->ends[child->opener], &ends[parent->client])
                   ? NM_FROM_CLIENT
                   : NM_FROM_SERVER;
    size_t next = pieces_before(parent->conversation, child->first_packet);
    for (size_t looked = 0; next > 0 && looked < MENTION_REACH; next--) {
        const struct nm_chunk *chunk = &parent->recording.chunks.items[next - 1];
        size_t skipped = chunk->bytes.size - NM_MIN(chunk->bytes.size, MENTION_REACH);
        struct nm_port_mention mention;
        if (nm_find_port_mention(nm_span_slice(chunk->bytes, skipped, SIZE_MAX),
                                 child->ends[!child->opener].port, &mention))
            return chunk->sender == NM_FROM_CLIENT ? NM_FROM_SERVER : NM_FROM_CLIENT;
        looked += chunk->bytes.size;
    }
    return NM_FROM_CLIENT;
}

static void attach_side(struct nm_cast *parent, struct nm_cast *cast, struct nm_arena *arena)
{
    const struct nm_flow *child = cast->conversation;
    struct nm_side_connection side = {
        .opened_after = pieces_before(parent->conversation, child->first_packet),
        .used_after = pieces_before(parent->conversation, child->pieces.items[0].packet),
        .opener = side_opener(parent, child),
        .port = child->ends[!child->opener].port,
    };
    struct nm_buffer sent = { 0 };
    for (size_t i = 0; i < child->pieces.count; i++) {
        const struct nm_piece *piece = &child->pieces.items[i];
        if ((piece->end == child->opener) == (side.opener == NM_FROM_CLIENT))
            nm_buffer_add(&sent, piece->bytes);
        else
            side.bytes_from_server += piece->bytes.size;
    }
    side.from_client = nm_arena_copy(arena, nm_buffer_span(&sent));
    nm_buffer_free(&sent);
    NM_ARENA_PUSH(arena, parent->recording.sides, side);
    cast->is_side = true;
}

/* Each pair of hosts has a chain of its sessions, newest first, in places counted from 1. */
static void find_sides(struct nm_cast *casts, size_t count, struct nm_arena *arena)
{
    struct nm_map newest = { 0 };
    size_t *earlier = NM_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        const struct nm_flow *conversation = casts[i].conversation;
        if (conversation->transport != NM_TCP)
            continue;
        uint64_t *head = nm_map_at(&newest, nm_endpoint_host_hash(&conversation->ends[0]) +
                                                nm_endpoint_host_hash(&conversation->ends[1]));
        size_t place = conversation->has_handshake ? *head : 0;
        for (size_t tried = 0; place != 0 && tried < PARENTS_TRIED && !casts[i].is_side; tried++) {
            if (announces(casts[place - 1].conversation, conversation))
                attach_side(&casts[place - 1], &casts[i], arena);
            place = earlier[place - 1];
        }
        if (!casts[i].is_side) {
            earlier[i] = *head;
            *head = i + 1;
        }
    }
    nm_map_free(&newest);
}

struct nm_cast *nm_cast_roles(const struct nm_capture *capture, uint16_t expected_port,
                              struct nm_arena *arena)
{
    size_t count = capture->conversations.count;
    struct clues clues = { .expected_port = expected_port };
    for (size_t i = 0; i < count; i++) {
        const struct nm_flow *conversation = &capture->conversations.items[i];
        const struct nm_endpoint *ends = conversation->ends;
        if (conversation->has_handshake)
            nm_map_add(&clues.listeners, nm_endpoint_hash(&ends[!conversation->opener]));
        ++*nm_map_at(&clues.uses, nm_endpoint_hash(&ends[0]));
        ++*nm_map_at(&clues.uses, nm_endpoint_hash(&ends[1]));
    }
    struct nm_cast *casts = NM_NEW(arena, struct nm_cast, count);
    for (size_t i = 0; i < count; i++) {
        casts[i].conversation = &capture->conversations.items[i];
        find_client(&clues, &casts[i]);
        record(&casts[i], arena);
    }
    nm_map_free(&clues.listeners);
    nm_map_free(&clues.uses);
    find_sides(casts, count, arena);
    return casts;
}
