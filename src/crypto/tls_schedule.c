/* The key schedules: RFC 5246 6.3 and 8.1, RFC 7627 4, RFC 8446 7. Every secret is worked out as
 * if the client were ours, unless the key log has it. For another client's session the guess is
 * wrong, and its records then fail to open. */
#include "crypto/arguments.h"
#include "crypto/reading.h"
#include "crypto/tls_exchange.h"
#include "crypto/tls_state.h"
#include "message/session.h"

enum { MASTER_SIZE = 48, VERIFY_DATA_SIZE = 12 };

struct traffic_name {
    const char *label, *logged_as;
};

static const struct traffic_name handshake_traffic[] = {
    [NM_CLIENT] = { "c hs traffic", "CLIENT_HANDSHAKE_TRAFFIC_SECRET" },
    [NM_SERVER] = { "s hs traffic", "SERVER_HANDSHAKE_TRAFFIC_SECRET" },
};

static const struct traffic_name application_traffic[] = {
    [NM_CLIENT] = { "c ap traffic", "CLIENT_TRAFFIC_SECRET_0" },
    [NM_SERVER] = { "s ap traffic", "SERVER_TRAFFIC_SECRET_0" },
};

static const struct nm_span no_context;

struct nm_tls_secret nm_tls_transcript_hash(const struct nm_hook_context *context)
{
    const struct nm_tls_state *state = context->state;
    struct nm_span transcript = nm_tls_join(context->arena, state->handshake.transcript);
    return nm_tls_digest(state->handshake.suite->hash, &transcript, 1);
}

/* In the sandbox it is made of the hello, so that a capture can be opened with no key log. */
struct nm_tls_secret nm_tls_rsa_premaster(const struct nm_hook_context *context)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_secret premaster = { .size = MASTER_SIZE };
    struct nm_span version = state->handshake.client_version,
                   random = state->handshake.client_random;
    if (random.size == 0)
        return premaster;
    if (context->session->is_exposed && state->premaster_random.size == 0) {
        uint8_t *drawn = NM_NEW(context->arena, uint8_t, MASTER_SIZE);
        nm_session_draw(context, drawn, MASTER_SIZE);
        state->premaster_random = nm_span_of(drawn, MASTER_SIZE - 2);
    }
    if (context->session->is_exposed)
        random = state->premaster_random;
    memcpy(premaster.bytes, version.bytes, version.size);
    memcpy(premaster.bytes + version.size, random.bytes, random.size);
    return premaster;
}

static struct nm_span shared_secret(const struct nm_hook_context *context)
{
    const struct nm_tls_state *state = context->state;
    const struct nm_tls_handshake *handshake = &state->handshake;
    return context->session->is_exposed
               ? nm_tls_own_shared_secret(state->key_shares, handshake->group,
                                          handshake->peer_value, context->arena)
               : nm_tls_shared_secret(handshake->group, handshake->peer_value);
}

/* RFC 4279 2: as many zeroes as the key has bytes, and then the key, each after its size. */
static struct nm_span pre_shared_premaster(const struct nm_hook_context *context)
{
    struct nm_span key = nm_pre_shared_key(context);
    size_t half = 2 + key.size;
    uint8_t *premaster = NM_NEW(context->arena, uint8_t, 2 * half);
    nm_put_number(premaster, 2, key.size);
    nm_put_number(premaster + half, 2, key.size);
    memcpy(premaster + half + 2, key.bytes, key.size);
    return nm_span_of(premaster, 2 * half);
}

void nm_tls_derive_master(const struct nm_hook_context *context)
{
    struct nm_tls_state *state = context->state;
    const struct nm_tls_handshake *handshake = &state->handshake;
    if (handshake->suite == NULL)
        return;
    struct nm_tls_secret rsa = nm_tls_rsa_premaster(context), session_hash;
    struct nm_span premaster = handshake->suite->is_pre_shared   ? pre_shared_premaster(context)
                               : handshake->peer_value.size == 0 ? nm_tls_secret_span(&rsa)
                                                                 : shared_secret(context);
    const char *label = "master secret";
    struct nm_span seed =
        nm_concatenate(context->arena, handshake->client_random, handshake->server_random);
    if (handshake->extended_master) {
        label = "extended master secret";
        session_hash = nm_tls_transcript_hash(context);
        seed = nm_tls_secret_span(&session_hash);
    }
    state->master.size = MASTER_SIZE;
    nm_tls_prf(handshake->suite->hash, premaster, label, seed, state->master.bytes, MASTER_SIZE);
}

void nm_tls_change_cipher(const struct nm_hook_context *context, enum nm_party party)
{
    struct nm_tls_state *state = context->state;
    const struct nm_tls_handshake *handshake = &state->handshake;
    if (party == (handshake->exchanged ? NM_CLIENT : NM_SERVER))
        state->master = nm_tls_settle_secret(context, "CLIENT_RANDOM", state->master);
    struct nm_tls_cipher *cipher = &state->ciphers[party];
    *cipher = (struct nm_tls_cipher){ .active = true };
    if (handshake->suite == NULL || state->master.size == 0)
        return;

    cipher->suite = handshake->suite;
    size_t key_size = nm_tls_key_size(cipher->suite->aead);
    size_t iv_size = NM_TLS_NONCE_SIZE - nm_tls_explicit_size(cipher);
    uint8_t block[2 * (NM_TLS_MAX_KEY + NM_TLS_NONCE_SIZE)];
    nm_tls_prf(cipher->suite->hash, nm_tls_secret_span(&state->master), "key expansion",
               nm_concatenate(context->arena, handshake->server_random, handshake->client_random),
               block, 2 * (key_size + iv_size));
    size_t place = party == NM_CLIENT ? 0 : 1;
    memcpy(cipher->key, block + place * key_size, key_size);
    memcpy(cipher->iv, block + 2 * key_size + place * iv_size, iv_size);
}

static void use_traffic_secret(struct nm_tls_cipher *cipher, const struct nm_tls_suite *suite,
                               struct nm_tls_secret secret)
{
    *cipher = (struct nm_tls_cipher){ .active = true, .tls13 = true, .secret = secret };
    if (suite == NULL || secret.size == 0)
        return;
    cipher->suite = suite;
    struct nm_tls_secret key =
        nm_tls_expand(suite->hash, &secret, "key", no_context, nm_tls_key_size(suite->aead));
    struct nm_tls_secret iv =
        nm_tls_expand(suite->hash, &secret, "iv", no_context, NM_TLS_NONCE_SIZE);
    memcpy(cipher->key, key.bytes, key.size);
    memcpy(cipher->iv, iv.bytes, iv.size);
}

struct nm_tls_cipher nm_tls_early_cipher(const struct nm_hook_context *context,
                                         const struct nm_tls_suite *suite)
{
    struct nm_tls_cipher cipher;
    struct nm_tls_secret none = { 0 };
    use_traffic_secret(&cipher, suite,
                       nm_tls_settle_secret(context, "CLIENT_EARLY_TRAFFIC_SECRET", none));
    return cipher;
}

/* Both parties' secrets, from a stage of the schedule and the transcript as it stands. */
static void derive_traffic(const struct nm_hook_context *context, const struct nm_tls_secret *stage,
                           const struct traffic_name names[2], struct nm_tls_secret out[2])
{
    const struct nm_tls_state *state = context->state;
    struct nm_tls_secret hash = nm_tls_transcript_hash(context);
    for (size_t party = 0; party < 2; party++) {
        struct nm_tls_secret own =
            nm_tls_expand(state->handshake.suite->hash, stage, names[party].label,
                          nm_tls_secret_span(&hash), hash.size);
        out[party] = nm_tls_settle_secret(context, names[party].logged_as, own);
    }
}

void nm_tls_start_handshake_keys(const struct nm_hook_context *context)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_handshake *handshake = &state->handshake;
    struct nm_tls_secret secrets[2] = { 0 };
    if (handshake->suite != NULL) {
        enum nm_tls_hash hash = handshake->suite->hash;
        struct nm_tls_secret early = nm_tls_next_stage(hash, NULL, no_context);
        handshake->stage = nm_tls_next_stage(hash, &early, shared_secret(context));
        derive_traffic(context, &handshake->stage, handshake_traffic, secrets);
    }
    for (size_t party = 0; party < 2; party++)
        use_traffic_secret(&state->ciphers[party], handshake->suite, secrets[party]);
}

void nm_tls_start_application_keys(const struct nm_hook_context *context, enum nm_party party)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_handshake *handshake = &state->handshake;
    struct nm_tls_secret secrets[2] = { [NM_CLIENT] = handshake->client_application };
    if (party == NM_SERVER && handshake->suite != NULL) {
        struct nm_tls_secret master =
            nm_tls_next_stage(handshake->suite->hash, &handshake->stage, no_context);
        derive_traffic(context, &master, application_traffic, secrets);
        handshake->client_application = secrets[NM_CLIENT];
    }
    use_traffic_secret(&state->ciphers[party], handshake->suite, secrets[party]);
}

void nm_tls_update_keys(const struct nm_hook_context *context, enum nm_party party)
{
    struct nm_tls_state *state = context->state;
    struct nm_tls_cipher *cipher = &state->ciphers[party];
    const struct nm_tls_suite *suite = cipher->suite;
    if (suite != NULL && cipher->tls13)
        use_traffic_secret(cipher, suite,
                           nm_tls_expand(suite->hash, &cipher->secret, "traffic upd", no_context,
                                         nm_tls_hash_size(suite->hash)));
}

struct nm_tls_secret nm_tls_verify_data(const struct nm_hook_context *context)
{
    const struct nm_tls_state *state = context->state;
    const struct nm_tls_handshake *handshake = &state->handshake;
    enum nm_party us = nm_tls_role(context, NM_CLIENT);
    const struct nm_tls_secret *base =
        handshake->tls13 ? &state->ciphers[us].secret : &state->master;
    if (base->size == 0 || handshake->transcript_lost)
        return (struct nm_tls_secret){ 0 };
    enum nm_tls_hash hash = handshake->suite->hash;
    struct nm_tls_secret transcript = nm_tls_transcript_hash(context);
    if (handshake->tls13) {
        struct nm_tls_secret key =
            nm_tls_expand(hash, base, "finished", no_context, transcript.size);
        return nm_tls_hmac(hash, nm_tls_secret_span(&key), nm_tls_secret_span(&transcript));
    }
    struct nm_tls_secret data = { .size = VERIFY_DATA_SIZE };
    nm_tls_prf(hash, nm_tls_secret_span(base),
               us == NM_CLIENT ? "client finished" : "server finished",
               nm_tls_secret_span(&transcript), data.bytes, data.size);
    return data;
}
