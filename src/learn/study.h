/* What the learner knows, shared by its passes. They run in this order, each adding to it:
 *
 *     1. framing.c     how each direction divides into messages
 *     2. dialogues.c   each recording as requests with their replies
 *     3. checksum.c    checksums in binary requests
 *     4. tokens.c      values that a reply hands out and later requests repeat
 *     5. columns.c     the bytes that hold a binary request's type and its counter
 *     6. parts_*.c     each request as a row of parts, which may hold rows
 *     7. kinds.c       requests grouped into messages
 *     8. other_types.c messages for the types that only the live server showed
 *     9. write_*.c     the text
 *
 * All of it lives in the study's arena. */
#ifndef NM_LEARN_STUDY_H
#define NM_LEARN_STUDY_H

#include "learn/learn.h"
#include "learn/length_prefix.h"
#include "learn/parts.h"
#include "learn/text_framing.h"

enum { NM_REPLAYS_KEPT = 2 };

/* A request, and what the server sent before the next. A dialogue's first has only a greeting. */
struct nm_exchange {
    struct nm_request request;
    size_t place; /* among the recording's chunks, of the request's first byte */
    struct nm_span reply;
    struct nm_span again[NM_REPLAYS_KEPT]; /* the live server's replies to the same request */
    const struct nm_dissected_message *dissected, *dissected_reply; /* or NULL */
    struct nm_parts marks; /* parts that a pass has found, in no order */
    struct nm_parts parts;
    uint64_t shape; /* equal for requests whose parts nest alike; 0 where they are a plain row */
    struct nm_request_kind *kind; /* NULL for a greeting, and past the limit on kinds */
};

struct nm_dialogue {
    const struct nm_recording *recording;
    size_t input;
    bool has_replies;
    bool starts_tls; /* after its last request; the recording is cut there */
    const struct nm_dissection *dissection;
    size_t replay_count;
    NM_ARRAY(struct nm_exchange) exchanges;
};

struct nm_exchanges {
    struct nm_exchange **items;
    size_t count, capacity;
};

/* Where a token lies in a reply: between two marks in text, or else at an offset. */
struct nm_learned_token {
    const struct nm_exchange *source;
    bool in_text;
    struct nm_span before, after;
    size_t offset, size;
};

/* What becomes one message of the description. */
struct nm_request_kind {
    const char *name;
    struct nm_exchanges examples;
    const struct nm_request_kind *first_of_type; /* among those that differ only in shape */
    bool silent, starts_tls;
    const struct nm_request_kind *block; /* the lines that follow it, up to a dot */
    const char *port_option;             /* how it announces a second connection */
    bool announces_own_port, transfers;
    struct nm_span upload;
};

struct nm_header_kind {
    const char *name;
    struct nm_header first;
    struct nm_rows values;
};

/* With neither a line end nor a prefix, a message is what was written at once. */
struct nm_stream_framing {
    struct nm_span line_end;
    struct nm_length_prefix prefix;
    bool has_signature; /* an opening that other messages follow at once */
    bool by_dissection; /* the streams' chunks are messages as tshark has them */
};

struct nm_study {
    struct nm_arena arena;
    const struct nm_evidence *evidence;
    bool is_coarse;     /* only marked parts become fields */
    bool is_end_to_end; /* datagrams whose bounds are lost */
    bool opens_with_tls;
    size_t undivided; /* bytes from clients that the framing does not explain */
    enum nm_transport transport;
    uint16_t port;
    struct nm_stream_framing framing[2]; /* by sender */
    NM_ARRAY(struct nm_dialogue) dialogues;
    struct nm_exchanges requests; /* of all the dialogues */

    size_t kind_column;                       /* or NM_NOT_FOUND */
    const struct nm_number_form *string_size; /* that of the first string found */
    NM_ARRAY(struct nm_request_kind *) kinds;
    NM_ARRAY(struct nm_header_kind) headers;
};

static inline bool nm_study_is_text(const struct nm_study *study, enum nm_sender sender)
{
    return study->framing[sender].line_end.size > 0;
}

/* Both arrays are in step with the dialogues. Their chunks may become tshark's messages. */
void nm_study_request_framing(struct nm_study *study, struct nm_streams *sent,
                              struct nm_streams *received);
void nm_study_reply_framing(struct nm_study *study, const struct nm_streams *sent,
                            const struct nm_streams *received);

void nm_study_dialogues(struct nm_study *study);
void nm_study_checksum(struct nm_study *study);
void nm_study_tokens(struct nm_study *study);
void nm_study_columns(struct nm_study *study);
void nm_study_binary_parts(struct nm_study *study);
void nm_study_text_parts(struct nm_study *study);
void nm_study_kinds(struct nm_study *study);
void nm_study_other_types(struct nm_study *study);

/* The first and the last message in what a server sent; all of it where no prefix divides it. */
struct nm_span nm_first_reply(const struct nm_study *study, struct nm_span replies);
struct nm_span nm_last_reply(const struct nm_study *study, struct nm_span replies);

/* The recorded reply, or else the live server's. */
struct nm_span nm_best_reply(const struct nm_exchange *exchange);

#endif
