/* Every offset, width, byte order and base is tried on the streams. A candidate earns roughly the
 * bits of what it predicts: that a message ends where the sender paused, and that the next one
 * starts like those before. It pays for the bits that it takes to state. */
#include "learn/length_prefix.h"

#include "learn/text_framing.h"

#include <math.h>

enum {
    LAST_OFFSET = 32,
    MOST_UNCOUNTED = 32,
    MESSAGES_TRIED = 400, /* for one candidate */
    HEAD_SIZE = 8,        /* bytes compared between messages */
    HEADS_KEPT = 8,
    STREAMS_TRIED = 32,
    LEAST_BEFORE_A_BREAK = 3,
};

static const struct {
    double new_size, known_size; /* ends at a pause */
    double joined;               /* ends inside a chunk */
    double crosses_chunk, crosses_turn;
    double most_for_head_byte, odd_head_byte;
    double in_text;    /* the length is a letter among letters */
    double all_zeroes; /* the message is more likely the top of a wider length */
    double breaks_off, opening;
    double high_byte;
    double offset, odd_base, odd_width, varint;
    double enough;
} bits = {
    .new_size = 7,
    .known_size = 0.5,
    .joined = -0.4,
    .crosses_chunk = -1,
    .crosses_turn = -9,
    .most_for_head_byte = 4,
    .odd_head_byte = -0.2,
    .in_text = -4,
    .all_zeroes = -4,
    .breaks_off = -8,
    .opening = -4,
    .high_byte = 0.6,
    .offset = -0.3,
    .odd_base = -3.5,
    .odd_width = -0.7,
    .varint = -0.2,
    .enough = 4,
};

/* The messages since the latest pause. */
struct chain {
    size_t start, steps;
    bool is_new; /* one has a size that none had before */
};

struct trial {
    struct nm_length_prefix prefix;
    double surprise[256]; /* of each byte, in bits, by how often the streams hold it */
    struct nm_map sizes;  /* how often each has come */
    size_t messages;
    struct chain chain;
    struct nm_span heads[HEADS_KEPT]; /* of the first with a size of their own */
    size_t head_count;
};

size_t nm_length_prefix_measure(const struct nm_length_prefix *prefix, struct nm_span bytes)
{
    uint64_t value;
    size_t width = nm_number_read(prefix->form, bytes, prefix->offset, &value);
    if (width == 0 || value > bytes.size)
        return 0;
    int64_t rest = (int64_t)value + prefix->uncounted;
    size_t size = prefix->offset + width + (size_t)rest;
    return rest < 0 || size > bytes.size ? 0 : size;
}

static bool crosses_turn(const struct nm_stream *stream, size_t at, size_t size)
{
    const struct nm_stream_chunk *last = nm_stream_chunk_at(stream, at + size - 1);
    for (const struct nm_stream_chunk *chunk = nm_stream_chunk_at(stream, at); chunk != last;
         chunk++)
        if (chunk->pause == NM_PAUSE_TURN)
            return true;
    return false;
}

/* A stream may end in the middle of a message, or go on encrypted. */
static bool divides_from(const struct nm_length_prefix *prefix, const struct nm_stream *stream,
                         size_t at)
{
    size_t at_pauses = 0;
    for (size_t count = 0; at < stream->bytes.size && count < MESSAGES_TRIED; count++) {
        size_t size = nm_length_prefix_measure(prefix, nm_span_slice(stream->bytes, at, SIZE_MAX));
        if (size == 0 || (count < LEAST_BEFORE_A_BREAK && crosses_turn(stream, at, size)))
            return at_pauses > 0 && count >= LEAST_BEFORE_A_BREAK;
        at += size;
        at_pauses += nm_stream_pause(stream, at) != NM_PAUSE_NONE;
    }
    return true;
}

size_t nm_length_prefix_openings(const struct nm_length_prefix *prefix,
                                 const struct nm_stream *stream)
{
    for (size_t i = 0; i <= NM_MOST_OPENINGS && i < stream->chunks.count; i++)
        if (divides_from(prefix, stream, nm_stream_chunk_start(stream, i)))
            return i;
    return NM_NOT_FOUND;
}

/* Whether a message with a new size starts like those before. A common byte proves little, and so
 * does a message that comes again. */
static double likeness(struct trial *trial, struct nm_span message)
{
    const struct nm_length_prefix *prefix = &trial->prefix;
    size_t low_byte =
        prefix->offset + (prefix->form->little_endian ? 0 : NM_MAX(prefix->form->width, 1) - 1);
    size_t head = NM_MIN(NM_MAX(prefix->offset + prefix->form->width + 2, 4), HEAD_SIZE);
    double odd = bits.odd_head_byte * (double)NM_MIN(trial->head_count, 4);
    double score = 0;
    for (size_t i = 0; i < NM_MIN(head, message.size) && trial->head_count > 0; i++) {
        size_t same = 0;
        for (size_t h = 0; h < trial->head_count; h++)
            same += i < trial->heads[h].size && trial->heads[h].bytes[i] == message.bytes[i];
        double gain = same == 0 ? odd
                                : trial->surprise[message.bytes[i]] +
                                      log2((double)same / ((double)trial->head_count + 0.5));
        score += i == low_byte ? 0 : NM_MAX(odd, NM_MIN(gain, bits.most_for_head_byte));
    }
    if (trial->head_count < HEADS_KEPT)
        trial->heads[trial->head_count++] = message;
    return score;
}

static double score_message(struct trial *trial, const struct nm_stream *stream, size_t at,
                            size_t size)
{
    double score = 0;
    const struct nm_stream_chunk *first = nm_stream_chunk_at(stream, at);
    const struct nm_stream_chunk *last = nm_stream_chunk_at(stream, at + size - 1);
    if (first != last)
        score += crosses_turn(stream, at, size) ? bits.crosses_turn : bits.crosses_chunk;
    struct nm_span message = nm_span_slice(stream->bytes, at, size);
    if (nm_is_text(nm_span_slice(message, trial->prefix.offset - (trial->prefix.offset > 0), 4)) &&
        size > 4)
        score += bits.in_text;
    if (nm_span_starts_with(NM_SPAN("\0\0\0\0\0\0\0\0"), message))
        score += bits.all_zeroes;
    uint64_t times = ++*nm_map_at(&trial->sizes, size);
    bool starts_chunk = nm_stream_pause(stream, at) != NM_PAUSE_NONE;
    if (starts_chunk)
        trial->chain = (struct chain){ at };
    trial->chain.steps++;
    trial->chain.is_new |= times == 1;
    size_t step = (at + size - trial->chain.start) / trial->chain.steps;
    /* Where every byte came alone, every guess ends at a pause. Short steps reach one by chance. */
    if (last->end != at + size || (first != last && last->pause != NM_PAUSE_TURN))
        score += bits.joined;
    else if (!trial->chain.is_new)
        score += starts_chunk ? bits.known_size : 0;
    else
        score += starts_chunk ? bits.new_size : NM_MIN(log2((double)step) + 1, bits.new_size);
    return score + (times == 1 || (times == 2 && !starts_chunk)
                        ? likeness(trial, message) / (double)times
                        : 0);
}

static double score_stream(struct trial *trial, const struct nm_stream *stream)
{
    size_t openings = nm_length_prefix_openings(&trial->prefix, stream);
    if (openings == NM_NOT_FOUND)
        return stream->bytes.size > 0 ? bits.breaks_off : 0;
    double score = bits.opening * (double)openings / (trial->messages > 0 ? 4 : 1);
    double confirmed = score; /* at the last pause */
    for (size_t at = nm_stream_chunk_start(stream, openings);
         at < stream->bytes.size && trial->messages < MESSAGES_TRIED;) {
        size_t size =
            nm_length_prefix_measure(&trial->prefix, nm_span_slice(stream->bytes, at, SIZE_MAX));
        if (size == 0)
            return NM_MIN(score, confirmed) + bits.breaks_off;
        score += score_message(trial, stream, at, size);
        trial->messages++;
        at += size;
        if (nm_stream_pause(stream, at) != NM_PAUSE_NONE)
            confirmed = score;
    }
    return score;
}

static double score_streams(struct trial *trial, const struct nm_streams *streams)
{
    nm_map_clear(&trial->sizes);
    trial->messages = 0;
    trial->head_count = 0;
    double score = 0;
    for (size_t i = 0;
         i < NM_MIN(streams->count, STREAMS_TRIED) && trial->messages < MESSAGES_TRIED; i++)
        score += score_stream(trial, &streams->items[i]);
    return score;
}

static double plausibility(const struct nm_length_prefix *prefix)
{
    size_t width = prefix->form->width;
    int header = (int)(prefix->offset + width);
    bool usual_base =
        prefix->uncounted == 0 || prefix->uncounted == -header || prefix->uncounted == -(int)width;
    double score = bits.offset * (double)prefix->offset;
    score += usual_base ? 0 : bits.odd_base - 0.05 * abs(prefix->uncounted);
    score += width == 0 ? bits.varint : bits.high_byte * (double)(NM_MIN(width, 4) - 1);
    return score + (width == 3 || width == 8 ? bits.odd_width : 0);
}

struct search {
    const struct nm_streams *streams, *other;
    struct trial trial;
    struct nm_length_prefix best;
    double best_score;
};

static void try_prefix(struct search *search, struct nm_length_prefix prefix)
{
    search->trial.prefix = prefix;
    double score = score_streams(&search->trial, search->streams);
    if (score <= 0)
        return;
    double agreement = score_streams(&search->trial, search->other);
    score += plausibility(&prefix) + NM_MAX(0, NM_MIN(agreement, score)) / 2;
    if (score > search->best_score) {
        search->best = prefix;
        search->best_score = score;
    }
}

static void measure_surprise(const struct nm_streams *streams, double *surprise)
{
    size_t counts[256] = { 0 };
    size_t total = 0;
    for (size_t s = 0; s < streams->count; s++) {
        struct nm_span bytes = streams->items[s].bytes;
        for (size_t i = 0; i < bytes.size; i++)
            counts[bytes.bytes[i]]++;
        total += bytes.size;
    }
    for (size_t byte = 0; byte < NM_COUNT(counts); byte++)
        surprise[byte] = log2(((double)total + 1) / ((double)counts[byte] + 1));
}

struct nm_length_prefix nm_find_length_prefix(const struct nm_streams *streams,
                                              const struct nm_streams *other,
                                              const struct nm_map *refuted, double margin)
{
    struct search search = { streams, other, .best_score = bits.enough + margin };
    measure_surprise(streams, search.trial.surprise);
    for (size_t offset = 0; offset <= LAST_OFFSET; offset++)
        for (const struct nm_number_form *form = nm_number_forms;
             form->type != NULL && nm_map_find(refuted, offset) == NULL; form++)
            for (int uncounted = form->width == 0 ? 0 : -(int)(offset + form->width);
                 uncounted <= MOST_UNCOUNTED; uncounted++)
                try_prefix(&search, (struct nm_length_prefix){ form, offset, uncounted });
    nm_map_free(&search.trial.sizes);
    return search.best;
}
