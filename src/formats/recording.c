#include "formats/recording.h"

#include "base/act.h"

void nm_recording_add_at(struct nm_recording *recording, struct nm_arena *arena,
                         enum nm_sender sender, struct nm_span bytes, size_t moment)
{
    if (bytes.size == 0 && recording->transport == NM_TCP)
        return;
    NM_ARENA_PUSH(arena, recording->chunks,
                  (struct nm_chunk){ sender, nm_arena_copy(arena, bytes), moment });
}

void nm_recording_add(struct nm_recording *recording, struct nm_arena *arena, enum nm_sender sender,
                      struct nm_span bytes)
{
    nm_recording_add_at(recording, arena, sender, bytes, 0);
}

struct nm_recording *nm_recording_of(struct nm_recording *recording, unsigned connection,
                                     struct nm_arena *arena)
{
    while (recording->others.count < connection)
        NM_ARENA_PUSH(arena, recording->others,
                      (struct nm_recording){ .transport = recording->transport,
                                             .server_port = recording->server_port,
                                             .client_chunks_are_messages =
                                                 recording->client_chunks_are_messages });
    return connection == 0 ? recording : &recording->others.items[connection - 1];
}

/* With no close to go by, it may have ended at any time after its last bytes. */
static size_t end_of(const struct nm_recording *recording)
{
    return recording->left_at != 0 ? recording->left_at
                                   : recording->chunks.items[recording->chunks.count - 1].moment;
}

void nm_recordings_add_overlaps(struct nm_recordings *recordings, struct nm_arena *arena)
{
    for (size_t count = recordings->count, next = 0; next < count;) {
        struct nm_recording group = recordings->items[next++];
        size_t end = group.chunks.count > 0 ? end_of(&group) : 0;
        for (; next < count && group.others.count + 1 < NM_MAX_CONNECTIONS; next++) {
            const struct nm_recording *other = &recordings->items[next];
            if (other->chunks.count == 0 || other->chunks.items[0].moment >= end ||
                other->transport != group.transport || other->server_port != group.server_port)
                break;
            end = NM_MAX(end, end_of(other));
            NM_ARENA_PUSH(arena, group.others, *other);
        }
        if (group.others.count > 0)
            NM_ARENA_PUSH(arena, *recordings, group);
    }
}

static struct nm_recording copy_one(const struct nm_recording *recording, struct nm_arena *arena)
{
    struct nm_recording copy = {
        .transport = recording->transport,
        .client_port = recording->client_port,
        .server_port = recording->server_port,
        .client_chunks_are_messages = recording->client_chunks_are_messages,
        .is_end_to_end = recording->is_end_to_end,
        .opened_at = recording->opened_at,
        .left_at = recording->left_at,
        .was_reset = recording->was_reset,
    };
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        nm_recording_add_at(&copy, arena, chunk->sender, chunk->bytes, chunk->moment);
    }
    for (size_t i = 0; i < recording->sides.count; i++) {
        struct nm_side_connection side = recording->sides.items[i];
        side.from_client = nm_arena_copy(arena, side.from_client);
        NM_ARENA_PUSH(arena, copy.sides, side);
    }
    return copy;
}

struct nm_recording nm_recording_copy(const struct nm_recording *recording, struct nm_arena *arena)
{
    struct nm_recording copy = copy_one(recording, arena);
    for (size_t i = 0; i < recording->others.count; i++)
        NM_ARENA_PUSH(arena, copy.others, copy_one(&recording->others.items[i], arena));
    return copy;
}

bool nm_recording_has(const struct nm_recording *recording, enum nm_sender sender)
{
    for (size_t i = 0; i < recording->chunks.count; i++)
        if (recording->chunks.items[i].sender == sender)
            return true;
    return false;
}

void nm_recording_stream(const struct nm_recording *recording, enum nm_sender sender,
                         struct nm_buffer *out)
{
    for (size_t i = 0; i < recording->chunks.count; i++)
        if (recording->chunks.items[i].sender == sender)
            nm_buffer_add(out, recording->chunks.items[i].bytes);
}

uint16_t nm_recordings_fixed_port(const struct nm_recordings *recordings)
{
    enum { FIRST_EPHEMERAL_PORT = 32768 };
    uint16_t port = 0;
    for (size_t i = 0; i < recordings->count; i++) {
        const struct nm_recording *recording = &recordings->items[i];
        if (recording->transport == NM_UDP && port != 0 && recording->client_port != port)
            return 0;
        port = recording->transport == NM_UDP ? recording->client_port : port;
    }
    return port < FIRST_EPHEMERAL_PORT ? port : 0;
}

void nm_recording_mirror(struct nm_recording *recording)
{
    for (size_t i = 0; i < recording->chunks.count; i++) {
        enum nm_sender *sender = &recording->chunks.items[i].sender;
        *sender = *sender == NM_FROM_CLIENT ? NM_FROM_SERVER : NM_FROM_CLIENT;
    }
    recording->sides.count = 0;
    recording->client_chunks_are_messages = false;
}
