/* Packet protection: RFC 4253 6, RFC 4344 4, RFC 5647 7, RFC 6668, and OpenSSH's ChaCha20-Poly1305
 * and encrypt-then-MAC. Contexts are made once and kept, so only one thread may call these. */
#include "crypto/reading.h"
#include "crypto/ssh_state.h"

#include <openssl/evp.h>

enum { BLOCK_SIZE = 16, HMAC_SIZE = 32, CHACHA_KEY_SIZE = 32 };

enum mode { CTR_AND_MAC, CTR_THEN_MAC, GCM, CHACHA };

struct nm_ssh_suite {
    const char *cipher, *mac; /* no MAC: it has its own */
    enum mode mode;
    const char *stream; /* libcrypto's name for it */
    enum nm_tls_aead aead;
};

static const struct nm_ssh_suite suites[] = {
    { "aes128-ctr", "hmac-sha2-256", CTR_AND_MAC, "AES-128-CTR" },
    { "aes256-ctr", "hmac-sha2-256", CTR_AND_MAC, "AES-256-CTR" },
    { "aes128-ctr", "hmac-sha2-256-etm@openssh.com", CTR_THEN_MAC, "AES-128-CTR" },
    { "aes256-ctr", "hmac-sha2-256-etm@openssh.com", CTR_THEN_MAC, "AES-256-CTR" },
    { "aes128-gcm@openssh.com", NULL, GCM, .aead = NM_TLS_AES_128_GCM },
    { "aes256-gcm@openssh.com", NULL, GCM, .aead = NM_TLS_AES_256_GCM },
    { "chacha20-poly1305@openssh.com", NULL, CHACHA, "ChaCha20" },
};

const struct nm_ssh_suite *nm_ssh_suite(struct nm_span cipher, struct nm_span mac)
{
    for (size_t i = 0; i < NM_COUNT(suites); i++)
        if (nm_span_equal(cipher, nm_span_of_text(suites[i].cipher)) &&
            (suites[i].mac == NULL || nm_span_equal(mac, nm_span_of_text(suites[i].mac))))
            return &suites[i];
    return NULL;
}

bool nm_ssh_length_is_apart(const struct nm_ssh_cipher *cipher)
{
    return cipher->suite != NULL && cipher->suite->mode != CTR_AND_MAC;
}

static size_t tag_size(const struct nm_ssh_suite *suite)
{
    return suite->mac != NULL ? HMAC_SIZE : NM_TLS_TAG_SIZE;
}

static void run_stream(const struct nm_ssh_suite *suite, const uint8_t *key, const uint8_t *iv,
                       uint8_t *text, size_t size)
{
    static EVP_CIPHER_CTX *contexts[NM_COUNT(suites)];
    EVP_CIPHER_CTX **context = &contexts[suite - suites];
    if (*context == NULL)
        *context = nm_tls_cipher_context(suite->stream);
    int written;
    nm_tls_require(EVP_CipherInit_ex2(*context, NULL, key, iv, 1, NULL) &&
                       EVP_CipherUpdate(*context, text, &written, text, (int)size),
                   suite->stream);
}

/* The first half of the key is for the packet, and the second for its length. */
static void run_chacha(const struct nm_ssh_cipher *cipher, size_t half, uint8_t block,
                       uint8_t *text, size_t size)
{
    uint8_t iv[NM_SSH_IV_SIZE] = { block };
    nm_put_number(iv + sizeof iv - sizeof cipher->sequence, 4, cipher->sequence);
    run_stream(cipher->suite, cipher->key + half * CHACHA_KEY_SIZE, iv, text, size);
}

static void advance(uint8_t *counter, size_t width, uint64_t steps)
{
    for (size_t i = width; i-- > 0 && steps > 0; steps >>= 8) {
        steps += counter[i];
        counter[i] = (uint8_t)steps;
    }
}

/* Encrypts or decrypts, in any mode but GCM. */
static void run_over_packet(struct nm_ssh_cipher *cipher, uint8_t *packet, size_t size)
{
    size_t apart = nm_ssh_length_is_apart(cipher) ? NM_SSH_LENGTH_SIZE : 0;
    if (cipher->suite->mode == CHACHA) {
        run_chacha(cipher, 1, 0, packet, apart);
        run_chacha(cipher, 0, 1, packet + apart, size - apart);
        return;
    }
    run_stream(cipher->suite, cipher->key, cipher->iv, packet + apart, size - apart);
    advance(cipher->iv, sizeof cipher->iv, (size - apart) / BLOCK_SIZE);
}

static struct nm_tls_secret poly1305(const struct nm_ssh_cipher *cipher, struct nm_span packet)
{
    static EVP_MAC_CTX *context;
    if (context == NULL) {
        EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "POLY1305", NULL);
        context = algorithm != NULL ? EVP_MAC_CTX_new(algorithm) : NULL;
        EVP_MAC_free(algorithm);
    }
    uint8_t key[CHACHA_KEY_SIZE] = { 0 };
    run_chacha(cipher, 0, 0, key, sizeof key);
    struct nm_tls_secret tag = { 0 };
    nm_tls_require(context != NULL && EVP_MAC_init(context, key, sizeof key, NULL) &&
                       EVP_MAC_update(context, packet.bytes, packet.size) &&
                       EVP_MAC_final(context, tag.bytes, &tag.size, sizeof tag.bytes),
                   "Poly1305");
    return tag;
}

static struct nm_tls_secret tag_of(const struct nm_ssh_cipher *cipher, const uint8_t *packet,
                                   size_t size)
{
    if (cipher->suite->mode == CHACHA)
        return poly1305(cipher, nm_span_of(packet, size));
    uint8_t sequence[sizeof cipher->sequence];
    nm_put_number(sequence, sizeof sequence, cipher->sequence);
    const struct nm_span parts[] = { { sequence, sizeof sequence }, { packet, size } };
    return nm_tls_hmac_of_parts(NM_TLS_SHA256, nm_span_of(cipher->mac_key, sizeof cipher->mac_key),
                                parts, NM_COUNT(parts));
}

static struct nm_tls_sealing next_sealing(struct nm_ssh_cipher *cipher, const uint8_t *packet)
{
    enum { FIXED_SIZE = 4 };
    struct nm_tls_sealing sealing = { .aead = cipher->suite->aead,
                                      .key = cipher->key,
                                      .associated = { packet, NM_SSH_LENGTH_SIZE } };
    memcpy(sealing.nonce, cipher->iv, sizeof sealing.nonce);
    advance(cipher->iv + FIXED_SIZE, sizeof sealing.nonce - FIXED_SIZE, 1);
    return sealing;
}

void nm_ssh_protect(struct nm_ssh_cipher *cipher, struct nm_span packet, struct nm_buffer *wire)
{
    size_t size = packet.size, tag_bytes = tag_size(cipher->suite);
    uint8_t *text = memcpy(nm_buffer_reserve(wire, size + tag_bytes), packet.bytes, size);
    wire->size += size + tag_bytes;
    if (cipher->suite->mode == GCM) {
        struct nm_tls_sealing sealing = next_sealing(cipher, text);
        nm_tls_encrypt(&sealing, text + NM_SSH_LENGTH_SIZE, size - NM_SSH_LENGTH_SIZE);
        return;
    }
    run_over_packet(cipher, text, size);
    struct nm_tls_secret tag =
        tag_of(cipher, cipher->suite->mode == CTR_AND_MAC ? packet.bytes : text, size);
    memcpy(text + size, tag.bytes, tag_bytes);
}

size_t nm_ssh_protected_size(const struct nm_ssh_cipher *cipher, struct nm_span wire)
{
    uint8_t length[NM_SSH_LENGTH_SIZE];
    memcpy(length, wire.bytes, sizeof length);
    if (cipher->suite->mode == CHACHA)
        run_chacha(cipher, 1, 0, length, sizeof length);
    else if (cipher->suite->mode == CTR_AND_MAC)
        run_stream(cipher->suite, cipher->key, cipher->iv, length, sizeof length);
    struct nm_cursor cursor = nm_cursor_over(nm_span_of(length, sizeof length));
    return sizeof length + nm_take_number(&cursor, sizeof length) + tag_size(cipher->suite);
}

bool nm_ssh_unprotect(struct nm_ssh_cipher *cipher, struct nm_span wire, struct nm_buffer *plain)
{
    size_t size = wire.size - tag_size(cipher->suite);
    uint8_t *text = memcpy(nm_buffer_reserve(plain, wire.size), wire.bytes, wire.size);
    bool is_genuine;
    if (cipher->suite->mode == GCM) {
        struct nm_tls_sealing sealing = next_sealing(cipher, text);
        is_genuine = nm_tls_decrypt(&sealing, text + NM_SSH_LENGTH_SIZE, size - NM_SSH_LENGTH_SIZE);
    } else {
        run_over_packet(cipher, text, size);
        struct nm_tls_secret tag =
            tag_of(cipher, cipher->suite->mode == CTR_AND_MAC ? text : wire.bytes, size);
        is_genuine = nm_span_ends_with(wire, nm_tls_secret_span(&tag));
    }
    plain->size += is_genuine ? size : 0;
    return is_genuine;
}
