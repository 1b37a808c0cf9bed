/* Sealing and opening the Encrypted payload (RFC 7296 3.14, RFC 5282), and the fields that need
 * keys. */
#include "crypto/arguments.h"
#include "crypto/ikev2.h"
#include "crypto/ikev2_state.h"
#include "crypto/reading.h"
#include "crypto/tls_keys.h"
#include "message/session.h"

enum { MESSAGE_LENGTH_AT = 24, PAYLOAD_LENGTH_AT = 2, SALT_SIZE = 4, ENCRYPTED_FRAGMENT = 53 };

/* A message whose Encrypted payload has room for its IV and checksum. */
struct sealed {
    uint8_t *bytes;
    size_t iv_at, text_at, text_size;
};

static void add_to_number(uint8_t *at, size_t width, uint64_t amount)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_of(at, width));
    nm_put_number(at, width, nm_take_number(&cursor, width) + amount);
}

/* A wrong length stays wrong by as much. */
static void change_lengths(uint8_t *message, size_t payload_at, uint64_t amount)
{
    add_to_number(message + MESSAGE_LENGTH_AT, 4, amount);
    add_to_number(message + payload_at + PAYLOAD_LENGTH_AT, 2, amount);
}

static struct nm_tls_sealing gcm_sealing(const struct nm_ike_secret *key,
                                         const struct sealed *message)
{
    size_t size = key->size - SALT_SIZE;
    struct nm_tls_sealing sealing = {
        .aead = size == NM_TLS_MAX_KEY ? NM_TLS_AES_256_GCM : NM_TLS_AES_128_GCM,
        .key = key->bytes,
        .associated = { message->bytes, message->iv_at },
    };
    memcpy(mempcpy(sealing.nonce, key->bytes + size, SALT_SIZE), message->bytes + message->iv_at,
           sizeof sealing.nonce - SALT_SIZE);
    return sealing;
}

static bool run_cbc(const struct nm_ikev2_association *association, enum nm_party from,
                    const struct sealed *message, bool encrypt)
{
    struct nm_ike_secret iv = { .size = association->suite.iv_size };
    memcpy(iv.bytes, message->bytes + message->iv_at, iv.size);
    return nm_ike_crypt(association->suite.cipher, &association->cipher_keys[from], &iv, encrypt,
                        message->bytes + message->text_at, message->text_size);
}

static struct nm_ike_secret checksum_of(const struct nm_ikev2_association *association,
                                        enum nm_party from, const struct sealed *message)
{
    struct nm_span covered = { message->bytes, message->text_at + message->text_size };
    return nm_ike_prf(association->suite.integrity, nm_ike_span(&association->integrity_keys[from]),
                      &covered, 1);
}

/* Until there are keys, all goes in the clear. */
static bool seal(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire)
{
    (void)step, (void)tree;
    const struct nm_ikev2_association *association = nm_ikev2_association_of(context->state, plain);
    const struct nm_ikev2_suite *suite = &association->suite;
    size_t payload_at = nm_ikev2_find_encrypted(plain);
    nm_ike_add_marker(context->protocol, wire);
    if (payload_at == 0 || association->cipher_keys[NM_CLIENT].size == 0) {
        nm_buffer_add(wire, plain);
        return false;
    }
    size_t added = suite->iv_size + suite->checksum_size;
    size_t iv_at = payload_at + NM_IKEV2_PAYLOAD_HEADER_SIZE;
    struct sealed message = { nm_buffer_reserve(wire, plain.size + added), iv_at,
                              iv_at + suite->iv_size, plain.size - iv_at };
    uint8_t *text = message.bytes + message.text_at;
    wire->size += plain.size + added;
    memcpy(message.bytes, plain.bytes, iv_at);
    nm_session_draw(context, message.bytes + iv_at, suite->iv_size);
    memcpy(text, plain.bytes + iv_at, message.text_size);
    change_lengths(message.bytes, payload_at, added);
    if (suite->cipher == NULL) {
        struct nm_tls_sealing sealing = gcm_sealing(&association->cipher_keys[NM_CLIENT], &message);
        nm_tls_encrypt(&sealing, text, message.text_size);
        return false;
    }
    nm_tls_require(run_cbc(association, NM_CLIENT, &message, true), "a cipher in CBC mode");
    struct nm_ike_secret checksum = checksum_of(association, NM_CLIENT, &message);
    memcpy(text + message.text_size, checksum.bytes, suite->checksum_size);
    return false;
}

/* On false, it appends nothing. */
static bool add_opened(const struct nm_ikev2_association *association, enum nm_party from,
                       struct nm_span wire, size_t payload_at, struct nm_buffer *plain)
{
    const struct nm_ikev2_suite *suite = &association->suite;
    size_t added = suite->iv_size + suite->checksum_size;
    size_t iv_at = payload_at + NM_IKEV2_PAYLOAD_HEADER_SIZE;
    if (association->cipher_keys[from].size == 0 || wire.size < iv_at + added)
        return false;
    struct sealed message = { memcpy(nm_buffer_reserve(plain, wire.size), wire.bytes, wire.size),
                              iv_at, iv_at + suite->iv_size, wire.size - iv_at - added };
    uint8_t *text = message.bytes + message.text_at;
    if (suite->cipher == NULL) {
        struct nm_tls_sealing sealing = gcm_sealing(&association->cipher_keys[from], &message);
        if (!nm_tls_decrypt(&sealing, text, message.text_size))
            return false;
    } else {
        struct nm_ike_secret checksum = checksum_of(association, from, &message);
        if (!nm_span_ends_with(wire, nm_span_of(checksum.bytes, suite->checksum_size)) ||
            !run_cbc(association, from, &message, false))
            return false;
    }
    memmove(message.bytes + iv_at, text, message.text_size);
    change_lengths(message.bytes, payload_at, -added);
    plain->size += wire.size - added;
    return true;
}

/* Retransmissions, keepalives and ESP (RFC 3948) are no messages. */
static bool is_other_traffic(const struct nm_ikev2_state *state, struct nm_span datagram)
{
    struct nm_span latest = state->latest_wire;
    return nm_span_equal(datagram, NM_SPAN("\xff")) || nm_span_equal(datagram, latest) ||
           (nm_ike_skip_marker(latest).size < latest.size &&
            nm_ike_skip_marker(datagram).size == datagram.size);
}

static size_t open_datagram(const struct nm_hook_context *context, enum nm_party from,
                            struct nm_span wire, struct nm_buffer *plain, bool *opaque)
{
    enum { FIRST_PAYLOAD_AT = 16 };
    if (is_other_traffic(context->state, wire))
        return wire.size;
    struct nm_span message = nm_ike_skip_marker(wire);
    size_t payload_at = nm_ikev2_find_encrypted(message);
    if (payload_at != 0)
        *opaque = !add_opened(nm_ikev2_association_of(context->state, message), from, message,
                              payload_at, plain);
    else if (message.size > NM_IKE_HEADER_SIZE)
        *opaque = message.bytes[FIRST_PAYLOAD_AT] == ENCRYPTED_FRAGMENT;
    if (*opaque || payload_at == 0)
        nm_buffer_add(plain, nm_span_slice(message, 0, *opaque ? NM_IKE_HEADER_SIZE : SIZE_MAX));
    return wire.size;
}

static bool public_value(const struct nm_hook_context *context, const struct nm_node *field,
                         const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)arg_count;
    return nm_give_if_any(out, nm_ikev2_public_value(context, args[0].number));
}

/* While a rekeying is under way, a message may be in either association. */
static const struct nm_ikev2_association *association_of(const struct nm_hook_context *context,
                                                         const struct nm_node *field)
{
    while (field->parent != NULL)
        field = field->parent;
    while (field->first != NULL)
        field = field->first;
    return nm_ikev2_association_of(context->state, field->bytes);
}

static bool spi(const struct nm_hook_context *context, const struct nm_node *field,
                const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)arg_count;
    const struct nm_ikev2_association *association = association_of(context, field);
    return association->cipher_keys[NM_CLIENT].size > 0 &&
           nm_give_if_any(out, association->spis[args[0].number != 0 ? NM_SERVER : NM_CLIENT]);
}

static bool message_id(const struct nm_hook_context *context, const struct nm_node *field,
                       const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)args, (void)arg_count;
    return nm_give_number(out, association_of(context, field)->next_id);
}

/* RFC 7296 2.15. In another initiator's session, the key is known only if it was given. */
static bool authentication(const struct nm_hook_context *context, const struct nm_node *field,
                           const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)arg_count;
    const struct nm_ikev2_state *state = context->state;
    const struct nm_ikev2_association *association = &state->current;
    const struct nm_param *psk = nm_protocol_param(context->protocol, "psk");
    if (association->proof_key.size == 0 || psk == NULL || (context->recorded && !psk->given))
        return false;
    const EVP_MD *prf = association->suite.prf;
    struct nm_ike_secret key =
        nm_ike_prf(prf, nm_pre_shared_key(context), &NM_SPAN("Key Pad for IKEv2"), 1);
    struct nm_ike_secret identity =
        nm_ike_prf(prf, nm_ike_span(&association->proof_key), &args[0].bytes, 1);
    struct nm_ike_secret proof = nm_ike_prf(
        prf, nm_ike_span(&key),
        NM_IKE_PARTS(state->opening, association->nonces[NM_SERVER], nm_ike_span(&identity)));
    return nm_give_if_any(out, nm_arena_copy(context->arena, nm_ike_span(&proof)));
}

const struct nm_hook_family nm_ikev2_hooks = {
    .name = "ikev2",
    .hooks =
        (const struct nm_hook[]){
            { "public_value", 1, 1, .compute = public_value },
            { "spi", 1, 1, .checkable = true, .compute = spi },
            { "message_id", 0, 0, .checkable = true, .compute = message_id },
            { "authentication", 1, 1, .late = true, .checkable = true, .compute = authentication },
            { 0 },
        },
    .state_size = sizeof(struct nm_ikev2_state),
    .seal = seal,
    .open = open_datagram,
    .observe = nm_ikev2_observe,
};
