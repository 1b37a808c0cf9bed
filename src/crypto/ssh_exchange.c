/* Follows a key exchange: RFC 4253 7, RFC 5656 4, RFC 8731, and OpenSSH's strict key exchange. It
 * reads bytes and not trees, since the keys depend on what the peer saw. */
#include "crypto/arguments.h"
#include "crypto/reading.h"
#include "crypto/ssh_state.h"
#include "crypto/tls_exchange.h"
#include "message/session.h"

enum { KEXINIT = 20, NEWKEYS = 21, EXCHANGE_INIT = 30, EXCHANGE_REPLY = 31 };
enum { COOKIE_SIZE = 16, SECP256R1 = 23, X25519 = 29 };

/* The places of the name-lists in a KEXINIT. The server's cipher and MAC follow the client's. */
enum { METHODS = 0, CIPHERS = 2, MACS = 4 };

/* All of them hash with SHA-256. */
static const struct {
    const char *name;
    uint64_t group;
} methods[] = {
    { "curve25519-sha256", X25519 },
    { "curve25519-sha256@libssh.org", X25519 },
    { "ecdh-sha2-nistp256", SECP256R1 },
};

static struct nm_span name_list(struct nm_span offer, size_t place)
{
    struct nm_cursor cursor = nm_cursor_over(offer);
    nm_take(&cursor, 1 + COOKIE_SIZE);
    while (place-- > 0)
        nm_take_vector(&cursor, NM_SSH_LENGTH_SIZE);
    return nm_take_vector(&cursor, NM_SSH_LENGTH_SIZE);
}

static struct nm_span next_name(struct nm_span *list)
{
    struct nm_span name = nm_span_slice(*list, 0, nm_span_find(*list, NM_SPAN(",")));
    *list = nm_span_slice(*list, name.size + 1, SIZE_MAX);
    return name;
}

/* Real lists have a few dozen names, and two hostile ones would take quadratic time. */
enum { MOST_NAMES = 256 };

static bool is_listed(struct nm_span list, struct nm_span name)
{
    for (size_t i = 0; i < MOST_NAMES && list.size > 0; i++)
        if (nm_span_equal(next_name(&list), name))
            return true;
    return false;
}

/* The client's first that the server has too; or nothing. */
static struct nm_span agreed(const struct nm_ssh_state *state, size_t place)
{
    struct nm_span ours = name_list(state->offers[NM_CLIENT], place);
    struct nm_span theirs = name_list(state->offers[NM_SERVER], place);
    for (size_t i = 0; i < MOST_NAMES && ours.size > 0; i++) {
        struct nm_span name = next_name(&ours);
        if (is_listed(theirs, name))
            return name;
    }
    return NM_SPAN("");
}

static uint64_t agreed_group(const struct nm_ssh_state *state)
{
    struct nm_span name = agreed(state, METHODS);
    for (size_t i = 0; i < NM_COUNT(methods); i++)
        if (nm_span_equal(name, nm_span_of_text(methods[i].name)))
            return methods[i].group;
    return 0;
}

struct nm_span nm_ssh_public_value(const struct nm_hook_context *context)
{
    struct nm_ssh_state *state = context->state;
    uint64_t group = agreed_group(state);
    if (group == 0)
        group = X25519;
    return context->session->is_exposed
               ? nm_tls_own_public_value(&state->key_shares, group, context->arena)
               : nm_tls_public_value(group);
}

/* Wireshark's lines: "COOKIE SHARED_SECRET HEX", "COOKIE PRIVATE_KEY HEX" or "COOKIE HEX". The
 * cookie is that of a KEXINIT, and a private key is that of its sender. */
static struct nm_span logged_secret(const struct nm_hook_context *context, uint64_t group,
                                    const struct nm_span values[2])
{
    const struct nm_ssh_state *state = context->state;
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(context->key_log));
    for (struct nm_span text; nm_cursor_saved_line(&lines, &text);) {
        struct nm_cursor line = nm_cursor_over(text);
        struct nm_span cookie, kind, digits;
        if (!nm_cursor_word(&line, &cookie) || !nm_cursor_word(&line, &kind))
            continue;
        if (!nm_cursor_word(&line, &digits))
            digits = kind;
        for (size_t party = 0; party < 2; party++) {
            if (!nm_is_hex_of(cookie, nm_span_slice(state->offers[party], 1, COOKIE_SIZE)))
                continue;
            struct nm_span secret = nm_hex_bytes(context->arena, digits);
            return nm_span_equal(kind, NM_SPAN("SHARED_SECRET"))
                       ? secret
                       : nm_tls_secret_of_key(group, secret, values[1 - party], context->arena);
        }
    }
    return NM_SPAN("");
}

static struct nm_span shared_secret(const struct nm_hook_context *context, uint64_t group,
                                    struct nm_span server_value)
{
    const struct nm_ssh_state *state = context->state;
    const struct nm_span values[] = {
        [NM_CLIENT] = state->client_value, [NM_SERVER] = server_value
    };
    struct nm_span logged = logged_secret(context, group, values);
    if (logged.size > 0)
        return logged;
    if (nm_span_equal(state->client_value, nm_tls_public_value(group)))
        return nm_tls_shared_secret(group, server_value);
    return nm_tls_own_shared_secret(state->key_shares, group, server_value, context->arena);
}

/* The content of an mpint: RFC 4251 5. */
static struct nm_span as_positive_number(struct nm_arena *arena, struct nm_span digits)
{
    while (digits.size > 0 && digits.bytes[0] == 0)
        digits = nm_span_slice(digits, 1, SIZE_MAX);
    if (digits.size == 0 || digits.bytes[0] <= INT8_MAX)
        return digits;
    uint8_t *bytes = NM_NEW(arena, uint8_t, digits.size + 1);
    memcpy(bytes + 1, digits.bytes, digits.size);
    return nm_span_of(bytes, digits.size + 1);
}

static struct nm_tls_secret exchange_hash(const struct nm_ssh_state *state, struct nm_span host_key,
                                          struct nm_span server_value, struct nm_span secret)
{
    const struct nm_span strings[] = { state->versions[NM_CLIENT],
                                       state->versions[NM_SERVER],
                                       state->offers[NM_CLIENT],
                                       state->offers[NM_SERVER],
                                       host_key,
                                       state->client_value,
                                       server_value,
                                       secret };
    uint8_t sizes[NM_COUNT(strings)][NM_SSH_LENGTH_SIZE];
    struct nm_span parts[2 * NM_COUNT(strings)];
    for (size_t i = 0; i < NM_COUNT(strings); i++) {
        nm_put_number(sizes[i], sizeof sizes[i], strings[i].size);
        parts[2 * i] = nm_span_of(sizes[i], sizeof sizes[i]);
        parts[2 * i + 1] = strings[i];
    }
    return nm_tls_digest(NM_TLS_SHA256, parts, NM_COUNT(parts));
}

/* RFC 4253 7.2, for at most two digests. */
static void derive(const struct nm_ssh_state *state, struct nm_span secret, struct nm_span hash,
                   size_t letter, uint8_t *out, size_t size)
{
    uint8_t secret_size[NM_SSH_LENGTH_SIZE], label = (uint8_t)letter;
    nm_put_number(secret_size, sizeof secret_size, secret.size);
    struct nm_span parts[] = {
        { secret_size, sizeof secret_size }, secret, hash, { &label, 1 }, state->session_id,
    };
    struct nm_tls_secret first = nm_tls_digest(NM_TLS_SHA256, parts, NM_COUNT(parts));
    memcpy(out, first.bytes, NM_MIN(size, first.size));
    if (size <= first.size)
        return;
    parts[3] = nm_tls_secret_span(&first);
    struct nm_tls_secret second = nm_tls_digest(NM_TLS_SHA256, parts, NM_COUNT(parts) - 1);
    memcpy(out + first.size, second.bytes, size - first.size);
}

static void see_exchange_reply(const struct nm_hook_context *context, struct nm_cursor body)
{
    struct nm_ssh_state *state = context->state;
    struct nm_span host_key = nm_take_vector(&body, NM_SSH_LENGTH_SIZE);
    struct nm_span server_value = nm_take_vector(&body, NM_SSH_LENGTH_SIZE);
    uint64_t group = agreed_group(state);
    struct nm_span secret = group != 0 ? shared_secret(context, group, server_value) : NM_SPAN("");
    state->key_shares = NULL;
    for (size_t party = 0; party < 2; party++)
        state->awaiting_newkeys[party] = (struct nm_ssh_cipher){ .active = true };
    if (state->session_id.size == 0)
        state->is_strict = is_listed(name_list(state->offers[NM_CLIENT], METHODS),
                                     NM_SPAN("kex-strict-c-v00@openssh.com")) &&
                           is_listed(name_list(state->offers[NM_SERVER], METHODS),
                                     NM_SPAN("kex-strict-s-v00@openssh.com"));
    if (secret.size == 0)
        return;

    secret = as_positive_number(context->arena, secret);
    struct nm_tls_secret digest = exchange_hash(state, host_key, server_value, secret);
    struct nm_span hash = nm_tls_secret_span(&digest);
    if (state->session_id.size == 0)
        state->session_id = nm_arena_copy(context->arena, hash);
    for (size_t party = 0; party < 2; party++) {
        struct nm_ssh_cipher *cipher = &state->awaiting_newkeys[party];
        cipher->suite = nm_ssh_suite(agreed(state, CIPHERS + party), agreed(state, MACS + party));
        derive(state, secret, hash, 'A' + party, cipher->iv, sizeof cipher->iv);
        derive(state, secret, hash, 'C' + party, cipher->key, sizeof cipher->key);
        derive(state, secret, hash, 'E' + party, cipher->mac_key, sizeof cipher->mac_key);
    }
}

/* With no exchange before it, as when there is no server, NEWKEYS changes nothing. */
static void see_newkeys(struct nm_ssh_state *state, enum nm_party from)
{
    struct nm_ssh_cipher *next = &state->awaiting_newkeys[from];
    if (!next->active)
        return;
    next->sequence = state->is_strict ? 0 : state->ciphers[from].sequence;
    state->ciphers[from] = *next;
    next->active = false;
}

void nm_ssh_see_packet(const struct nm_hook_context *context, enum nm_party from,
                       struct nm_span packet)
{
    struct nm_ssh_state *state = context->state;
    struct nm_cursor cursor = nm_cursor_over(packet);
    nm_take(&cursor, NM_SSH_LENGTH_SIZE);
    uint64_t padding = nm_take_number(&cursor, 1);
    struct nm_span payload = nm_take(&cursor, nm_cursor_left(&cursor) - padding);
    struct nm_cursor body = nm_cursor_over(payload);
    uint64_t type = nm_take_number(&body, 1);
    state->ciphers[from].sequence++;
    if (type == KEXINIT)
        state->offers[from] = nm_arena_copy(context->arena, payload);
    else if (type == EXCHANGE_INIT && from == NM_CLIENT)
        state->client_value =
            nm_arena_copy(context->arena, nm_take_vector(&body, NM_SSH_LENGTH_SIZE));
    else if (type == EXCHANGE_REPLY && from == NM_SERVER)
        see_exchange_reply(context, body);
    else if (type == NEWKEYS)
        see_newkeys(state, from);
}
