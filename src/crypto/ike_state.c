/* Following an exchange: the transform, the key material and the chain of IVs. */
#include "crypto/ike_state.h"

#include "base/cursor.h"
#include "message/session.h"

#include <openssl/evp.h>

enum { ENCRYPTION_FLAG = 1 };
#define ZERO_WORD NM_SPAN("\0\0\0\0")

bool nm_ike_read_header(struct nm_span message, struct nm_ike_header *out)
{
    struct nm_cursor cursor = nm_cursor_over(message);
    uint64_t flags;
    if (!nm_cursor_take(&cursor, (size_t)2 * NM_IKE_COOKIE_SIZE, &out->cookies) ||
        !nm_cursor_skip(&cursor, 1) || !nm_cursor_big_endian(&cursor, 1, &out->version) ||
        !nm_cursor_big_endian(&cursor, 1, &out->exchange) ||
        !nm_cursor_big_endian(&cursor, 1, &flags) ||
        !nm_cursor_take(&cursor, 4, &out->message_id) ||
        !nm_cursor_big_endian(&cursor, 4, &out->length))
        return false;
    out->encrypted = (flags & ENCRYPTION_FLAG) != 0;
    out->phase_1 = out->exchange < NM_IKE_INFORMATIONAL;
    return true;
}

struct nm_span nm_ike_skip_marker(struct nm_span datagram)
{
    /* A cookie may start with zeroes too. */
    struct nm_ike_header header;
    if (!nm_span_starts_with(datagram, ZERO_WORD) ||
        (nm_ike_read_header(datagram, &header) && header.length == datagram.size))
        return datagram;
    return nm_span_slice(datagram, ZERO_WORD.size, SIZE_MAX);
}

void nm_ike_add_marker(const struct nm_protocol *protocol, struct nm_buffer *wire)
{
    const struct nm_param *marker = nm_protocol_param(protocol, "marker");
    if (marker != NULL && nm_span_equal(marker->value, NM_SPAN("yes")))
        nm_buffer_add(wire, ZERO_WORD);
}

struct nm_span nm_ike_draw_exponent(const struct nm_hook_context *context)
{
    enum { EXPONENT_SIZE = 80 }; /* RFC 3526 8 asks for at most 620 bits, in its largest group */
    uint8_t *drawn = NM_NEW(context->arena, uint8_t, EXPONENT_SIZE);
    nm_session_draw(context, drawn, EXPONENT_SIZE);
    return nm_span_of(drawn, EXPONENT_SIZE);
}

uint64_t nm_ike_number(const struct nm_node *root, const char *name)
{
    const struct nm_node *field = nm_node_find(root, name);
    return field != NULL && field->numeric ? field->number : 0;
}

struct nm_span nm_ike_own_public_value(const struct nm_hook_context *context, uint64_t group)
{
    if (!context->session->is_exposed)
        return nm_ike_public_value(group);
    struct nm_ike_state *state = context->state;
    uint8_t room[NM_IKE_MAX_GROUP_SIZE];
    state->exponent = nm_ike_draw_exponent(context);
    return nm_arena_copy(context->arena,
                         nm_ike_shared_secret(group, NM_SPAN("\x02"), state->exponent, room));
}

static bool derive_keys(const struct nm_hook_context *context, size_t key_size)
{
    struct nm_ike_state *state = context->state;
    const struct nm_param *psk = nm_protocol_param(context->protocol, "psk");
    bool ours = !context->recorded ||
                nm_span_equal(state->public_values[NM_CLIENT], nm_ike_public_value(state->group));
    if (psk == NULL || !ours)
        return false;
    uint8_t room[NM_IKE_MAX_GROUP_SIZE];
    struct nm_span shared =
        nm_ike_shared_secret(state->group, state->public_values[NM_SERVER], state->exponent, room);
    if (shared.size == 0)
        return false;
    struct nm_ike_secret skeyid = nm_ike_prf(state->hash, psk->value, state->nonces, 2);
    state->keys = nm_ike_schedule(state->hash, skeyid, shared, state->cookies, key_size);
    return true;
}

bool nm_ike_have_keys(const struct nm_hook_context *context)
{
    struct nm_ike_state *state = context->state;
    if (state->iv.size > 0)
        return true;
    if (state->hash == NULL || state->cipher == NULL || state->public_values[NM_SERVER].size == 0)
        return false;

    struct nm_ike_secret iv = nm_ike_digest(state->hash, state->public_values, 2);
    iv.size = NM_MIN(iv.size, (size_t)EVP_CIPHER_get_block_size(state->cipher));
    size_t key_size = (size_t)EVP_CIPHER_get_key_length(state->cipher);
    struct nm_span cookie = nm_span_slice(state->cookies, 0, NM_IKE_COOKIE_SIZE);
    bool found = nm_ike_logged_keys(context->key_log, cookie, nm_ike_span(&iv), &state->keys) ||
                 derive_keys(context, key_size);
    if (found && state->keys.cipher_key.size == key_size)
        state->iv = state->earlier_iv = iv;
    return state->iv.size > 0;
}

struct nm_ike_quick_mode *nm_ike_find_quick_mode(struct nm_ike_state *state,
                                                 struct nm_span message_id)
{
    for (size_t i = 0; i < NM_IKE_QUICK_MODES; i++)
        if (nm_span_equal(state->quick_modes[i].message_id, message_id))
            return &state->quick_modes[i];
    return NULL;
}

static void keep_field(const struct nm_event *event, const char *name, struct nm_span *kept)
{
    const struct nm_node *field = nm_node_find(event->root, name);
    if (field != NULL)
        *kept = field->bytes;
}

/* The last block of a message is the IV of the next in its exchange. */
static void chain_iv(const struct nm_ike_state *state, struct nm_span sealed,
                     struct nm_ike_secret *iv)
{
    size_t block = state->iv.size;
    if (block == 0 || sealed.size < block)
        return;
    memcpy(iv->bytes, sealed.bytes + sealed.size - sealed.size % block - block, block);
    iv->size = block;
}

static void note_transform(struct nm_ike_state *state, const struct nm_node *transform)
{
    state->hash = nm_ike_find_hash(nm_ike_number(transform, "hash_algorithm"));
    state->cipher = nm_ike_find_cipher(nm_ike_number(transform, "encryption"),
                                       nm_ike_number(transform, "key_length"));
    state->group = nm_ike_number(transform, "group");
}

static void observe_phase_1(const struct nm_hook_context *context, const struct nm_event *event,
                            const struct nm_ike_header *header, struct nm_span sealed)
{
    struct nm_ike_state *state = context->state;
    if (sealed.size > 0) {
        state->earlier_iv = state->iv;
        chain_iv(state, sealed, &state->iv);
    }
    if (state->public_values[NM_SERVER].size > 0)
        return;

    /* Once the responder has answered, what it read then is what counts. */
    if (state->latest[NM_SERVER] == NULL) {
        const struct nm_node *transform = nm_node_find(event->root, "isakmp_transform");
        if (transform != NULL)
            note_transform(state, transform);
        if (event->from == NM_CLIENT)
            keep_field(event, "sa", &state->offer);
        state->cookies = header->cookies;
    }
    if (event->from == NM_CLIENT)
        keep_field(event, "identification", &state->identity);
    keep_field(event, "nonce", &state->nonces[event->from]);
    keep_field(event, "public_value", &state->public_values[event->from]);

    /* Now rather than at first use, so that the sessions that branch from here share the work. */
    state->keys_proven &= nm_ike_have_keys(context);
}

static void observe_quick_mode(struct nm_ike_state *state, const struct nm_event *event,
                               const struct nm_ike_header *header, struct nm_span sealed)
{
    struct nm_ike_quick_mode *quick = nm_ike_find_quick_mode(state, header->message_id);
    if (quick == NULL) {
        quick = &state->quick_modes[state->quick_modes_begun++ % NM_IKE_QUICK_MODES];
        *quick = (struct nm_ike_quick_mode){ header->message_id, event->from };
    }
    chain_iv(state, sealed, &quick->iv);
    if (quick->nonces[event->from].size == 0)
        keep_field(event, "nonce", &quick->nonces[event->from]);
}

static bool has_same_cookie(const struct nm_ike_state *state, const struct nm_ike_header *header)
{
    return nm_span_starts_with(state->cookies,
                               nm_span_slice(header->cookies, 0, NM_IKE_COOKIE_SIZE));
}

void nm_ike_observe(const struct nm_hook_context *context, const struct nm_event *event)
{
    struct nm_ike_state *state = context->state;
    struct nm_span message = nm_ike_skip_marker(event->wire);
    const struct nm_event *latest = state->latest[event->from];
    struct nm_ike_header header;
    if (!nm_ike_read_header(message, &header) ||
        (latest != NULL && nm_span_equal(latest->wire, event->wire)))
        return;
    if (!has_same_cookie(state, &header)) {
        bool begins_anew = event->from == NM_CLIENT && header.phase_1 &&
                           (state->cookies.size == 0 || nm_node_find(event->root, "sa") != NULL);
        if (!begins_anew)
            return;
        *state = (struct nm_ike_state){ .exponent = state->exponent };
    }

    struct nm_span sealed =
        nm_span_slice(message, NM_IKE_HEADER_SIZE, header.encrypted ? SIZE_MAX : 0);
    if (header.phase_1)
        observe_phase_1(context, event, &header, sealed);
    else if (header.exchange == NM_IKE_QUICK_MODE)
        observe_quick_mode(state, event, &header, sealed);
    else
        return;
    state->latest[event->from] = event;
}
