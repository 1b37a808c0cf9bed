#include "learn/stream.h"

struct nm_stream nm_stream_of(const struct nm_recording *recording, enum nm_sender sender,
                              size_t limit, struct nm_arena *arena)
{
    struct nm_stream stream = { 0 };
    struct nm_buffer bytes = { 0 };
    bool whole = recording->transport == NM_UDP ||
                 (sender == NM_FROM_CLIENT && recording->client_chunks_are_messages);
    for (size_t i = 0; i < recording->chunks.count && bytes.size < limit; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        if (chunk->sender != sender || chunk->bytes.size == 0)
            continue;
        nm_buffer_add(&bytes, nm_span_slice(chunk->bytes, 0, limit));
        bool ends_turn = whole || i + 1 == recording->chunks.count || chunk[1].sender != sender;
        NM_ARENA_PUSH(
            arena, stream.chunks,
            (struct nm_stream_chunk){ bytes.size, i, ends_turn ? NM_PAUSE_TURN : NM_PAUSE_CHUNK });
    }
    stream.bytes = nm_arena_copy(arena, nm_buffer_span(&bytes));
    nm_buffer_free(&bytes);
    return stream;
}

struct nm_streams nm_streams_past_opening(const struct nm_streams *streams, struct nm_arena *arena)
{
    struct nm_streams rests = { 0 };
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        if (stream->chunks.count < 2)
            continue;
        size_t start = stream->chunks.items[0].end;
        struct nm_stream rest = { nm_span_slice(stream->bytes, start, SIZE_MAX) };
        for (size_t i = 1; i < stream->chunks.count; i++) {
            struct nm_stream_chunk chunk = stream->chunks.items[i];
            chunk.end -= start;
            NM_ARENA_PUSH(arena, rest.chunks, chunk);
        }
        NM_ARENA_PUSH(arena, rests, rest);
    }
    return rests;
}

const struct nm_stream_chunk *nm_stream_chunk_at(const struct nm_stream *stream, size_t offset)
{
    size_t low = 0;
    size_t high = stream->chunks.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (stream->chunks.items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &stream->chunks.items[low];
}

enum nm_pause nm_stream_pause(const struct nm_stream *stream, size_t offset)
{
    if (offset == 0)
        return NM_PAUSE_TURN;
    const struct nm_stream_chunk *chunk = nm_stream_chunk_at(stream, offset - 1);
    return chunk->end == offset ? chunk->pause : NM_PAUSE_NONE;
}
