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

/* The recording may be NULL. Each step has two moments: one to open in, and one to act. */
static void send_case(struct nm_session *session, const struct nm_case *test, unsigned connection,
                      struct nm_arena *arena, struct nm_recording *recording)
{
    nm_session_reset(session, 0);
    for (size_t i = 0; i < test->steps.count; i++) {
        const struct nm_step *step = &test->steps.items[i];
        size_t moment = 2 * i + 2;
        if (step->connection != connection)
            continue;
        if (recording != NULL && connection > 0 && recording->opened_at == 0)
            recording->opened_at = moment - 1;
        if (nm_act_leaves(step->act) && recording != NULL) {
            if (session->held.size > 0)
                nm_recording_add_at(recording, arena, NM_FROM_CLIENT,
                                    nm_buffer_span(&session->held), moment);
            recording->left_at = moment;
            recording->was_reset = step->act == NM_ACT_RESET;
        }
        if (nm_act_leaves(step->act))
            break;
        if (step->act != NM_ACT_SEND)
            continue;
        struct nm_encoded wire = nm_session_send(session, step, !nm_case_may_join(test, i));
        if (recording != NULL && !wire.held)
            nm_recording_add_at(recording, arena, NM_FROM_CLIENT, wire.bytes, moment);
    }
    nm_session_flush(session);
}

void nm_play_case(struct nm_session *session, const struct nm_case *test, unsigned connection)
{
    send_case(session, test, connection, NULL, NULL);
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
    for (unsigned i = nm_case_connections(test); i-- > 0;)
        send_case(session, test, i, arena, nm_recording_of(&recording, i, arena));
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

struct timed_step {
    size_t moment, place;
    struct nm_step step;
};

struct timed_steps {
    struct timed_step *items;
    size_t count, capacity;
};

static int compare_moments(const void *left, const void *right)
{
    const struct timed_step *a = left, *b = right;
    if (a->moment != b->moment)
        return a->moment < b->moment ? -1 : 1;
    return a->place < b->place ? -1 : a->place > b->place;
}

/* A message's moment is that of the client's chunk with which it is whole. */
static void add_timed_steps(struct nm_session *session, const struct nm_recording *recording,
                            unsigned connection, struct nm_arena *arena, struct timed_steps *out)
{
    NM_ARRAY(size_t) moments = { 0 };
    size_t moment = recording->opened_at;
    nm_session_reset(session, 0);
    for (size_t i = 0, read = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        bool is_clients = chunk->sender == NM_FROM_CLIENT;
        moment = is_clients ? NM_MAX(moment, chunk->moment) : moment;
        nm_session_feed(session, is_clients ? NM_CLIENT : NM_SERVER, chunk->bytes);
        for (; read < session->events.count; read++)
            if (session->events.items[read]->from == NM_CLIENT &&
                !session->events.items[read]->opaque)
                NM_PUSH(moments, moment);
    }
    nm_session_flush(session);
    struct nm_case own = nm_recording_to_case(session, recording, arena);
    for (size_t i = 0; i < own.steps.count; i++) {
        own.steps.items[i].connection = connection;
        NM_PUSH(*out, (struct timed_step){ i < moments.count ? moments.items[i] : moment,
                                           out->count, own.steps.items[i] });
    }
    enum nm_act leaving = recording->was_reset ? NM_ACT_RESET : NM_ACT_CLOSE;
    if (recording->left_at != 0)
        NM_PUSH(*out,
                (struct timed_step){ NM_MAX(moment, recording->left_at), out->count,
                                     nm_step_of_act(arena, own.protocol, connection, leaving) });
    free(moments.items);
}

struct nm_case nm_recordings_to_case(struct nm_session *session,
                                     const struct nm_recording *recording, struct nm_arena *arena)
{
    struct timed_steps timed = { 0 };
    add_timed_steps(session, recording, 0, arena, &timed);
    for (unsigned i = 0; i < recording->others.count; i++)
        add_timed_steps(session, &recording->others.items[i], i + 1, arena, &timed);
    if (timed.count > 0)
        qsort(timed.items, timed.count, sizeof *timed.items, compare_moments);
    /* The end of a test closes them all. */
    while (timed.count > 0 && timed.items[timed.count - 1].step.act == NM_ACT_CLOSE)
        timed.count--;
    struct nm_case test = { .protocol = session->protocol };
    for (size_t i = 0; i < timed.count; i++)
        NM_ARENA_PUSH(arena, test.steps, timed.items[i].step);
    free(timed.items);
    return test;
}

/* A last field that is there for stray bytes would take all the datagrams that follow. */
static size_t first_datagram_size(const struct nm_protocol *protocol, struct nm_span bytes,
                                  struct nm_arena *arena)
{
    const struct nm_node *root = nm_parse_message(arena, protocol, 0, NULL, bytes, false).root;
    const struct nm_node *last = root;
    for (const struct nm_node *next; (next = nm_node_walk(root, last)) != NULL;)
        last = next;
    const struct nm_constants *usual = &last->type->values;
    bool is_stray = last->type->kind == NM_BYTES && usual->count == 1 &&
                    usual->items[0].bytes.size == 0 && root->bytes.size == bytes.size;
    if (!is_stray || last->bytes.size == 0)
        return root->bytes.size;
    struct nm_parsed next = nm_parse_message(arena, protocol, 0, NULL, last->bytes, false);
    bool is_sound = next.message != protocol->unknown && !next.root->flawed && !next.starved;
    return root->bytes.size - (is_sound ? last->bytes.size : 0);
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
            size = NM_MAX(first_datagram_size(protocol, bytes, &trees), 1);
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
