/* Finds each direction's framing, and pairs the requests with their replies. */
#include "learn/study.h"

/* Evidence past these adds time and little else. */
enum {
    MOST_DIALOGUES = 256,
    MOST_EXCHANGES = 512, /* of one dialogue */
    MOST_STREAM_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20,
};

enum { LEAST_BEFORE_A_BREAK = 3 };

enum nm_transport nm_commoner_transport(const struct nm_recordings *recordings)
{
    size_t over_udp = 0;
    for (size_t i = 0; i < recordings->count; i++)
        over_udp += recordings->items[i].transport == NM_UDP;
    return over_udp * 2 > recordings->count ? NM_UDP : NM_TCP;
}

/* Fills `streams` in step with the dialogues. */
static void choose_dialogues(struct nm_study *study, const struct nm_recordings *inputs,
                             struct nm_streams streams[2])
{
    size_t bytes = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct nm_recording *recording = &inputs->items[i];
        if (study->dialogues.count == MOST_DIALOGUES || bytes > MOST_BYTES)
            return;
        if (recording->transport != study->transport)
            continue;
        struct nm_stream sent =
            nm_stream_of(recording, NM_FROM_CLIENT, MOST_STREAM_BYTES, &study->arena);
        if (sent.bytes.size == 0)
            continue;
        struct nm_stream received =
            nm_stream_of(recording, NM_FROM_SERVER, MOST_STREAM_BYTES, &study->arena);
        NM_ARENA_PUSH(&study->arena, streams[NM_FROM_CLIENT], sent);
        NM_ARENA_PUSH(&study->arena, streams[NM_FROM_SERVER], received);
        NM_ARENA_PUSH(&study->arena, study->dialogues,
                      (struct nm_dialogue){ recording, i, .has_replies = received.bytes.size > 0 });
        bytes += sent.bytes.size + received.bytes.size;
        if (study->port == 0)
            study->port = recording->server_port;
    }
}

/* A datagram needs no prefix to end it, so there one counts only if it fits every datagram. */
static bool fits_datagrams(const struct nm_length_prefix *prefix, const struct nm_streams *streams)
{
    if (prefix->uncounted > 0)
        return false; /* too easily met by chance */
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        for (size_t i = 0, start = 0; i < stream->chunks.count; i++) {
            struct nm_span datagram =
                nm_span_slice(stream->bytes, start, stream->chunks.items[i].end - start);
            if (nm_length_prefix_measure(prefix, datagram) != datagram.size)
                return false;
            start += datagram.size;
        }
    }
    return true;
}

/* Whether it divides most streams to their end, or to a last message that the capture cut. */
static bool fits_streams(const struct nm_length_prefix *prefix, const struct nm_streams *streams)
{
    size_t fitting = 0;
    size_t tried = 0;
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        if (stream->bytes.size == 0)
            continue;
        size_t at = 0;
        size_t count = 0;
        for (size_t size;
             (size = nm_length_prefix_measure(prefix, nm_span_slice(stream->bytes, at, SIZE_MAX))) >
             0;
             count++)
            at += size;
        tried++;
        fitting += at == stream->bytes.size || count >= LEAST_BEFORE_A_BREAK;
    }
    return fitting * 2 >= tried;
}

/* Some protocols open with a signature or a version, and only then settle into their framing. */
static void allow_for_opening(struct nm_study *study, const struct nm_streams *sent,
                              const struct nm_streams *received)
{
    struct nm_stream_framing *framing = &study->framing[NM_FROM_CLIENT];
    if (study->transport == NM_UDP || framing->line_end.size > 0 || framing->prefix.form != NULL)
        return;
    struct nm_streams rests = nm_streams_past_opening(sent, &study->arena);
    struct nm_length_prefix prefix = nm_find_length_prefix(&rests, received);
    size_t chunks = 0;
    for (size_t i = 0; i < rests.count; i++)
        chunks += rests.items[i].chunks.count;
    if (prefix.form != NULL && chunks >= 2 && fits_streams(&prefix, &rests))
        *framing = (struct nm_stream_framing){ .prefix = prefix, .has_opening = true };
}

static struct nm_stream_framing find_framing(const struct nm_study *study,
                                             const struct nm_streams *streams,
                                             const struct nm_streams *other)
{
    struct nm_stream_framing framing = { .line_end = nm_find_line_end(streams) };
    if (framing.line_end.size > 0)
        return framing;
    framing.prefix = nm_find_length_prefix(streams, other);
    if (framing.prefix.form != NULL &&
        !(study->transport == NM_UDP ? fits_datagrams : fits_streams)(&framing.prefix, streams))
        framing.prefix.form = NULL;
    return framing;
}

static void split_binary(struct nm_study *study, const struct nm_stream *stream,
                         struct nm_requests *out)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    for (size_t at = 0; at < stream->bytes.size && out->count < MOST_EXCHANGES;) {
        struct nm_span rest = nm_span_slice(stream->bytes, at, SIZE_MAX);
        bool is_opening = at == 0 && study->framing[NM_FROM_CLIENT].has_opening;
        size_t size = prefix->form && !is_opening ? nm_length_prefix_measure(prefix, rest)
                                                  : nm_stream_chunk_at(stream, at)->end - at;
        if (size == 0)
            return; /* cut short, or out of step: it teaches nothing */
        NM_ARENA_PUSH(
            &study->arena, *out,
            (struct nm_request){ .is_opening = is_opening, .bytes = nm_span_slice(rest, 0, size) });
        at += size;
    }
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
    for (size_t i = 1; i < dialogue->exchanges.count; i++)
        NM_ARENA_PUSH(&study->arena, study->requests, &dialogue->exchanges.items[i]);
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

static void add_replays(struct nm_study *study, const struct nm_evidence *evidence,
                        struct nm_streams *received)
{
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

void nm_study_dialogues(struct nm_study *study, const struct nm_evidence *evidence)
{
    study->transport = nm_commoner_transport(&evidence->inputs);
    struct nm_streams streams[2] = { 0 };
    struct nm_streams *sent = &streams[NM_FROM_CLIENT];
    struct nm_streams *received = &streams[NM_FROM_SERVER];
    choose_dialogues(study, &evidence->inputs, streams);
    /* From the inputs alone, so that the replays, which were cut by it, stay in step. */
    study->framing[NM_FROM_CLIENT] = find_framing(study, sent, received);
    allow_for_opening(study, sent, received);
    for (size_t i = 0; i < NM_MIN(sent->count, received->count); i++)
        pair_up(study, &study->dialogues.items[i], &sent->items[i], &received->items[i]);
    mark_prefixes(study);
    add_replays(study, evidence, received);
    study->framing[NM_FROM_SERVER] = find_framing(study, received, sent);
}

struct nm_span nm_first_reply(const struct nm_study *study, struct nm_span replies)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_SERVER].prefix;
    if (prefix->form == NULL)
        return replies;
    return nm_span_slice(replies, 0, nm_length_prefix_measure(prefix, replies));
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
