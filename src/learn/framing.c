/* Settles how each direction divides into messages: by lines, by a length, or else as it was
 * written. tshark's messages take the place of the writes, and the length is then looked for that
 * explains them, since the description must do without tshark. */
#include "learn/ber.h"
#include "learn/study.h"

/* In bits. A file may well be one datagram, and some chain of bytes in it leads to its end. */
static const double end_to_end_margin = 5;

/* A datagram needs no prefix to end it, so there one counts only if it fits every datagram. */
static bool fits_datagrams(const struct nm_length_prefix *prefix, const struct nm_streams *streams)
{
    if (prefix->uncounted > 0)
        return false; /* too easily met by chance */
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        for (size_t i = 0; i < stream->chunks.count; i++) {
            size_t start = nm_stream_chunk_start(stream, i);
            struct nm_span datagram =
                nm_span_slice(stream->bytes, start, stream->chunks.items[i].end - start);
            if (nm_length_prefix_measure(prefix, datagram) != datagram.size)
                return false;
        }
    }
    return true;
}

/* Whether a message ends wherever one of tshark's does. Ours may be smaller: a dissector may show
 * several records as one. */
static bool keeps_chunks(const struct nm_length_prefix *prefix, const struct nm_stream *stream,
                         size_t first)
{
    size_t at = nm_stream_chunk_start(stream, first);
    for (size_t i = first; i < stream->chunks.count; i++) {
        const struct nm_stream_chunk *chunk = &stream->chunks.items[i];
        for (size_t size = 1; at < chunk->end && size > 0; at += size)
            size = nm_length_prefix_measure(prefix, nm_span_slice(stream->bytes, at, SIZE_MAX));
        /* It may stop for good between two messages: at the capture's end, or at encryption. */
        if (at != chunk->end && chunk->pause == NM_PAUSE_TURN)
            return at == nm_stream_chunk_start(stream, i) &&
                   (i >= first + NM_MOST_OPENINGS || i + 1 == stream->chunks.count);
    }
    return true;
}

/* Most streams must fit. One that is all opening says nothing. */
static bool fits_streams(const struct nm_length_prefix *prefix, const struct nm_streams *streams,
                         bool is_exact)
{
    size_t fitting = 0;
    size_t failing = 0;
    size_t framed_chunks = 0;
    bool has_openings = false;
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        size_t openings = nm_length_prefix_openings(prefix, stream);
        if (openings == NM_NOT_FOUND || (is_exact && !keeps_chunks(prefix, stream, openings))) {
            failing += stream->bytes.size > 0 &&
                       (stream->chunks.count > NM_MOST_OPENINGS || !has_openings);
            continue;
        }
        fitting++;
        has_openings |= openings > 0;
        framed_chunks += stream->chunks.count - openings;
    }
    return fitting > 0 && fitting >= failing && (!has_openings || framed_chunks >= 2);
}

static bool fits(const struct nm_study *study, const struct nm_length_prefix *prefix,
                 const struct nm_streams *streams, bool is_exact)
{
    if (prefix->form == NULL)
        return false;
    return study->transport == NM_UDP && !study->is_end_to_end
               ? fits_datagrams(prefix, streams)
               : fits_streams(prefix, streams, is_exact);
}

static bool opens_with_ber(const struct nm_streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        struct nm_span rest = streams->items[i].bytes;
        struct nm_ber_element first;
        if (nm_ber_take(&rest, &first) && nm_ber_tree_in(first.whole).size == first.whole.size)
            return true;
    }
    return false;
}

static struct nm_length_prefix find_prefix(const struct nm_study *study,
                                           const struct nm_streams *streams,
                                           const struct nm_streams *other,
                                           const struct nm_map *refuted, bool is_exact)
{
    struct nm_length_prefix prefix = { &nm_ber_length_form, 1 };
    if (opens_with_ber(streams) && fits(study, &prefix, streams, is_exact))
        return prefix;
    prefix = nm_find_length_prefix(streams, other, refuted,
                                   study->is_end_to_end ? end_to_end_margin : 0);
    return fits(study, &prefix, streams, is_exact) ? prefix : (struct nm_length_prefix){ 0 };
}

static void divide_as_dissected(struct nm_study *study, struct nm_streams *streams,
                                enum nm_sender sender)
{
    for (size_t i = 0; i < streams->count; i++) {
        const struct nm_dissection *dissection = study->dialogues.items[i].dissection;
        if (dissection == NULL || dissection->from[sender].count == 0)
            continue;
        streams->items[i] =
            nm_stream_by_messages(&streams->items[i], &dissection->from[sender], &study->arena);
        study->framing[sender].by_dissection = true;
    }
}

/* Where a run of framed messages starts that ends the bytes, after a signature; or 0. */
static size_t signature_size(const struct nm_length_prefix *prefix, struct nm_span bytes)
{
    enum { LONGEST_SIGNATURE = 64, LEAST_MESSAGES = 2 };
    for (size_t start = 1; start <= LONGEST_SIGNATURE && prefix->form->width > 1; start++) {
        size_t at = start;
        size_t count = 0;
        for (size_t size;
             (size = nm_length_prefix_measure(prefix, nm_span_slice(bytes, at, SIZE_MAX))) > 0;
             at += size)
            count +=
                size > prefix->offset + prefix->form->width + (size_t)NM_MAX(prefix->uncounted, 0);
        if (at == bytes.size && count >= LEAST_MESSAGES)
            return start;
    }
    return 0;
}

/* A client may write its first messages together with the signature that it opens with. */
static void part_signatures(struct nm_study *study, struct nm_streams *sent)
{
    struct nm_stream_framing *framing = &study->framing[NM_FROM_CLIENT];
    for (size_t i = 0; i < sent->count; i++) {
        struct nm_stream *stream = &sent->items[i];
        struct nm_stream_chunk first = stream->chunks.items[0];
        size_t size =
            nm_length_prefix_openings(&framing->prefix, stream) == 1
                ? signature_size(&framing->prefix, nm_span_slice(stream->bytes, 0, first.end))
                : 0;
        if (size == 0)
            continue;
        NM_ARENA_PUSH(&study->arena, stream->chunks, first);
        memmove(stream->chunks.items + 1, stream->chunks.items,
                (stream->chunks.count - 1) * sizeof first);
        stream->chunks.items[0] = (struct nm_stream_chunk){ size, first.place, NM_PAUSE_CHUNK };
        framing->has_signature = true;
    }
}

void nm_study_request_framing(struct nm_study *study, struct nm_streams *sent,
                              struct nm_streams *received)
{
    struct nm_stream_framing *framing = &study->framing[NM_FROM_CLIENT];
    if (study->evidence->keeps_writes)
        return;
    framing->line_end = nm_find_line_end(sent);
    if (framing->line_end.size > 0)
        return;
    if (study->transport == NM_TCP) {
        divide_as_dissected(study, sent, NM_FROM_CLIENT);
        divide_as_dissected(study, received, NM_FROM_SERVER);
    }
    framing->prefix =
        find_prefix(study, sent, received, &study->evidence->no_length_at, framing->by_dissection);
    if (framing->prefix.form != NULL && !framing->by_dissection && study->transport == NM_TCP)
        part_signatures(study, sent);
}

void nm_study_reply_framing(struct nm_study *study, const struct nm_streams *sent,
                            const struct nm_streams *received)
{
    struct nm_stream_framing *framing = &study->framing[NM_FROM_SERVER];
    const struct nm_length_prefix *asked = &study->framing[NM_FROM_CLIENT].prefix;
    framing->line_end = nm_find_line_end(received);
    if (framing->line_end.size > 0)
        return;
    framing->prefix = find_prefix(study, received, sent, &(struct nm_map){ 0 }, false);
    if (framing->prefix.form == NULL && fits(study, asked, received, true))
        framing->prefix = *asked;
}
