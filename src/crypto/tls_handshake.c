/* Follows a handshake. It reads bytes and not trees, since the keys depend on what the peer saw,
 * whatever a mutation or a changed description has made of the fields. */
#include "crypto/dtls.h"
#include "crypto/reading.h"
#include "crypto/tls_state.h"
#include "message/session.h"

enum message_type {
    HELLO_REQUEST = 0,
    CLIENT_HELLO = 1,
    SERVER_HELLO = 2,
    NEW_SESSION_TICKET = 4,
    CERTIFICATE = 11,
    SERVER_KEY_EXCHANGE = 12,
    CLIENT_KEY_EXCHANGE = 16,
    KEY_UPDATE = 24,
    MESSAGE_HASH = 254,
};

enum extension_type {
    EXTENDED_MASTER_SECRET = 23,
    EARLY_DATA = 42,
    SUPPORTED_VERSIONS = 43,
    KEY_SHARE = 51,
};

enum nm_party nm_tls_role(const struct nm_hook_context *context, enum nm_party party)
{
    return (party == NM_CLIENT) != context->protocol->plays_server ? NM_CLIENT : NM_SERVER;
}

static bool find_extension(struct nm_span extensions, enum extension_type wanted,
                           struct nm_cursor *data)
{
    for (struct nm_cursor cursor = nm_cursor_over(extensions); nm_cursor_left(&cursor) > 0;) {
        uint64_t type = nm_take_number(&cursor, 2);
        *data = nm_cursor_over(nm_take_vector(&cursor, 2));
        if (type == wanted)
            return true;
    }
    return false;
}

static void transcribe(const struct nm_hook_context *context, struct nm_span message)
{
    struct nm_tls_state *state = context->state;
    state->handshake.transcript =
        nm_tls_append(context->arena, state->handshake.transcript, message);
}

static void see_client_hello(struct nm_tls_state *state, struct nm_cursor body)
{
    struct nm_tls_handshake *handshake = &state->handshake;
    if (!handshake->retrying)
        *handshake = (struct nm_tls_handshake){ 0 };
    handshake->client_version = nm_take(&body, 2);
    handshake->client_random = nm_take(&body, NM_TLS_RANDOM_SIZE);
    nm_take_vector(&body, 1); /* session id */
    if (state->over_datagrams)
        nm_take_vector(&body, 1); /* cookie */
    nm_take_vector(&body, 2);     /* cipher suites */
    nm_take_vector(&body, 1);     /* compression methods */
    struct nm_cursor data;
    struct nm_span extensions = nm_take_vector(&body, 2);
    handshake->offers_early_data = find_extension(extensions, EARLY_DATA, &data);
    if (find_extension(extensions, KEY_SHARE, &data))
        handshake->client_shares = nm_take_vector(&data, 2);
}

static struct nm_span client_share(const struct nm_tls_handshake *handshake)
{
    for (struct nm_cursor shares = nm_cursor_over(handshake->client_shares);
         nm_cursor_left(&shares) > 0;) {
        uint64_t group = nm_take_number(&shares, 2);
        struct nm_span value = nm_take_vector(&shares, 2);
        if (group == handshake->group)
            return value;
    }
    return (struct nm_span){ 0 };
}

static bool is_retry_request(struct nm_span server_random)
{
    struct nm_tls_secret mark = nm_tls_digest(NM_TLS_SHA256, &NM_SPAN("HelloRetryRequest"), 1);
    return nm_span_equal(server_random, nm_tls_secret_span(&mark));
}

/* RFC 8446 4.4.1: after a HelloRetryRequest, a hash stands for the first hello. */
static void fold_transcript(const struct nm_hook_context *context)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_secret hash = nm_tls_transcript_hash(context);
    const uint8_t header[] = { MESSAGE_HASH, 0, 0, (uint8_t)hash.size };
    state->handshake.transcript = NULL;
    transcribe(context, nm_arena_copy(context->arena, nm_span_of(header, sizeof header)));
    transcribe(context, nm_arena_copy(context->arena, nm_tls_secret_span(&hash)));
}

static void see_server_hello(const struct nm_hook_context *context, struct nm_span message,
                             struct nm_cursor body)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_handshake *handshake = &state->handshake;
    nm_take(&body, 2); /* version */
    handshake->server_random = nm_take(&body, NM_TLS_RANDOM_SIZE);
    state->session_id = nm_take_vector(&body, 1);
    handshake->suite = nm_tls_suite(nm_take_number(&body, 2));
    nm_take(&body, 1); /* compression method */
    struct nm_span extensions = nm_take_vector(&body, 2);
    struct nm_cursor data;
    handshake->answered = true;
    handshake->extended_master = find_extension(extensions, EXTENDED_MASTER_SECRET, &data);
    handshake->tls13 = find_extension(extensions, SUPPORTED_VERSIONS, &data);
    handshake->retrying = handshake->tls13 && is_retry_request(handshake->server_random);
    if (find_extension(extensions, KEY_SHARE, &data)) {
        handshake->group = nm_take_number(&data, 2);
        handshake->peer_value =
            context->protocol->plays_server ? client_share(handshake) : nm_take_vector(&data, 2);
    }
    if (handshake->retrying && handshake->suite != NULL)
        fold_transcript(context);
    transcribe(context, message);
    if (handshake->tls13 && !handshake->retrying)
        nm_tls_start_handshake_keys(context);
}

static void see_tls12_message(const struct nm_hook_context *context, enum nm_party from,
                              uint64_t type, struct nm_cursor body)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_handshake *handshake = &state->handshake;
    if (from == NM_CLIENT && type == CLIENT_KEY_EXCHANGE) {
        handshake->exchanged = true;
        state->ticket = (struct nm_span){ 0 };
        if (context->protocol->plays_server)
            handshake->peer_value = nm_take_vector(&body, 1);
        nm_tls_derive_master(context);
    } else if (from == NM_CLIENT && type == NM_TLS_FINISHED) {
        state->client_verify_data = nm_cursor_rest(&body);
    } else if (from == NM_SERVER && type == CERTIFICATE) {
        nm_take(&body, 3); /* the chain's size */
        handshake->certificate = nm_take_vector(&body, 3);
    } else if (from == NM_SERVER && type == SERVER_KEY_EXCHANGE) {
        nm_take(&body, 1); /* curve type */
        handshake->group = nm_take_number(&body, 2);
        handshake->peer_value = nm_take_vector(&body, 1);
    } else if (from == NM_SERVER && type == NEW_SESSION_TICKET) {
        nm_take(&body, 4); /* lifetime */
        state->ticket = nm_take_vector(&body, 2);
    }
}

static void see_tls13_message(const struct nm_hook_context *context, enum nm_party from,
                              uint64_t type)
{
    struct nm_tls_state *state = context->state;
    bool *finished = &state->handshake.finished[from];
    if (type == KEY_UPDATE && *finished) {
        nm_tls_update_keys(context, from);
    } else if (type == NM_TLS_FINISHED && !*finished && !state->handshake.retrying) {
        *finished = true;
        nm_tls_start_application_keys(context, from);
    }
}

void nm_tls_see_message(const struct nm_hook_context *context, enum nm_party from,
                        struct nm_span message)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_handshake *handshake = &state->handshake;
    struct nm_cursor body = nm_cursor_over(message);
    uint64_t type = nm_take_number(&body, 1);
    nm_take(&body,
            (state->over_datagrams ? NM_DTLS_MESSAGE_HEADER_SIZE : NM_TLS_MESSAGE_HEADER_SIZE) - 1);
    if (from == NM_SERVER && type == SERVER_HELLO) {
        see_server_hello(context, message, body);
        return;
    }
    if (from == NM_CLIENT && type == CLIENT_HELLO && (!handshake->tls13 || handshake->retrying))
        see_client_hello(state, body);
    if (type != HELLO_REQUEST && !handshake->finished[from])
        transcribe(context, message);
    if (handshake->tls13)
        see_tls13_message(context, from, type);
    else
        see_tls12_message(context, from, type, body);
}

void nm_tls_observe(const struct nm_hook_context *context, const struct nm_event *event)
{
    struct nm_tls_state *state = context->state;
    struct nm_span record = event->root->bytes;
    enum nm_party from = nm_tls_role(context, event->from);
    if (event->opaque) {
        state->handshake.transcript_lost = true;
        return;
    }
    if (record.size <= NM_TLS_HEADER_SIZE)
        return;
    /* Before early data, it comes ahead of the ServerHello that says TLS 1.3. */
    bool is_early = state->handshake.offers_early_data && !state->handshake.answered;
    if (record.bytes[0] == NM_TLS_CHANGE_CIPHER_SPEC && !state->handshake.tls13 && !is_early)
        nm_tls_change_cipher(context, from);
    if (record.bytes[0] != NM_TLS_HANDSHAKE)
        return;

    /* A mutation may have put several messages into one record. */
    struct nm_span rest = nm_span_slice(record, NM_TLS_HEADER_SIZE, SIZE_MAX);
    while (rest.size > 0) {
        struct nm_span message = nm_span_slice(rest, 0, nm_tls_message_size(rest));
        nm_tls_see_message(context, from, message);
        rest = nm_span_slice(rest, message.size, SIZE_MAX);
    }
}
