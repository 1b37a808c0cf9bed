/* The fields that only the handshake so far can fill in, in TLS and in DTLS. */
#include "crypto/arguments.h"
#include "crypto/dtls_state.h"
#include "crypto/tls_exchange.h"
#include "message/session.h"

/* The hello that answers a HelloRetryRequest repeats the first one's. */
static bool client_random(const struct nm_hook_context *context, const struct nm_node *field,
                          const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    if (state->handshake.retrying)
        return nm_give_if_any(out, state->handshake.client_random);
    uint8_t *random = NM_NEW(context->arena, uint8_t, NM_TLS_RANDOM_SIZE);
    nm_session_draw(context, random, NM_TLS_RANDOM_SIZE);
    return nm_give(out, nm_span_of(random, NM_TLS_RANDOM_SIZE));
}

/* For the group given, or else for the one that the server chose. */
static bool public_value(const struct nm_hook_context *context, const struct nm_node *field,
                         const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field;
    struct nm_tls_state *state = context->state;
    uint64_t group = arg_count > 0 ? args[0].number : state->handshake.group;
    return nm_give_if_any(out,
                          context->session->is_exposed
                              ? nm_tls_own_public_value(&state->key_shares, group, context->arena)
                              : nm_tls_public_value(group));
}

static bool encrypted_premaster(const struct nm_hook_context *context, const struct nm_node *field,
                                const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    struct nm_tls_secret premaster = nm_tls_rsa_premaster(context);
    return nm_give_if_any(out, nm_tls_rsa_encrypt(context->arena, state->handshake.certificate,
                                                  nm_tls_secret_span(&premaster)));
}

static bool verify_data(const struct nm_hook_context *context, const struct nm_node *field,
                        const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    if (state->handshake.suite == NULL)
        return false;
    struct nm_tls_secret data = nm_tls_verify_data(context);
    return nm_give_if_any(out, nm_arena_copy(context->arena, nm_tls_secret_span(&data)));
}

/* RFC 5746 3.5: the client's last verify data, which is empty in the first handshake. */
static bool renegotiated_connection(const struct nm_hook_context *context,
                                    const struct nm_node *field, const struct nm_value *args,
                                    size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    return nm_give(out, state->client_verify_data);
}

static bool session_id(const struct nm_hook_context *context, const struct nm_node *field,
                       const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    return nm_give_if_any(out, state->session_id);
}

static bool ticket(const struct nm_hook_context *context, const struct nm_node *field,
                   const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    return nm_give(out, state->ticket);
}

/* RFC 8446 4.4.3; or RFC 8422 5.4, over the parameters that are given. */
static bool server_signature(const struct nm_hook_context *context, const struct nm_node *field,
                             const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field;
    const struct nm_tls_handshake *handshake = &((struct nm_tls_state *)context->state)->handshake;
    if (context->recorded || handshake->suite == NULL)
        return false;
    static const char label[] = "                                                                "
                                "TLS 1.3, server CertificateVerify";
    struct nm_tls_secret transcript = nm_tls_transcript_hash(context);
    struct nm_span verified[] = { nm_span_of(label, sizeof label),
                                  nm_tls_secret_span(&transcript) };
    struct nm_span exchanged[] = { handshake->client_random, handshake->server_random,
                                   arg_count > 0 ? args[0].bytes : NM_SPAN("") };
    struct nm_tls_secret digest = arg_count > 0
                                      ? nm_tls_digest(NM_TLS_SHA256, exchanged, NM_COUNT(exchanged))
                                      : nm_tls_digest(NM_TLS_SHA256, verified, NM_COUNT(verified));
    return nm_give(out, nm_tls_sign_openly(context->arena, nm_tls_secret_span(&digest)));
}

static const struct nm_hook hooks[] = {
    { .name = "server_signature",
      .most_args = 1,
      .late = true,
      .checkable = true,
      .compute = server_signature },
    { .name = "client_random", .compute = client_random },
    { .name = "public_value", .most_args = 1, .compute = public_value },
    { .name = "encrypted_premaster", .compute = encrypted_premaster },
    { .name = "verify_data", .checkable = true, .compute = verify_data },
    { .name = "renegotiated_connection", .checkable = true, .compute = renegotiated_connection },
    { .name = "session_id", .compute = session_id },
    { .name = "ticket", .compute = ticket },
    { 0 },
};

const struct nm_hook_family nm_tls_hooks = {
    .name = "tls",
    .hooks = hooks,
    .state_size = sizeof(struct nm_tls_state),
    .seal = nm_tls_seal,
    .open = nm_tls_open,
    .observe = nm_tls_observe,
};

/* RFC 5246 7.4.8, with SHA-256. Another client has a key of its own. */
static bool signature(const struct nm_hook_context *context, const struct nm_node *field,
                      const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    const struct nm_tls_state *state = context->state;
    if (context->recorded || !state->handshake.answered)
        return false;
    struct nm_span transcript = nm_tls_join(context->arena, state->handshake.transcript);
    struct nm_tls_secret digest = nm_tls_digest(NM_TLS_SHA256, &transcript, 1);
    return nm_give(out, nm_tls_sign_openly(context->arena, nm_tls_secret_span(&digest)));
}

static bool epoch(const struct nm_hook_context *context, const struct nm_node *field,
                  const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    return nm_give_number(out, ((const struct nm_dtls_state *)context->state)->epochs[NM_CLIENT]);
}

static bool sequence(const struct nm_hook_context *context, const struct nm_node *field,
                     const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    return nm_give_number(out, ((const struct nm_dtls_state *)context->state)->sequence);
}

static bool message_seq(const struct nm_hook_context *context, const struct nm_node *field,
                        const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    return nm_give_number(out, ((const struct nm_dtls_state *)context->state)->message_seq);
}

static const struct nm_hook datagram_hooks[] = {
    { .name = "public_value", .compute = public_value },
    { .name = "verify_data", .checkable = true, .compute = verify_data },
    { .name = "renegotiated_connection", .checkable = true, .compute = renegotiated_connection },
    { .name = "signature", .checkable = true, .compute = signature },
    { .name = "epoch", .checkable = true, .compute = epoch },
    { .name = "sequence", .compute = sequence },
    { .name = "message_seq", .checkable = true, .compute = message_seq },
    { 0 },
};

const struct nm_hook_family nm_dtls_hooks = {
    .name = "dtls",
    .hooks = datagram_hooks,
    .state_size = sizeof(struct nm_dtls_state),
    .packs_datagrams = true,
    .seal = nm_dtls_seal,
    .open = nm_dtls_open,
    .observe = nm_dtls_observe,
};
