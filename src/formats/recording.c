#include "formats/recording.h"

void nm_recording_add(struct nm_recording *recording, struct nm_arena *arena, enum nm_sender sender,
                      struct nm_span bytes)
{
    if (bytes.size == 0 && recording->transport == NM_TCP)
        return;
    NM_ARENA_PUSH(arena, recording->chunks,
                  (struct nm_chunk){ sender, nm_arena_copy(arena, bytes) });
}

struct nm_recording nm_recording_copy(const struct nm_recording *recording, struct nm_arena *arena)
{
    struct nm_recording copy = {
        .transport = recording->transport,
        .client_port = recording->client_port,
        .server_port = recording->server_port,
        .client_chunks_are_messages = recording->client_chunks_are_messages,
        .is_end_to_end = recording->is_end_to_end,
    };
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        nm_recording_add(&copy, arena, chunk->sender, chunk->bytes);
    }
    for (size_t i = 0; i < recording->sides.count; i++) {
        struct nm_side_connection side = recording->sides.items[i];
        side.from_client = nm_arena_copy(arena, side.from_client);
        NM_ARENA_PUSH(arena, copy.sides, side);
    }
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
