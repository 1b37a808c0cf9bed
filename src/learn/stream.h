/* All that one end of a conversation sent, with the places where it paused. */
#ifndef NM_LEARN_STREAM_H
#define NM_LEARN_STREAM_H

#include "formats/dissection.h"

/* From the weakest sign that a message ended to the strongest. */
enum nm_pause {
    NM_PAUSE_NONE,
    NM_PAUSE_CHUNK,
    NM_PAUSE_TURN, /* the other end spoke next, the stream ended, or the source says so */
};

struct nm_stream_chunk {
    size_t end;
    size_t place; /* among the recording's chunks */
    enum nm_pause pause;
};

struct nm_stream {
    struct nm_span bytes;
    NM_ARRAY(struct nm_stream_chunk) chunks;
};

struct nm_streams {
    struct nm_stream *items;
    size_t count, capacity;
};

/* Takes whole chunks until it has `limit` bytes, and never more than twice that. */
struct nm_stream nm_stream_of(const struct nm_recording *recording, enum nm_sender sender,
                              size_t limit, struct nm_arena *arena);

/* The same bytes, in a chunk for each dissected message. Where none is known, chunks stay. */
struct nm_stream nm_stream_by_messages(const struct nm_stream *stream,
                                       const struct nm_dissected_messages *messages,
                                       struct nm_arena *arena);

/* Where a chunk starts. */
static inline size_t nm_stream_chunk_start(const struct nm_stream *stream, size_t index)
{
    return index == 0 ? 0 : stream->chunks.items[index - 1].end;
}

/* The chunk that holds the byte at an offset inside the stream. */
const struct nm_stream_chunk *nm_stream_chunk_at(const struct nm_stream *stream, size_t offset);

/* What came just before the byte at this offset. */
enum nm_pause nm_stream_pause(const struct nm_stream *stream, size_t offset);

#endif
