/* Sealing and opening datagrams, and the fields that need keys. */
#include "base/cursor.h"
#include "crypto/ike.h"
#include "crypto/ike_state.h"
#include "message/session.h"

enum { PAYLOAD_HEADER_SIZE = 4, DEFAULT_GROUP = 2, VERSION_1 = 0x10 };

/* RFC 2409 appendix B. `phase_1_iv` is the last block of phase 1. */
static struct nm_ike_secret iv_for(struct nm_ike_state *state, const struct nm_ike_header *header,
                                   const struct nm_ike_secret *phase_1_iv)
{
    if (header->phase_1)
        return *phase_1_iv;
    const struct nm_ike_quick_mode *quick = nm_ike_find_quick_mode(state, header->message_id);
    if (header->exchange == NM_IKE_QUICK_MODE && quick != NULL && quick->iv.size > 0)
        return quick->iv;
    return nm_ike_digest(state->hash, NM_IKE_PARTS(nm_ike_span(phase_1_iv), header->message_id));
}

/* Appends the message with its payloads encrypted or decrypted; on false, nothing. */
static bool add_crypted(struct nm_ike_state *state, struct nm_span message, struct nm_ike_secret iv,
                        bool encrypt, struct nm_buffer *out)
{
    size_t start = out->size;
    nm_buffer_add(out, message);
    if (!nm_ike_crypt(state->cipher, &state->keys.cipher_key, &iv, encrypt,
                      out->bytes + start + NM_IKE_HEADER_SIZE, message.size - NM_IKE_HEADER_SIZE))
        out->size = start;
    return out->size > start;
}

/* The header's flag decides, as it does for the server. With no keys yet, all goes in the clear. */
static bool seal(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire)
{
    (void)step, (void)tree;
    struct nm_ike_state *state = context->state;
    nm_ike_add_marker(context->protocol, wire);
    struct nm_ike_header header;
    if (!nm_ike_read_header(plain, &header) || !header.encrypted || !nm_ike_have_keys(context) ||
        !add_crypted(state, plain, iv_for(state, &header, &state->iv), true, wire))
        nm_buffer_add(wire, plain);
    return false;
}

/* Nothing authenticates a ciphertext, so a wrong key or IV shows only as a broken chain. */
static bool payloads_chain_up(struct nm_span payloads)
{
    struct nm_cursor cursor = nm_cursor_over(payloads);
    uint64_t next = 0, reserved, length;
    do {
        if (!nm_cursor_big_endian(&cursor, 1, &next) ||
            !nm_cursor_big_endian(&cursor, 1, &reserved) ||
            !nm_cursor_big_endian(&cursor, 2, &length) || reserved != 0 ||
            length < PAYLOAD_HEADER_SIZE || !nm_cursor_skip(&cursor, length - PAYLOAD_HEADER_SIZE))
            return false;
    } while (next != 0);
    return true;
}

static bool add_opened(struct nm_ike_state *state, enum nm_party from, struct nm_span message,
                       const struct nm_ike_header *header, struct nm_buffer *plain)
{
    /* A responder that refused our last message of phase 1 has not moved its IV. */
    const struct nm_ike_secret *ivs[] = { &state->iv, &state->earlier_iv };
    size_t start = plain->size;
    for (size_t i = 0; i < NM_COUNT(ivs); i++) {
        if (!add_crypted(state, message, iv_for(state, header, ivs[i]), false, plain))
            return false;
        struct nm_span payloads =
            nm_span_slice(nm_buffer_span(plain), start + NM_IKE_HEADER_SIZE, SIZE_MAX);
        if (payloads_chain_up(payloads) || (from == NM_CLIENT && state->keys_proven)) {
            state->keys_proven = true;
            return true;
        }
        plain->size = start;
    }
    return false;
}

/* Once a party marks its messages, what it does not mark is ESP or a keepalive (RFC 3948). */
static bool is_other_traffic(const struct nm_ike_state *state, struct nm_span datagram)
{
    struct nm_ike_header header;
    if (nm_span_equal(datagram, NM_SPAN("\xff")))
        return true;
    if (nm_ike_skip_marker(datagram).size < datagram.size ||
        (nm_ike_read_header(datagram, &header) && header.version == VERSION_1))
        return false;
    const struct nm_event *latest = state->latest[NM_CLIENT];
    return latest != NULL && nm_ike_skip_marker(latest->wire).size < latest->wire.size;
}

static size_t open_datagram(const struct nm_hook_context *context, enum nm_party from,
                            struct nm_span wire, struct nm_buffer *plain, bool *opaque)
{
    struct nm_ike_state *state = context->state;
    const struct nm_event *latest = state->latest[from];
    struct nm_span message = nm_ike_skip_marker(wire);
    struct nm_ike_header header;
    if (is_other_traffic(state, wire))
        return wire.size;
    if (latest != NULL && nm_span_equal(latest->wire, wire)) {
        *opaque = latest->opaque;
        nm_buffer_add(plain, latest->root->bytes);
    } else if (!nm_ike_read_header(message, &header) || !header.encrypted) {
        nm_buffer_add(plain, message);
    } else if (!nm_ike_have_keys(context) || !add_opened(state, from, message, &header, plain)) {
        *opaque = true;
        nm_buffer_add(plain, nm_span_slice(message, 0, NM_IKE_HEADER_SIZE));
    }
    return wire.size;
}

/* In the group that its own message offers, or else in the one agreed. */
static bool public_value(const struct nm_hook_context *context, const struct nm_node *field,
                         const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)args, (void)arg_count;
    const struct nm_ike_state *state = context->state;
    while (field->parent != NULL)
        field = field->parent;
    const uint64_t groups[] = { nm_ike_number(field, "group"), nm_ike_number(field, "pfs_group"),
                                state->group, DEFAULT_GROUP };
    for (size_t i = 0; i < NM_COUNT(groups) && out->bytes.size == 0; i++)
        out->bytes = nm_ike_own_public_value(context, groups[i]);
    return out->bytes.size > 0;
}

/* The payloads of a message, but for the one that holds this field. */
static struct nm_span other_payloads(struct nm_arena *arena, const struct nm_node *field)
{
    const struct nm_node *own = field;
    while (own->parent != NULL && own->parent->type->kind != NM_LIST)
        own = own->parent;
    if (own->parent == NULL)
        return NM_SPAN("");
    uint8_t *bytes = NM_NEW(arena, uint8_t, nm_node_size(own->parent) + 1);
    size_t size = 0;
    for (const struct nm_node *item = own->parent->first; item != NULL; item = item->next) {
        struct nm_span part = item != own ? nm_node_bytes(arena, item) : NM_SPAN("");
        if (part.size > 0)
            memcpy(bytes + size, part.bytes, part.size);
        size += part.size;
    }
    return nm_span_of(bytes, size);
}

/* HASH_I of RFC 2409 section 5. In aggressive mode the identity came in an earlier message. */
static struct nm_ike_secret phase_1_hash(const struct nm_hook_context *context,
                                         const struct nm_node *message)
{
    const struct nm_ike_state *state = context->state;
    const struct nm_node *own = message != NULL ? nm_node_find(message, "identification") : NULL;
    struct nm_span identity = own != NULL ? nm_node_bytes(context->arena, own) : state->identity;
    return nm_ike_prf(state->hash, nm_ike_span(&state->keys.skeyid),
                      NM_IKE_PARTS(state->public_values[NM_CLIENT], state->public_values[NM_SERVER],
                                   state->cookies, state->offer, identity));
}

/* HASH(2) in a quick mode that the server began, HASH(3) in one that it answered, and else HASH(1):
 * RFC 2409 5.5 to 5.7. */
static struct nm_ike_secret later_hash(const struct nm_hook_context *context,
                                       const struct nm_ike_header *header,
                                       const struct nm_node *field)
{
    struct nm_ike_state *state = context->state;
    struct nm_span key = nm_ike_span(&state->keys.skeyid_a);
    const struct nm_ike_quick_mode *quick = nm_ike_find_quick_mode(state, header->message_id);
    bool goes_on =
        header->exchange == NM_IKE_QUICK_MODE && quick != NULL && quick->nonces[NM_SERVER].size > 0;
    if (goes_on && quick->initiator == NM_CLIENT)
        return nm_ike_prf(state->hash, key,
                          NM_IKE_PARTS(NM_SPAN("\0"), header->message_id, quick->nonces[NM_CLIENT],
                                       quick->nonces[NM_SERVER]));
    struct nm_span payloads = other_payloads(context->arena, field);
    return nm_ike_prf(state->hash, key,
                      NM_IKE_PARTS(header->message_id,
                                   goes_on ? quick->nonces[NM_SERVER] : NM_SPAN(""), payloads));
}

static bool hash(const struct nm_hook_context *context, const struct nm_node *field,
                 const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)arg_count;
    const struct nm_ike_state *state = context->state;
    struct nm_ike_header header;
    if (!nm_ike_read_header(args[0].bytes, &header) || !nm_ike_have_keys(context) ||
        state->keys.skeyid.size == 0)
        return false;
    struct nm_ike_secret value =
        header.phase_1 ? phase_1_hash(context, args[0].node) : later_hash(context, &header, field);
    out->bytes = nm_arena_copy(context->arena, nm_ike_span(&value));
    return value.size > 0;
}

const struct nm_hook_family nm_ike_hooks = {
    .name = "ike",
    .hooks =
        (const struct nm_hook[]){
            { "public_value", 0, 0, .compute = public_value },
            { "hash", 1, 1, .late = true, .checkable = true, .compute = hash },
            { 0 },
        },
    .state_size = sizeof(struct nm_ike_state),
    .seal = seal,
    .open = open_datagram,
    .observe = nm_ike_observe,
};
