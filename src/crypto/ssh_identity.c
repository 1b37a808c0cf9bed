/* The user's Ed25519 key (RFC 8709): the one in the param `key`, or else a public one of ours. */
#include "crypto/reading.h"
#include "crypto/ssh_state.h"
#include "protocol/base64.h"
#include "protocol/model.h"

#include <ctype.h>
#include <openssl/evp.h>

enum { KEY_SIZE = 32, SIGNATURE_SIZE = 64 };

static const struct nm_span default_seed = NM_SPAN_INIT("nearmiss: a key that all may use");

/* The base64 in a key file, or in its lines joined. */
static struct nm_span decode_file(struct nm_arena *arena, struct nm_span text)
{
    const struct nm_span opening = NM_SPAN("KEY-----");
    if (nm_span_find(text, NM_SPAN("-----BEGIN")) != NM_NOT_FOUND)
        text = nm_span_slice(text, nm_span_find(text, opening) + opening.size, SIZE_MAX);
    uint8_t *digits = NM_NEW(arena, uint8_t, text.size + 1);
    size_t count = 0;
    for (size_t i = 0; i < text.size && text.bytes[i] != '-'; i++)
        if (!isspace(text.bytes[i]))
            digits[count++] = text.bytes[i];
    struct nm_span decoded;
    return nm_base64_decode(arena, nm_span_of(digits, count), &decoded) ? decoded : NM_SPAN("");
}

/* From OpenSSH's own format, with no passphrase. */
static struct nm_span seed_in_file(struct nm_arena *arena, struct nm_span text)
{
    struct nm_cursor file = nm_cursor_over(decode_file(arena, text));
    nm_take(&file, sizeof "openssh-key-v1");
    bool is_clear = nm_span_equal(nm_take_vector(&file, NM_SSH_LENGTH_SIZE), NM_SPAN("none"));
    nm_take_vector(&file, NM_SSH_LENGTH_SIZE); /* key derivation */
    nm_take_vector(&file, NM_SSH_LENGTH_SIZE); /* its options */
    nm_take(&file, 4);                         /* number of keys */
    nm_take_vector(&file, NM_SSH_LENGTH_SIZE); /* public key */
    struct nm_cursor key = nm_cursor_over(nm_take_vector(&file, NM_SSH_LENGTH_SIZE));
    nm_take(&key, 8); /* check words */
    if (!is_clear ||
        !nm_span_equal(nm_take_vector(&key, NM_SSH_LENGTH_SIZE), NM_SPAN("ssh-ed25519")))
        return NM_SPAN("");
    nm_take_vector(&key, NM_SSH_LENGTH_SIZE); /* public key */
    return nm_span_slice(nm_take_vector(&key, NM_SSH_LENGTH_SIZE), 0, KEY_SIZE);
}

/* Making a key costs as much as signing, so the last one is kept. NULL if it cannot be read. */
static EVP_PKEY *own_key(const struct nm_hook_context *context)
{
    static EVP_PKEY *kept;
    static uint64_t kept_hash;
    const struct nm_param *param = nm_protocol_param(context->protocol, "key");
    struct nm_span text = param != NULL ? param->value : NM_SPAN("");
    uint64_t hash = nm_span_hash(text, 0);
    if (kept != NULL && hash == kept_hash)
        return kept;
    struct nm_span seed = text.size > 0 ? seed_in_file(context->arena, text) : default_seed;
    EVP_PKEY_free(kept);
    kept_hash = hash;
    kept = seed.size == KEY_SIZE
               ? EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed.bytes, seed.size)
               : NULL;
    return kept;
}

struct nm_span nm_ssh_public_key(const struct nm_hook_context *context)
{
    EVP_PKEY *key = own_key(context);
    size_t size = KEY_SIZE;
    uint8_t *bytes = NM_NEW(context->arena, uint8_t, size);
    bool done = key != NULL && EVP_PKEY_get_raw_public_key(key, bytes, &size);
    return nm_span_of(bytes, done ? size : 0);
}

/* RFC 4252 7. A request ends with the key, and we can sign only for our own. */
struct nm_span nm_ssh_sign(const struct nm_hook_context *context, struct nm_span request)
{
    struct nm_span id = ((const struct nm_ssh_state *)context->state)->session_id;
    struct nm_span public_key = nm_ssh_public_key(context);
    if (id.size == 0 || public_key.size == 0 || !nm_span_ends_with(request, public_key))
        return NM_SPAN("");
    size_t size = NM_SSH_LENGTH_SIZE + id.size + request.size, signature_size = SIGNATURE_SIZE;
    uint8_t *data = NM_NEW(context->arena, uint8_t, size);
    uint8_t *signature = NM_NEW(context->arena, uint8_t, signature_size);
    nm_put_number(data, NM_SSH_LENGTH_SIZE, id.size);
    memcpy(mempcpy(data + NM_SSH_LENGTH_SIZE, id.bytes, id.size), request.bytes, request.size);
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    nm_tls_require(signer != NULL &&
                       EVP_DigestSignInit(signer, NULL, NULL, NULL, own_key(context)) &&
                       EVP_DigestSign(signer, signature, &signature_size, data, size),
                   "Ed25519");
    EVP_MD_CTX_free(signer);
    return nm_span_of(signature, signature_size);
}
