/* Every offset, width, byte order and base is tried on the streams. A candidate earns roughly the
 * bits of what it predicts: that a message ends where the sender paused, and that the next one
 * starts like those before. It pays for the bits that it takes to state. */
#include "learn/length_prefix.h"

#include "base/map.h"

enum {
    LAST_OFFSET = 32,
    MOST_UNCOUNTED = 32,
    MESSAGES_TRIED = 400, /* for one candidate */
    HEAD_SIZE = 6,        /* bytes compared between messages */
};

static const struct {
    double new_size, known_size; /* ends at a pause */
    double joined;               /* ends inside a chunk */
    double crosses_chunk, crosses_turn;
    double same_head_byte;
    double breaks_off;
    double high_byte;
    double offset, odd_base, odd_width, varint;
    double enough;
} bits = {
    .new_size = 7,
    .known_size = 0.5,
    .joined = -0.5,
    .crosses_chunk = -1,
    .crosses_turn = -9,
    .same_head_byte = 1.5,
    .breaks_off = -6,
    .high_byte = 0.6,
    .offset = -0.3,
    .odd_base = -3.5,
    .odd_width = -0.7,
    .varint = -0.2,
    .enough = 4,
};

struct trial {
    struct nm_length_prefix prefix;
    struct nm_map sizes; /* that a pause has confirmed */
    size_t messages;
    struct nm_span previous;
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

/* Zeroes are everywhere in binary data, so they count for little. */
static double likeness(const struct trial *trial, struct nm_span message)
{
    struct nm_span previous = trial->previous;
    double same = 0;
    if (message.size != previous.size)
        for (size_t i = 0; i < NM_MIN(HEAD_SIZE, NM_MIN(message.size, previous.size)); i++)
            if (message.bytes[i] == previous.bytes[i])
                same += message.bytes[i] == 0 ? 0.4 : 1;
    return same * bits.same_head_byte;
}

static double score_message(struct trial *trial, const struct nm_stream *stream, size_t at,
                            size_t size)
{
    double score = 0;
    const struct nm_stream_chunk *first = nm_stream_chunk_at(stream, at);
    const struct nm_stream_chunk *last = nm_stream_chunk_at(stream, at + size - 1);
    if (first != last)
        score += first->pause == NM_PAUSE_TURN || last[-1].pause == NM_PAUSE_TURN
                     ? bits.crosses_turn
                     : bits.crosses_chunk;
    struct nm_span message = nm_span_slice(stream->bytes, at, size);
    /* Where every byte came alone, every guess ends at a pause. */
    bool confirmed = last->end == at + size && (first == last || last->pause == NM_PAUSE_TURN);
    if (!confirmed)
        score += bits.joined;
    else if (nm_stream_pause(stream, at) == NM_PAUSE_NONE)
        score += nm_map_add(&trial->sizes, size) ? bits.new_size - 1 : bits.known_size;
    else
        score += nm_map_add(&trial->sizes, size) ? bits.new_size : bits.known_size;
    score += likeness(trial, message);
    trial->previous = message;
    return score;
}

static double score_stream(struct trial *trial, const struct nm_stream *stream)
{
    double score = 0;
    double confirmed = 0; /* the score at the last pause */
    for (size_t at = 0; at < stream->bytes.size && trial->messages < MESSAGES_TRIED;) {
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
    trial->previous = NM_SPAN("");
    double score = 0;
    for (size_t i = 0; i < streams->count && trial->messages < MESSAGES_TRIED; i++)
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

struct nm_length_prefix nm_find_length_prefix(const struct nm_streams *streams,
                                              const struct nm_streams *other)
{
    struct search search = { streams, other, .best_score = bits.enough };
    for (size_t offset = 0; offset <= LAST_OFFSET; offset++)
        for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++)
            for (int uncounted = form->width == 0 ? 0 : -(int)(offset + form->width);
                 uncounted <= MOST_UNCOUNTED; uncounted++)
                try_prefix(&search, (struct nm_length_prefix){ form, offset, uncounted });
    nm_map_free(&search.trial.sizes);
    return search.best;
}
