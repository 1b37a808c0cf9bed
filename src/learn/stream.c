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

static void end_chunk(struct nm_stream *stream, struct nm_arena *arena,
                      struct nm_stream_chunk chunk)
{
    if (chunk.end > nm_stream_chunk_start(stream, stream->chunks.count))
        NM_ARENA_PUSH(arena, stream->chunks, chunk);
}

struct nm_stream nm_stream_by_messages(const struct nm_stream *stream,
                                       const struct nm_dissected_messages *messages,
                                       struct nm_arena *arena)
{
    struct nm_stream divided = { stream->bytes };
    const struct nm_dissected_message *latest = NULL;
    for (size_t i = 0, next = 0; i < stream->chunks.count; i++) {
        struct nm_stream_chunk chunk = stream->chunks.items[i];
        for (; next < messages->count && messages->items[next].offset < chunk.end; next++) {
            latest = &messages->items[next];
            size_t place =
                latest->offset == 0 ? 0 : nm_stream_chunk_at(stream, latest->offset - 1)->place;
            end_chunk(&divided, arena,
                      (struct nm_stream_chunk){ latest->offset, place, NM_PAUSE_TURN });
        }
        size_t latest_end = latest != NULL ? latest->offset + latest->size : 0;
        if (latest_end == chunk.end)
            chunk.pause = NM_PAUSE_TURN;
        if (latest_end <= chunk.end || i + 1 == stream->chunks.count)
            end_chunk(&divided, arena, chunk);
    }
    return divided;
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
