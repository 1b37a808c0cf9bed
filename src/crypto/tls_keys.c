#include "crypto/tls_keys.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

static const struct nm_tls_suite suites[] = {
    { 0x1301, NM_TLS_AES_128_GCM, NM_TLS_SHA256 }, /* TLS 1.3 */
    { 0x1302, NM_TLS_AES_256_GCM, NM_TLS_SHA384 },
    { 0x1303, NM_TLS_CHACHA20, NM_TLS_SHA256 },
    { 0xc02f, NM_TLS_AES_128_GCM, NM_TLS_SHA256 }, /* ECDHE_RSA */
    { 0xc030, NM_TLS_AES_256_GCM, NM_TLS_SHA384 },
    { 0xcca8, NM_TLS_CHACHA20, NM_TLS_SHA256 },
    { 0xc02b, NM_TLS_AES_128_GCM, NM_TLS_SHA256 }, /* ECDHE_ECDSA */
    { 0xc02c, NM_TLS_AES_256_GCM, NM_TLS_SHA384 },
    { 0xcca9, NM_TLS_CHACHA20, NM_TLS_SHA256 },
    { 0x009c, NM_TLS_AES_128_GCM, NM_TLS_SHA256 }, /* RSA */
    { 0x009d, NM_TLS_AES_256_GCM, NM_TLS_SHA384 },
    { 0x009e, NM_TLS_AES_128_GCM, NM_TLS_SHA256 }, /* DHE_RSA: only with a key log */
    { 0x009f, NM_TLS_AES_256_GCM, NM_TLS_SHA384 },
    { 0xccaa, NM_TLS_CHACHA20, NM_TLS_SHA256 },
    { 0xc0ae, NM_TLS_AES_128_CCM_8, NM_TLS_SHA256 },     /* ECDHE_ECDSA */
    { 0x00a8, NM_TLS_AES_128_GCM, NM_TLS_SHA256, true }, /* PSK */
    { 0x00a9, NM_TLS_AES_256_GCM, NM_TLS_SHA384, true },
    { 0xccab, NM_TLS_CHACHA20, NM_TLS_SHA256, true },
    { 0xc0a8, NM_TLS_AES_128_CCM_8, NM_TLS_SHA256, true },
};

struct algorithm {
    const char *name;
    size_t size;
};

static const struct algorithm hashes[NM_TLS_HASHES] = { { "SHA256", 32 }, { "SHA384", 48 } };
static const struct algorithm aeads[NM_TLS_AEADS] = {
    { "AES-128-GCM", 16 },
    { "AES-256-GCM", 32 },
    { "ChaCha20-Poly1305", 32 },
    { "AES-128-CCM", 16 },
};

void nm_tls_require(bool done, const char *algorithm)
{
    if (done)
        return;
    fprintf(stderr, "nearmiss: libcrypto cannot run %s\n", algorithm);
    exit(3);
}

const struct nm_tls_suite *nm_tls_suite(uint64_t id)
{
    for (size_t i = 0; i < NM_COUNT(suites); i++)
        if (suites[i].id == id)
            return &suites[i];
    return NULL;
}

size_t nm_tls_hash_size(enum nm_tls_hash hash)
{
    return hashes[hash].size;
}

size_t nm_tls_key_size(enum nm_tls_aead aead)
{
    return aeads[aead].size;
}

size_t nm_tls_tag_size(enum nm_tls_aead aead)
{
    return aead == NM_TLS_AES_128_CCM_8 ? 8 : NM_TLS_TAG_SIZE;
}

struct nm_tls_secret nm_tls_digest(enum nm_tls_hash hash, const struct nm_span *parts, size_t count)
{
    static EVP_MD *fetched[NM_TLS_HASHES];
    static EVP_MD_CTX *context;
    if (fetched[hash] == NULL)
        fetched[hash] = EVP_MD_fetch(NULL, hashes[hash].name, NULL);
    if (context == NULL)
        context = EVP_MD_CTX_new();
    struct nm_tls_secret digest = { .size = hashes[hash].size };
    bool done = context && fetched[hash] && EVP_DigestInit_ex(context, fetched[hash], NULL);
    for (size_t i = 0; done && i < count; i++)
        done = EVP_DigestUpdate(context, parts[i].bytes, parts[i].size);
    nm_tls_require(done && EVP_DigestFinal_ex(context, digest.bytes, NULL), hashes[hash].name);
    return digest;
}

static EVP_MAC_CTX *hmac_context(enum nm_tls_hash hash)
{
    static EVP_MAC_CTX *contexts[NM_TLS_HASHES];
    if (contexts[hash] != NULL)
        return contexts[hash];
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    contexts[hash] = hmac == NULL ? NULL : EVP_MAC_CTX_new(hmac);
    EVP_MAC_free(hmac);
    OSSL_PARAM digest[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)hashes[hash].name, 0),
        OSSL_PARAM_END,
    };
    nm_tls_require(contexts[hash] != NULL && EVP_MAC_CTX_set_params(contexts[hash], digest),
                   "HMAC");
    return contexts[hash];
}

struct nm_tls_secret nm_tls_hmac_of_parts(enum nm_tls_hash hash, struct nm_span key,
                                          const struct nm_span *parts, size_t count)
{
    EVP_MAC_CTX *context = hmac_context(hash);
    struct nm_tls_secret mac = { 0 };
    /* A NULL key would mean the one used last. */
    bool done = EVP_MAC_init(context, key.size > 0 ? key.bytes : mac.bytes, key.size, NULL);
    for (size_t i = 0; done && i < count; i++)
        done = EVP_MAC_update(context, parts[i].bytes, parts[i].size);
    nm_tls_require(done && EVP_MAC_final(context, mac.bytes, &mac.size, sizeof mac.bytes), "HMAC");
    return mac;
}

struct nm_tls_secret nm_tls_hmac(enum nm_tls_hash hash, struct nm_span key, struct nm_span data)
{
    return nm_tls_hmac_of_parts(hash, key, &data, 1);
}

void nm_tls_prf(enum nm_tls_hash hash, struct nm_span secret, const char *label,
                struct nm_span seed, uint8_t *out, size_t size)
{
    struct nm_tls_secret chain = { 0 };
    struct nm_span parts[] = { { chain.bytes, hashes[hash].size }, nm_span_of_text(label), seed };
    for (size_t at = 0; at < size; at += hashes[hash].size) {
        chain = at == 0 ? nm_tls_hmac_of_parts(hash, secret, parts + 1, 2)
                        : nm_tls_hmac(hash, secret, nm_tls_secret_span(&chain));
        struct nm_tls_secret block = nm_tls_hmac_of_parts(hash, secret, parts, NM_COUNT(parts));
        memcpy(out + at, block.bytes, NM_MIN(block.size, size - at));
    }
}

struct nm_tls_secret nm_tls_expand(enum nm_tls_hash hash, const struct nm_tls_secret *secret,
                                   const char *label, struct nm_span context, size_t size)
{
    const struct nm_span prefix = NM_SPAN("tls13 "), first_block = NM_SPAN("\x01");
    const uint8_t sizes[] = { 0, (uint8_t)size, (uint8_t)(prefix.size + strlen(label)) };
    const uint8_t context_size = (uint8_t)context.size;
    const struct nm_span info[] = {
        { sizes, sizeof sizes }, prefix,  nm_span_of_text(label),
        { &context_size, 1 },    context, first_block,
    };
    struct nm_tls_secret out =
        nm_tls_hmac_of_parts(hash, nm_tls_secret_span(secret), info, NM_COUNT(info));
    out.size = size;
    return out;
}

struct nm_tls_secret nm_tls_next_stage(enum nm_tls_hash hash, const struct nm_tls_secret *stage,
                                       struct nm_span input)
{
    const struct nm_tls_secret zeroes = { .size = hashes[hash].size };
    struct nm_tls_secret salt = zeroes;
    if (stage != NULL) {
        struct nm_tls_secret of_nothing = nm_tls_digest(hash, NULL, 0);
        salt = nm_tls_expand(hash, stage, "derived", nm_tls_secret_span(&of_nothing), zeroes.size);
    }
    return nm_tls_hmac(hash, nm_tls_secret_span(&salt),
                       input.size > 0 ? input : nm_tls_secret_span(&zeroes));
}

EVP_CIPHER_CTX *nm_tls_cipher_context(const char *name)
{
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, name, NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    nm_tls_require(cipher && context && EVP_CipherInit_ex2(context, cipher, NULL, NULL, 1, NULL),
                   name);
    EVP_CIPHER_free(cipher);
    return context;
}

/* CCM must know every size before its key, and checks its tag as it decrypts. */
static bool run_cipher(const struct nm_tls_sealing *sealing, bool encrypting, uint8_t *text,
                       size_t size)
{
    static EVP_CIPHER_CTX *contexts[NM_TLS_AEADS];
    if (contexts[sealing->aead] == NULL)
        contexts[sealing->aead] = nm_tls_cipher_context(aeads[sealing->aead].name);
    EVP_CIPHER_CTX *context = contexts[sealing->aead];
    bool is_ccm = sealing->aead == NM_TLS_AES_128_CCM_8;
    int written, tag_size = (int)nm_tls_tag_size(sealing->aead);
    struct nm_span associated = sealing->associated;
    uint8_t *tag = text + size;
    if (is_ccm &&
        !(EVP_CipherInit_ex2(context, NULL, NULL, NULL, encrypting, NULL) &&
          EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, NM_TLS_NONCE_SIZE, NULL) &&
          EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, tag_size, NULL)))
        return false;
    return EVP_CipherInit_ex2(context, NULL, sealing->key, sealing->nonce, encrypting, NULL) &&
           (encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, tag_size, tag) > 0) &&
           (!is_ccm || EVP_CipherUpdate(context, NULL, &written, NULL, (int)size)) &&
           EVP_CipherUpdate(context, NULL, &written, associated.bytes, (int)associated.size) &&
           EVP_CipherUpdate(context, text, &written, text, (int)size) &&
           EVP_CipherFinal_ex(context, tag, &written) > 0 &&
           (!encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, tag_size, tag) > 0);
}

void nm_tls_encrypt(const struct nm_tls_sealing *sealing, uint8_t *text, size_t size)
{
    nm_tls_require(run_cipher(sealing, true, text, size), aeads[sealing->aead].name);
}

bool nm_tls_decrypt(const struct nm_tls_sealing *sealing, uint8_t *text, size_t size)
{
    return run_cipher(sealing, false, text, size);
}
