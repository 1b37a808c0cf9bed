/* Divides each recording into requests, and pairs them with their replies. */
#include "learn/study.h"

/* Evidence past these adds time and little else. */
enum {
    MOST_DIALOGUES = 256,
    MOST_EXCHANGES = 512, /* of one dialogue */
    MOST_STREAM_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20,
};

enum nm_transport nm_commoner_transport(const struct nm_recordings *recordings)
{
    size_t over_udp = 0;
    for (size_t i = 0; i < recordings->count; i++)
        over_udp += recordings->items[i].transport == NM_UDP;
    return over_udp * 2 > recordings->count ? NM_UDP : NM_TCP;
}

static bool is_client_hello(const struct nm_chunk *chunk)
{
    const uint8_t *bytes = chunk->bytes.bytes;
    return chunk->sender == NM_FROM_CLIENT && chunk->bytes.size > 10 && bytes[0] == 0x16 &&
           bytes[1] == 3 && bytes[2] <= 4 && bytes[5] == 1 && bytes[9] == 3;
}

/* Cipher text teaches nothing. A session that turns to TLS ends there; one that opens with it,
 * after the server's answer to its hello. */
static void cut_at_tls(struct nm_study *study, struct nm_dialogue *dialogue)
{
    const struct nm_recording *whole = dialogue->recording;
    const struct nm_chunk *chunks = whole->chunks.items;
    size_t end = 0;
    for (; end < whole->chunks.count && !is_client_hello(&chunks[end]); end++)
        dialogue->starts_tls |= chunks[end].sender == NM_FROM_CLIENT;
    if (end == whole->chunks.count || whole->transport != NM_TCP) {
        dialogue->starts_tls = false;
        return;
    }
    if (!dialogue->starts_tls) {
        study->opens_with_tls = true;
        do
            end++;
        while (end < whole->chunks.count &&
               !(chunks[end].sender == NM_FROM_CLIENT && chunks[end - 1].sender == NM_FROM_SERVER));
    }
    struct nm_recording *plain = NM_NEW(&study->arena, struct nm_recording, 1);
    *plain = *whole;
    plain->chunks.count = end;
    dialogue->recording = plain;
}

/* Fills `streams` in step with the dialogues. */
static void choose_dialogues(struct nm_study *study, struct nm_streams streams[2])
{
    const struct nm_evidence *evidence = study->evidence;
    size_t bytes = 0;
    study->is_end_to_end = study->transport == NM_UDP;
    for (size_t i = 0; i < evidence->inputs.count; i++) {
        struct nm_dialogue dialogue = { &evidence->inputs.items[i], i };
        if (study->dialogues.count == MOST_DIALOGUES || bytes > MOST_BYTES)
            return;
        if (dialogue.recording->transport != study->transport)
            continue;
        cut_at_tls(study, &dialogue);
        struct nm_stream sent =
            nm_stream_of(dialogue.recording, NM_FROM_CLIENT, MOST_STREAM_BYTES, &study->arena);
        if (sent.bytes.size == 0)
            continue;
        struct nm_stream received =
            nm_stream_of(dialogue.recording, NM_FROM_SERVER, MOST_STREAM_BYTES, &study->arena);
        NM_ARENA_PUSH(&study->arena, streams[NM_FROM_CLIENT], sent);
        NM_ARENA_PUSH(&study->arena, streams[NM_FROM_SERVER], received);
        dialogue.has_replies = received.bytes.size > 0;
        dialogue.dissection =
            i < evidence->dissections.count ? &evidence->dissections.items[i] : NULL;
        NM_ARENA_PUSH(&study->arena, study->dialogues, dialogue);
        bytes += sent.bytes.size + received.bytes.size;
        study->is_end_to_end &= dialogue.recording->is_end_to_end;
        if (study->port == 0)
            study->port = dialogue.recording->server_port;
    }
}

static void split_binary(struct nm_study *study, const struct nm_stream *stream,
                         struct nm_requests *out)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    size_t openings = prefix->form != NULL ? nm_length_prefix_openings(prefix, stream) : 0;
    if (openings == NM_NOT_FOUND)
        openings = stream->chunks.count <= NM_MOST_OPENINGS && study->transport == NM_TCP &&
                           nm_length_prefix_measure(prefix, stream->bytes) == 0
                       ? stream->chunks.count
                       : 0;
    for (size_t at = 0; at < stream->bytes.size && out->count < MOST_EXCHANGES;) {
        struct nm_span rest = nm_span_slice(stream->bytes, at, SIZE_MAX);
        bool is_opening = out->count < openings;
        size_t size = prefix->form && !is_opening ? nm_length_prefix_measure(prefix, rest)
                                                  : nm_stream_chunk_at(stream, at)->end - at;
        if (size == 0) {
            study->undivided += rest.size; /* cut short, or out of step: it teaches nothing */
            return;
        }
        NM_ARENA_PUSH(
            &study->arena, *out,
            (struct nm_request){ .is_opening = is_opening, .bytes = nm_span_slice(rest, 0, size) });
        at += size;
    }
}

/* tshark's reading of the message at the start of the bytes, or NULL. */
static const struct nm_dissected_message *dissected(const struct nm_dialogue *dialogue,
                                                    enum nm_sender sender,
                                                    const struct nm_stream *stream,
                                                    struct nm_span bytes)
{
    if (dialogue->dissection == NULL || bytes.size == 0)
        return NULL;
    return nm_dissected_at(&dialogue->dissection->from[sender],
                           (size_t)(bytes.bytes - stream->bytes.bytes));
}

/* What the server sent between two of the recording's chunks. */
static struct nm_span sent_between(const struct nm_stream *stream, size_t *next_chunk, size_t place)
{
    size_t start = *next_chunk == 0 ? 0 : stream->chunks.items[*next_chunk - 1].end;
    size_t end = start;
    while (*next_chunk < stream->chunks.count && stream->chunks.items[*next_chunk].place < place)
        end = stream->chunks.items[(*next_chunk)++].end;
    return nm_span_slice(stream->bytes, start, end - start);
}

static void pair_up(struct nm_study *study, struct nm_dialogue *dialogue,
                    const struct nm_stream *sent, const struct nm_stream *received)
{
    struct nm_requests samples = { 0 };
    if (nm_study_is_text(study, NM_FROM_CLIENT))
        nm_split_text(sent, study->framing[NM_FROM_CLIENT].line_end, &study->arena, &samples);
    else
        split_binary(study, sent, &samples);

    struct nm_exchange exchange = { 0 };
    size_t next_chunk = 0;
    for (size_t i = 0; i < NM_MIN(samples.count, MOST_EXCHANGES); i++) {
        size_t offset = (size_t)(samples.items[i].bytes.bytes - sent->bytes.bytes);
        size_t place = nm_stream_chunk_at(sent, offset)->place;
        exchange.reply = sent_between(received, &next_chunk, place);
        NM_ARENA_PUSH(&study->arena, dialogue->exchanges, exchange);
        exchange = (struct nm_exchange){ .request = samples.items[i], .place = place };
    }
    exchange.reply = sent_between(received, &next_chunk, SIZE_MAX);
    NM_ARENA_PUSH(&study->arena, dialogue->exchanges, exchange);
    for (size_t i = 1; i < dialogue->exchanges.count; i++) {
        struct nm_exchange *paired = &dialogue->exchanges.items[i];
        paired->dissected = dissected(dialogue, NM_FROM_CLIENT, sent, paired->request.bytes);
        if (paired->dissected != NULL && paired->dissected->size > paired->request.bytes.size)
            paired->dissected = NULL;
        paired->dissected_reply = dissected(dialogue, NM_FROM_SERVER, received, paired->reply);
        NM_ARENA_PUSH(&study->arena, study->requests, paired);
    }
}

/* A replay has a client chunk for each request, so its nth answers the input's nth. */
static void add_replay(struct nm_dialogue *dialogue, const struct nm_recording *replay,
                       const struct nm_stream *received)
{
    size_t next_chunk = 0;
    size_t exchange = 0;
    for (size_t i = 0; i <= replay->chunks.count && exchange < dialogue->exchanges.count; i++)
        if (i == replay->chunks.count || replay->chunks.items[i].sender == NM_FROM_CLIENT)
            dialogue->exchanges.items[exchange++].again[dialogue->replay_count] =
                sent_between(received, &next_chunk, i);
    dialogue->replay_count++;
}

static void add_replays(struct nm_study *study, struct nm_streams *received)
{
    const struct nm_evidence *evidence = study->evidence;
    for (size_t d = 0; d < study->dialogues.count; d++) {
        struct nm_dialogue *dialogue = &study->dialogues.items[d];
        for (size_t i = 0; i < evidence->replays.count; i++) {
            const struct nm_replay *replay = &evidence->replays.items[i];
            if (replay->input != dialogue->input || dialogue->replay_count == NM_REPLAYS_KEPT)
                continue;
            struct nm_stream stream = nm_stream_of(&replay->recording, NM_FROM_SERVER,
                                                   MOST_STREAM_BYTES / 16, &study->arena);
            add_replay(dialogue, &replay->recording, &stream);
            NM_ARENA_PUSH(&study->arena, *received, stream);
        }
    }
}

static void mark_prefixes(struct nm_study *study)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    for (size_t i = 0; prefix->form != NULL && i < study->requests.count; i++) {
        struct nm_exchange *exchange = study->requests.items[i];
        if (exchange->request.is_opening)
            continue;
        uint64_t value;
        size_t width =
            nm_number_read(prefix->form, exchange->request.bytes, prefix->offset, &value);
        nm_mark(&exchange->marks, &study->arena,
                (struct nm_part){ NM_ROLE_LENGTH,
                                  nm_span_slice(exchange->request.bytes, prefix->offset, width),
                                  .form = prefix->form, .uncounted = prefix->uncounted });
    }
}

void nm_study_dialogues(struct nm_study *study)
{
    study->transport = nm_commoner_transport(&study->evidence->inputs);
    struct nm_streams streams[2] = { 0 };
    struct nm_streams *sent = &streams[NM_FROM_CLIENT];
    struct nm_streams *received = &streams[NM_FROM_SERVER];
    choose_dialogues(study, streams);
    /* From the inputs alone, so that the replays, which were cut by it, stay in step. */
    nm_study_request_framing(study, sent, received);
    for (size_t i = 0; i < NM_MIN(sent->count, received->count); i++)
        pair_up(study, &study->dialogues.items[i], &sent->items[i], &received->items[i]);
    mark_prefixes(study);
    add_replays(study, received);
    nm_study_reply_framing(study, sent, received);
}

struct nm_span nm_first_reply(const struct nm_study *study, struct nm_span replies)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_SERVER].prefix;
    size_t size = prefix->form != NULL ? nm_length_prefix_measure(prefix, replies) : 0;
    return size > 0 ? nm_span_slice(replies, 0, size) : replies;
}

struct nm_span nm_last_reply(const struct nm_study *study, struct nm_span replies)
{
    struct nm_span last = NM_SPAN("");
    for (struct nm_span next; (next = nm_first_reply(study, replies)).size > 0; last = next)
        replies = nm_span_slice(replies, next.size, SIZE_MAX);
    return last;
}

struct nm_span nm_best_reply(const struct nm_exchange *exchange)
{
    return exchange->reply.size > 0 ? exchange->reply : exchange->again[0];
}
