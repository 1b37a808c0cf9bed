#include "formats/playback.h"

#include "message/parse.h"
#include "message/tree.h"

enum { CHUNKS_FOR_FIT = 200, BYTES_FOR_FIT = 65536 };

static void feed(struct nm_session *session, const struct nm_recording *recording,
                 size_t most_chunks, size_t most_bytes)
{
    struct nm_arena arena = { 0 };
    struct nm_recording parted;
    if (recording->is_end_to_end && recording->chunks.count == 1) {
        parted = nm_record_stream(session->protocol, recording->chunks.items[0].bytes, &arena);
        recording = &parted;
    }
    nm_session_reset(session, 0);
    for (size_t i = 0; i < NM_MIN(recording->chunks.count, most_chunks); i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        nm_session_feed(session, chunk->sender == NM_FROM_CLIENT ? NM_CLIENT : NM_SERVER,
                        nm_span_slice(chunk->bytes, 0, most_bytes));
    }
    nm_session_flush(session);
    nm_arena_free(&arena);
}

void nm_play_recording(struct nm_session *session, const struct nm_recording *recording)
{
    feed(session, recording, SIZE_MAX, SIZE_MAX);
}

/* The recording may be NULL. */
static void send_case(struct nm_session *session, const struct nm_case *test,
                      struct nm_arena *arena, struct nm_recording *recording)
{
    nm_session_reset(session, 0);
    for (size_t i = 0; i < test->steps.count; i++) {
        bool last = i + 1 == test->steps.count;
        struct nm_encoded wire = nm_session_send(session, &test->steps.items[i], last);
        if (recording != NULL && !wire.held)
            nm_recording_add(recording, arena, NM_FROM_CLIENT, wire.bytes);
    }
    nm_session_flush(session);
}

void nm_play_case(struct nm_session *session, const struct nm_case *test)
{
    send_case(session, test, NULL, NULL);
}

static struct nm_recording empty_recording(const struct nm_protocol *protocol)
{
    return (struct nm_recording){ .transport = protocol->transport,
                                  .server_port = protocol->port,
                                  .client_chunks_are_messages = true };
}

struct nm_recording nm_record_case(struct nm_session *session, const struct nm_case *test,
                                   struct nm_arena *arena)
{
    struct nm_recording recording = empty_recording(session->protocol);
    send_case(session, test, arena, &recording);
    return recording;
}

struct nm_recording nm_record_messages(const struct nm_session *session, struct nm_arena *arena)
{
    struct nm_recording recording = empty_recording(session->protocol);
    const uint8_t *previous = NULL;
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        /* Under a layer, several messages may have travelled in one unit. */
        if (event->from != NM_CLIENT || (event->wire.size > 0 && event->wire.bytes == previous))
            continue;
        nm_recording_add(&recording, arena, NM_FROM_CLIENT, event->wire);
        previous = event->wire.bytes;
    }
    return recording;
}

struct nm_case nm_recording_to_case(const struct nm_session *session,
                                    const struct nm_recording *recording, struct nm_arena *arena)
{
    struct nm_case test = nm_session_to_case(arena, session);
    size_t side = 0;
    for (size_t i = 0; i < test.steps.count; i++) {
        struct nm_node *upload = nm_node_aside(test.steps.items[i].root);
        while (side < recording->sides.count && recording->sides.items[side].from_client.size == 0)
            side++;
        if (upload != NULL && side < recording->sides.count)
            nm_node_set_bytes(arena, upload, recording->sides.items[side++].from_client);
    }
    return test;
}

struct nm_recording nm_record_stream(const struct nm_protocol *protocol, struct nm_span bytes,
                                     struct nm_arena *arena)
{
    struct nm_recording recording = { .transport = protocol->transport };
    struct nm_arena trees = { 0 };
    while (bytes.size > 0) {
        size_t size = bytes.size;
        if (protocol->transport == NM_UDP) {
            nm_arena_reset(&trees);
            struct nm_parsed parsed = nm_parse_message(&trees, protocol, 0, NULL, bytes, false);
            size = NM_MAX(parsed.root->bytes.size, 1);
        }
        nm_recording_add(&recording, arena, NM_FROM_CLIENT, nm_span_slice(bytes, 0, size));
        bytes = nm_span_slice(bytes, size, SIZE_MAX);
    }
    nm_arena_free(&trees);
    return recording;
}

double nm_recording_fit(struct nm_session *session, const struct nm_recording *recording)
{
    feed(session, recording, CHUNKS_FOR_FIT, BYTES_FOR_FIT);
    size_t readable = 0;
    size_t recognised = 0;
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from != NM_CLIENT || event->opaque)
            continue;
        readable++;
        recognised += event->message != session->protocol->unknown && !event->incomplete;
    }
    return readable == 0 ? 0 : (double)recognised / (double)readable;
}
