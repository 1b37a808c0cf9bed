/* The record layer: RFC 5246 6.2, RFC 5288 3, RFC 7905 2, RFC 8446 5. */
#include "crypto/reading.h"
#include "crypto/tls_state.h"
#include "message/case.h"

enum { SEQUENCE_SIZE = 8, ASSOCIATED_SIZE = SEQUENCE_SIZE + NM_TLS_HEADER_SIZE };

size_t nm_tls_message_size(struct nm_span start)
{
    struct nm_cursor cursor = nm_cursor_over(start);
    uint64_t length;
    if (!nm_cursor_skip(&cursor, 1) || !nm_cursor_big_endian(&cursor, 3, &length))
        length = 0;
    return NM_TLS_MESSAGE_HEADER_SIZE + length;
}

static bool take_record(struct nm_cursor *cursor, struct nm_tls_record *out)
{
    struct nm_span header;
    if (!nm_cursor_take(cursor, NM_TLS_HEADER_SIZE, &header))
        return false;
    size_t length = (size_t)header.bytes[3] << 8 | header.bytes[4];
    out->type = header.bytes[0];
    out->version = (uint16_t)(header.bytes[1] << 8 | header.bytes[2]);
    out->body = nm_span_slice(nm_cursor_rest(cursor), 0, length);
    out->missing = length - out->body.size;
    return nm_cursor_skip(cursor, out->body.size);
}

static void put_header(uint8_t *at, uint8_t type, uint16_t version, size_t length)
{
    at[0] = type;
    nm_put_number(at + 1, 2, version);
    nm_put_number(at + 3, 2, length);
}

static void add_header(struct nm_buffer *out, uint8_t type, uint16_t version, size_t length)
{
    put_header(nm_buffer_reserve(out, NM_TLS_HEADER_SIZE), type, version, length);
    out->size += NM_TLS_HEADER_SIZE;
}

static void add_record(struct nm_buffer *out, const struct nm_tls_record *record)
{
    add_header(out, record->type, record->version, record->body.size + record->missing);
    nm_buffer_add(out, record->body);
}

static size_t tag_size(const struct nm_tls_cipher *cipher)
{
    return nm_tls_tag_size(cipher->suite->aead);
}

/* For a record as it travels. The result points into `associated`. */
static struct nm_tls_sealing sealing_of(const struct nm_tls_cipher *cipher,
                                        const struct nm_tls_record *sealed,
                                        uint8_t associated[ASSOCIATED_SIZE])
{
    size_t explicit_size = nm_tls_explicit_size(cipher);
    size_t length = sealed->body.size - (cipher->tls13 ? 0 : explicit_size + tag_size(cipher));
    nm_put_number(associated, SEQUENCE_SIZE, cipher->sequence);
    put_header(associated + SEQUENCE_SIZE, sealed->type, sealed->version, length);
    struct nm_tls_sealing sealing = {
        .aead = cipher->suite->aead,
        .key = cipher->key,
        .associated = nm_span_slice(nm_span_of(associated, ASSOCIATED_SIZE),
                                    cipher->tls13 ? SEQUENCE_SIZE : 0, SIZE_MAX),
    };
    const uint8_t *counter = explicit_size > 0 ? sealed->body.bytes : associated;
    memcpy(sealing.nonce, cipher->iv, NM_TLS_NONCE_SIZE);
    for (size_t i = 0; i < SEQUENCE_SIZE; i++)
        sealing.nonce[NM_TLS_NONCE_SIZE - SEQUENCE_SIZE + i] ^= counter[i];
    return sealing;
}

void nm_tls_seal_record(struct nm_tls_cipher *cipher, const struct nm_tls_record *record,
                        struct nm_buffer *wire)
{
    if (cipher->suite == NULL || (cipher->tls13 && record->type == NM_TLS_CHANGE_CIPHER_SPEC)) {
        add_record(wire, record);
        return;
    }
    size_t explicit_size = nm_tls_explicit_size(cipher);
    size_t text_size = record->body.size + (cipher->tls13 ? 1 : 0);
    size_t size = explicit_size + text_size + tag_size(cipher);
    struct nm_tls_record sealed = *record;
    if (cipher->tls13)
        sealed.type = NM_TLS_APPLICATION_DATA;
    add_header(wire, sealed.type, sealed.version, NM_MIN(size + record->missing, UINT16_MAX));

    uint8_t *body = nm_buffer_reserve(wire, size), *text = body + explicit_size;
    nm_put_number(body, explicit_size, cipher->sequence);
    if (record->body.size > 0)
        memcpy(text, record->body.bytes, record->body.size);
    if (cipher->tls13)
        text[record->body.size] = record->type;
    sealed.body = nm_span_of(body, size);
    uint8_t associated[ASSOCIATED_SIZE];
    struct nm_tls_sealing sealing = sealing_of(cipher, &sealed, associated);
    nm_tls_encrypt(&sealing, text, text_size);
    wire->size += size;
    cipher->sequence++;
}

/* The held record becomes the start of `next` where one record may hold both; otherwise it goes
 * first, under the keys that it was written for. */
static void release_held(const struct nm_hook_context *context, struct nm_tls_record *next,
                         struct nm_buffer *wire)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_cipher *cipher = &state->ciphers[nm_tls_role(context, NM_CLIENT)];
    struct nm_tls_record held = state->held;
    if (held.body.size == 0)
        return;
    state->held = (struct nm_tls_record){ 0 };
    if (memcmp(cipher->key, state->held_cipher.key, sizeof cipher->key) != 0) {
        nm_tls_seal_record(&state->held_cipher, &held, wire);
    } else if (next == NULL || next->type != held.type || next->version != held.version ||
               held.body.size + next->body.size > NM_TLS_MAX_FRAGMENT) {
        nm_tls_seal_record(cipher, &held, wire);
    } else {
        const struct nm_tls_pieces *first = nm_tls_append(context->arena, NULL, held.body);
        next->body = nm_tls_join(context->arena, nm_tls_append(context->arena, first, next->body));
    }
}

static bool is_stream(const struct nm_tls_record *record)
{
    return (record->type == NM_TLS_HANDSHAKE || record->type == NM_TLS_APPLICATION_DATA) &&
           record->body.size > 0 && record->missing == 0;
}

bool nm_tls_seal(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire)
{
    (void)tree;
    struct nm_tls_state *state = context->state;
    struct nm_tls_cipher *cipher = &state->ciphers[nm_tls_role(context, NM_CLIENT)];
    struct nm_cursor cursor = nm_cursor_over(plain);
    bool delivered = false;
    for (struct nm_tls_record record; take_record(&cursor, &record);) {
        /* A cut in the header is left to the session, which splits the write. */
        bool cut_here = step->delivery == NM_DELIVER_SPLIT && step->split_at < cursor.at &&
                        step->split_at > cursor.at - record.body.size;
        release_held(context, &record, wire);
        if (cut_here && is_stream(&record)) {
            struct nm_tls_record start = record;
            start.body.size -= cursor.at - step->split_at;
            record.body = nm_span_slice(record.body, start.body.size, SIZE_MAX);
            nm_tls_seal_record(cipher, &start, wire);
            delivered = true;
        }
        if (step->delivery == NM_DELIVER_JOINED && is_stream(&record) && cursor.at == plain.size) {
            state->held = record;
            state->held.body = nm_arena_copy(context->arena, record.body);
            state->held_cipher = *cipher;
            return true;
        }
        nm_tls_seal_record(cipher, &record, wire);
    }
    release_held(context, NULL, wire);
    nm_buffer_add(wire, nm_cursor_rest(&cursor));
    return delivered;
}

bool nm_tls_unseal_record(struct nm_arena *arena, struct nm_tls_cipher *cipher,
                          struct nm_tls_record *record)
{
    if (cipher->suite == NULL ||
        record->body.size < nm_tls_explicit_size(cipher) + tag_size(cipher))
        return false;
    uint8_t associated[ASSOCIATED_SIZE];
    struct nm_tls_sealing sealing = sealing_of(cipher, record, associated);
    struct nm_span sealed = nm_span_slice(record->body, nm_tls_explicit_size(cipher), SIZE_MAX);
    uint8_t *text = memcpy(NM_NEW(arena, uint8_t, sealed.size), sealed.bytes, sealed.size);
    size_t size = sealed.size - tag_size(cipher);
    if (!nm_tls_decrypt(&sealing, text, size))
        return false;
    cipher->sequence++;
    if (cipher->tls13)
        for (record->type = 0; record->type == 0 && size > 0;)
            record->type = text[--size];
    record->body = nm_span_of(text, size);
    return true;
}

/* Early data has the suite of the session that it resumes, which no message has named yet. */
static bool unseal_early(const struct nm_hook_context *context, struct nm_tls_record *record)
{
    enum { FIRST_TLS13_SUITE = 0x1301, LAST_TLS13_SUITE = 0x1303 };
    struct nm_tls_handshake *handshake = &((struct nm_tls_state *)context->state)->handshake;
    if (!handshake->offers_early_data || handshake->finished[NM_CLIENT])
        return false;
    if (handshake->early.active)
        return nm_tls_unseal_record(context->arena, &handshake->early, record);
    for (int id = FIRST_TLS13_SUITE; id <= LAST_TLS13_SUITE; id++) {
        struct nm_tls_cipher cipher = nm_tls_early_cipher(context, nm_tls_suite((uint64_t)id));
        if (nm_tls_unseal_record(context->arena, &cipher, record)) {
            handshake->early = cipher;
            return true;
        }
    }
    return false;
}

static bool is_sealed(const struct nm_tls_state *state, enum nm_party from,
                      const struct nm_tls_record *record)
{
    const struct nm_tls_cipher *cipher = &state->ciphers[from];
    if (cipher->active && !cipher->tls13)
        return true;
    return record->type == NM_TLS_APPLICATION_DATA &&
           (cipher->active || state->handshake.offers_early_data);
}

/* A session that was generated with no server has no keys, and shows that by its Finished. */
static bool was_never_sealed(const struct nm_tls_state *state, const struct nm_tls_record *record)
{
    return !state->handshake.answered && record->type == NM_TLS_HANDSHAKE &&
           nm_tls_message_size(record->body) == record->body.size &&
           record->body.bytes[0] == NM_TLS_FINISHED;
}

/* Writes a record for each whole handshake message, and keeps what is left. With `all`, or where
 * a message is too long for any record, that is written as it is. */
static void add_messages(const struct nm_hook_context *context, enum nm_party from,
                         uint16_t version, bool all, struct nm_buffer *plain)
{
    struct nm_tls_state *state = context->state;
    const struct nm_tls_pieces *fragments = state->fragments[from];
    if (fragments == NULL || (!all && fragments->total < state->awaited_sizes[from]))
        return;
    struct nm_span rest = nm_tls_join(context->arena, fragments);
    size_t size = nm_tls_message_size(rest);
    while (rest.size > 0 && (size <= rest.size || size > UINT16_MAX || all)) {
        struct nm_span message = nm_span_slice(rest, 0, NM_MIN(size, UINT16_MAX));
        add_record(plain, &(struct nm_tls_record){ NM_TLS_HANDSHAKE, version, message });
        rest = nm_span_slice(rest, message.size, SIZE_MAX);
        size = nm_tls_message_size(rest);
    }
    state->fragments[from] = nm_tls_append(context->arena, NULL, rest);
    state->awaited_sizes[from] = size;
}

size_t nm_tls_open(const struct nm_hook_context *context, enum nm_party from, struct nm_span wire,
                   struct nm_buffer *plain, bool *opaque)
{
    struct nm_tls_state *state = context->state;
    struct nm_cursor cursor = nm_cursor_over(wire);
    struct nm_tls_record record;
    from = nm_tls_role(context, from);
    if (!take_record(&cursor, &record) || record.missing > 0)
        return 0;
    if (was_never_sealed(state, &record))
        state->ciphers[from] = (struct nm_tls_cipher){ 0 };
    if (!is_sealed(state, from, &record)) {
        record.body = nm_arena_copy(context->arena, record.body);
    } else if (!nm_tls_unseal_record(context->arena, &state->ciphers[from], &record) &&
               !(from == NM_CLIENT && unseal_early(context, &record))) {
        /* TLS 1.3 seals a record's true type too. */
        bool shows_type = state->ciphers[from].active && !state->ciphers[from].tls13;
        add_header(plain, shows_type ? record.type : 0, record.version, record.body.size);
        *opaque = true;
        return cursor.at;
    }
    bool continues = record.type == NM_TLS_HANDSHAKE && record.body.size > 0;
    if (continues)
        state->fragments[from] = nm_tls_append(context->arena, state->fragments[from], record.body);
    add_messages(context, from, record.version, !continues, plain);
    if (!continues)
        add_record(plain, &record);
    return cursor.at;
}
