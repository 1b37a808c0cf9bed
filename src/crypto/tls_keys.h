/* Cipher suites, and the key derivations of TLS 1.2 and 1.3 over libcrypto's HMAC and ciphers.
 * Contexts are made once and kept, so only one thread may call these. */
#ifndef NM_CRYPTO_TLS_KEYS_H
#define NM_CRYPTO_TLS_KEYS_H

#include "base/error.h"
#include "base/span.h"

#include <openssl/types.h>

enum {
    NM_TLS_MAX_HASH = 48,
    NM_TLS_MAX_KEY = 32,
    NM_TLS_NONCE_SIZE = 12,
    NM_TLS_TAG_SIZE = 16,
};

enum nm_tls_hash { NM_TLS_SHA256, NM_TLS_SHA384, NM_TLS_HASHES };
enum nm_tls_aead {
    NM_TLS_AES_128_GCM,
    NM_TLS_AES_256_GCM,
    NM_TLS_CHACHA20,
    NM_TLS_AES_128_CCM_8,
    NM_TLS_AEADS
};

struct nm_tls_suite {
    uint16_t id;
    enum nm_tls_aead aead;
    enum nm_tls_hash hash;
    bool is_pre_shared; /* its premaster secret is made of the param `psk` */
};

/* A secret or a digest. Its size is 0 when it is not known. */
struct nm_tls_secret {
    uint8_t bytes[NM_TLS_MAX_HASH];
    size_t size;
};

static inline struct nm_span nm_tls_secret_span(const struct nm_tls_secret *secret)
{
    return nm_span_of(secret->bytes, secret->size);
}

/* NULL for a suite that we cannot run. */
const struct nm_tls_suite *nm_tls_suite(uint64_t id);
size_t nm_tls_hash_size(enum nm_tls_hash hash);
size_t nm_tls_key_size(enum nm_tls_aead aead);
size_t nm_tls_tag_size(enum nm_tls_aead aead);

/* Ends the program unless `done`. Given sound arguments, libcrypto fails only for want of memory or
 * of the algorithm. */
void nm_tls_require(bool done, const char *algorithm);

/* Ready for a key and an IV. The caller keeps it. */
EVP_CIPHER_CTX *nm_tls_cipher_context(const char *name);

struct nm_tls_secret nm_tls_digest(enum nm_tls_hash hash, const struct nm_span *parts,
                                   size_t count);

/* With a salt as its key, this is HKDF-Extract. */
struct nm_tls_secret nm_tls_hmac(enum nm_tls_hash hash, struct nm_span key, struct nm_span data);
struct nm_tls_secret nm_tls_hmac_of_parts(enum nm_tls_hash hash, struct nm_span key,
                                          const struct nm_span *parts, size_t count);

/* RFC 5246 5. */
void nm_tls_prf(enum nm_tls_hash hash, struct nm_span secret, const char *label,
                struct nm_span seed, uint8_t *out, size_t size);

/* HKDF-Expand-Label of RFC 8446 7.1, for a size no greater than the hash's. */
struct nm_tls_secret nm_tls_expand(enum nm_tls_hash hash, const struct nm_tls_secret *secret,
                                   const char *label, struct nm_span context, size_t size);

/* The next stage of that schedule: the early secret when `stage` is NULL, then the handshake
 * secret, then the master secret. An empty input stands for zeroes. */
struct nm_tls_secret nm_tls_next_stage(enum nm_tls_hash hash, const struct nm_tls_secret *stage,
                                       struct nm_span input);

struct nm_tls_sealing {
    enum nm_tls_aead aead;
    const uint8_t *key;
    uint8_t nonce[NM_TLS_NONCE_SIZE];
    struct nm_span associated;
};

/* In place. The tag follows the `size` bytes of text. */
void nm_tls_encrypt(const struct nm_tls_sealing *sealing, uint8_t *text, size_t size);
NM_MUST_USE bool nm_tls_decrypt(const struct nm_tls_sealing *sealing, uint8_t *text, size_t size);

#endif
