#include "formats/aflnet.h"

#include "base/cursor.h"

enum { PREFIX_SIZE = 4 };

static bool next_message(struct nm_cursor *cursor, struct nm_span *out)
{
    uint64_t size;
    return nm_cursor_little_endian(cursor, PREFIX_SIZE, &size) && nm_cursor_take(cursor, size, out);
}

bool nm_is_aflnet_replay(struct nm_span content)
{
    struct nm_cursor cursor = nm_cursor_over(content);
    size_t total = 0;
    while (nm_cursor_left(&cursor) > 0) {
        struct nm_span message;
        if (!next_message(&cursor, &message))
            return false;
        total += message.size;
    }
    return total > 0; /* a run of zeroes is a raw stream */
}

enum nm_status nm_aflnet_read(struct nm_span content, struct nm_arena *arena,
                              struct nm_recording *recording, struct nm_error *err)
{
    recording->client_chunks_are_messages = true;
    struct nm_cursor cursor = nm_cursor_over(content);
    while (nm_cursor_left(&cursor) > 0) {
        size_t start = cursor.at;
        struct nm_span message;
        if (!next_message(&cursor, &message))
            return nm_fail(err, NM_BAD_INPUT,
                           "not an AFLNet replay file: the message at byte %zu runs past the end",
                           start);
        nm_recording_add(recording, arena, NM_FROM_CLIENT, message);
    }
    return NM_OK;
}

void nm_aflnet_write(const struct nm_recording *recording, struct nm_buffer *out)
{
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        if (chunk->sender != NM_FROM_CLIENT)
            continue;
        nm_buffer_add_little_endian(out, PREFIX_SIZE, chunk->bytes.size);
        nm_buffer_add(out, chunk->bytes);
    }
}
