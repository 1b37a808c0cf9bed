/* The record layer: RFC 6347 4.1. A record is sealed as one of TLS would be, with its epoch and
 * number for the sequence number. */
#include "crypto/dtls_state.h"
#include "crypto/reading.h"
#include "message/session.h"

enum { NUMBER_SIZE = 8, SEQUENCE_BITS = 48, TYPE_AND_VERSION_SIZE = 3 };

struct record {
    struct nm_tls_record tls;
    uint64_t number; /* the epoch, and then the sequence number */
};

static uint64_t epoch_of(const struct record *record)
{
    return record->number >> SEQUENCE_BITS;
}

static bool take_record(struct nm_cursor *cursor, struct record *out)
{
    if (nm_cursor_left(cursor) < NM_DTLS_HEADER_SIZE)
        return false;
    out->tls.type = (uint8_t)nm_take_number(cursor, 1);
    out->tls.version = (uint16_t)nm_take_number(cursor, 2);
    out->number = nm_take_number(cursor, NUMBER_SIZE);
    size_t length = nm_take_number(cursor, 2);
    out->tls.body = nm_take(cursor, NM_MIN(length, nm_cursor_left(cursor)));
    out->tls.missing = length - out->tls.body.size;
    return true;
}

/* With a cipher that has no suite, the record goes plain. */
static void add_record(struct nm_tls_cipher cipher, const struct record *record,
                       struct nm_buffer *out)
{
    size_t start = out->size;
    uint8_t number[NUMBER_SIZE];
    nm_put_number(number, sizeof number, record->number);
    cipher.sequence = record->number;
    nm_tls_seal_record(&cipher, &record->tls, out);
    nm_buffer_replace(out, start + TYPE_AND_VERSION_SIZE, 0, nm_span_of(number, sizeof number));
}

/* The header's epoch decides, as it does for the server. */
static void seal_record(struct nm_dtls_state *state, const struct record *record,
                        struct nm_buffer *wire)
{
    add_record(epoch_of(record) > 0 ? state->tls.ciphers[NM_CLIENT] : (struct nm_tls_cipher){ 0 },
               record, wire);
    if (epoch_of(record) == state->epochs[NM_CLIENT])
        state->sequence = record->number % (1ULL << SEQUENCE_BITS) + 1;
}

/* Two fragments, cut at `cut` in the body. That place also decides whether they come in order, in
 * reverse, or overlap, so that a case needs to hold nothing more. */
static void seal_fragments(const struct nm_hook_context *context, struct record record, size_t cut,
                           struct nm_buffer *wire)
{
    enum { IN_ORDER, REVERSED, OVERLAPPING, WAYS };
    struct nm_span message = record.tls.body;
    size_t size = message.size - NM_DTLS_MESSAGE_HEADER_SIZE;
    size_t second = cut % WAYS == OVERLAPPING ? cut / 2 : cut;
    const struct nm_span fragments[] = {
        nm_dtls_fragment(context->arena, message, 0, cut),
        nm_dtls_fragment(context->arena, message, second, size - second),
    };
    for (size_t i = 0; i < NM_COUNT(fragments); i++, record.number++) {
        record.tls.body = fragments[cut % WAYS == REVERSED ? 1 - i : i];
        seal_record(context->state, &record, wire);
    }
}

bool nm_dtls_seal(const struct nm_hook_context *context, const struct nm_step *step,
                  const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire)
{
    (void)tree;
    struct nm_cursor cursor = nm_cursor_over(plain);
    for (struct record record; take_record(&cursor, &record);) {
        size_t body = cursor.at - record.tls.body.size + NM_DTLS_MESSAGE_HEADER_SIZE;
        if (step->delivery == NM_DELIVER_SPLIT && record.tls.type == NM_TLS_HANDSHAKE &&
            step->split_at >= body && step->split_at < cursor.at)
            seal_fragments(context, record, step->split_at - body, wire);
        else
            seal_record(context->state, &record, wire);
    }
    nm_buffer_add(wire, nm_cursor_rest(&cursor));
    return true; /* a record never spans datagrams */
}

/* A session that was generated with no server has no keys. */
static bool is_sealed(const struct nm_dtls_state *state, const struct record *record)
{
    return epoch_of(record) > 0 &&
           (state->tls.handshake.answered || state->tls.ciphers[NM_SERVER].active ||
            state->epochs[NM_CLIENT] == 0);
}

size_t nm_dtls_open(const struct nm_hook_context *context, enum nm_party from, struct nm_span wire,
                    struct nm_buffer *plain, bool *opaque)
{
    struct nm_dtls_state *state = context->state;
    const struct nm_tls_cipher none = { 0 };
    struct nm_cursor cursor = nm_cursor_over(wire);
    struct record record;
    if (!take_record(&cursor, &record) || record.tls.missing > 0) {
        nm_buffer_add(plain, wire);
        return wire.size;
    }
    /* It belongs to a flight that is sent again. */
    if (epoch_of(&record) < state->epochs[from] &&
        (epoch_of(&record) > 0 || record.tls.type == NM_TLS_CHANGE_CIPHER_SPEC))
        return cursor.at;

    struct nm_tls_cipher cipher = state->tls.ciphers[from];
    cipher.sequence = record.number;
    if (!is_sealed(state, &record)) {
        record.tls.body = nm_arena_copy(context->arena, record.tls.body);
    } else if (!nm_tls_unseal_record(context->arena, &cipher, &record.tls)) {
        nm_buffer_add(plain, nm_span_slice(wire, 0, NM_DTLS_HEADER_SIZE));
        *opaque = true;
        return cursor.at;
    }
    if (record.tls.type != NM_TLS_HANDSHAKE || record.tls.body.size == 0) {
        add_record(none, &record, plain);
        return cursor.at;
    }
    for (struct nm_cursor body = nm_cursor_over(record.tls.body); nm_cursor_left(&body) > 0;) {
        record.tls.body = nm_dtls_reassemble(context, from, &body);
        if (record.tls.body.size > 0)
            add_record(none, &record, plain);
    }
    return cursor.at;
}

/* RFC 6347 4.2.2: each handshake numbers its messages from 0. */
static void see_client_message(struct nm_dtls_state *state, struct nm_span message)
{
    struct nm_cursor header = nm_cursor_over(message);
    uint64_t type = nm_take_number(&header, 1);
    nm_take(&header, 3); /* length */
    state->message_seq = type == NM_TLS_FINISHED ? 0 : nm_take_number(&header, 2) + 1;
}

void nm_dtls_observe(const struct nm_hook_context *context, const struct nm_event *event)
{
    struct nm_dtls_state *state = context->state;
    struct nm_cursor cursor = nm_cursor_over(event->root->bytes);
    state->tls.over_datagrams = true;
    if (event->opaque) {
        state->tls.handshake.transcript_lost = true;
        state->message_seq = 0;
        return;
    }
    for (struct record record; take_record(&cursor, &record);) {
        if (record.tls.type == NM_TLS_CHANGE_CIPHER_SPEC) {
            nm_tls_change_cipher(context, event->from);
            state->epochs[event->from]++;
            if (event->from == NM_CLIENT)
                state->sequence = 0;
        } else if (record.tls.type == NM_TLS_HANDSHAKE) {
            nm_tls_see_message(context, event->from, record.tls.body);
            if (event->from == NM_CLIENT)
                see_client_message(state, record.tls.body);
        }
    }
}
