/* Hashes, ciphers and the key schedule. What libcrypto is slow to look up is kept. */
#include "crypto/ike_keys.h"

#include "base/memory.h"

#include <limits.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

static const struct {
    uint64_t number;
    const char *name;
} hashes[] = { { 1, "MD5" }, { 2, "SHA1" }, { 4, "SHA256" }, { 5, "SHA384" }, { 6, "SHA512" } };

static const struct {
    uint64_t number, key_bits; /* 0 bits: the transform states no length */
    const char *name;
} ciphers[] = {
    { 5, 0, "DES-EDE3-CBC" },       { 7, 0, "AES-128-CBC" },        { 7, 128, "AES-128-CBC" },
    { 7, 192, "AES-192-CBC" },      { 7, 256, "AES-256-CBC" },      { 8, 128, "CAMELLIA-128-CBC" },
    { 8, 192, "CAMELLIA-192-CBC" }, { 8, 256, "CAMELLIA-256-CBC" },
};

static _Thread_local struct {
    EVP_MD *hashes[NM_COUNT(hashes)];
    EVP_CIPHER *ciphers[NM_COUNT(ciphers)];
    EVP_MD_CTX *digest;
    EVP_CIPHER_CTX *cipher;
    EVP_MAC_CTX *hmac;
    const EVP_MD *hmac_hash;
} kept;

const EVP_MD *nm_ike_find_hash(uint64_t number)
{
    for (size_t i = 0; i < NM_COUNT(hashes); i++) {
        if (hashes[i].number != number)
            continue;
        if (kept.hashes[i] == NULL)
            kept.hashes[i] = EVP_MD_fetch(NULL, hashes[i].name, NULL);
        return kept.hashes[i];
    }
    return NULL;
}

const EVP_CIPHER *nm_ike_find_cipher(uint64_t number, uint64_t key_bits)
{
    for (size_t i = 0; i < NM_COUNT(ciphers); i++) {
        if (ciphers[i].number != number || ciphers[i].key_bits != key_bits)
            continue;
        if (kept.ciphers[i] == NULL)
            kept.ciphers[i] = EVP_CIPHER_fetch(NULL, ciphers[i].name, NULL);
        return kept.ciphers[i];
    }
    return NULL;
}

struct nm_ike_secret nm_ike_digest(const EVP_MD *hash, const struct nm_span *parts, size_t count)
{
    struct nm_ike_secret digest = { 0 };
    unsigned size = 0;
    if (kept.digest == NULL)
        kept.digest = EVP_MD_CTX_new();
    bool done = kept.digest != NULL && EVP_DigestInit_ex(kept.digest, hash, NULL);
    for (size_t i = 0; done && i < count; i++)
        done = EVP_DigestUpdate(kept.digest, parts[i].bytes, parts[i].size);
    if (done && EVP_DigestFinal_ex(kept.digest, digest.bytes, &size))
        digest.size = size;
    return digest;
}

static bool start_hmac(const EVP_MD *hash, struct nm_span key)
{
    if (kept.hmac == NULL) {
        EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
        kept.hmac = hmac != NULL ? EVP_MAC_CTX_new(hmac) : NULL;
        EVP_MAC_free(hmac);
    }
    const OSSL_PARAM choice[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)EVP_MD_get0_name(hash), 0),
        OSSL_PARAM_construct_end(),
    };
    /* To libcrypto, a null key means the one before. */
    const uint8_t *key_bytes = key.size > 0 ? key.bytes : (const uint8_t *)"";
    bool started = kept.hmac != NULL && EVP_MAC_init(kept.hmac, key_bytes, key.size,
                                                     hash == kept.hmac_hash ? NULL : choice);
    kept.hmac_hash = started ? hash : NULL;
    return started;
}

struct nm_ike_secret nm_ike_prf(const EVP_MD *hash, struct nm_span key, const struct nm_span *parts,
                                size_t count)
{
    struct nm_ike_secret mac = { 0 };
    bool done = start_hmac(hash, key);
    for (size_t i = 0; done && i < count; i++)
        done = EVP_MAC_update(kept.hmac, parts[i].bytes, parts[i].size);
    if (!done || !EVP_MAC_final(kept.hmac, mac.bytes, &mac.size, sizeof mac.bytes))
        mac.size = 0;
    return mac;
}

/* SKEYID_e itself where it is long enough, and else the prf fed back into itself. */
static struct nm_ike_secret cipher_key(const EVP_MD *hash, struct nm_ike_secret skeyid_e,
                                       size_t size)
{
    if (skeyid_e.size >= size) {
        skeyid_e.size = size;
        return skeyid_e;
    }
    struct nm_ike_secret key = { 0 }, block = { .size = 1 };
    while (key.size < size) {
        block = nm_ike_prf(hash, nm_ike_span(&skeyid_e), NM_IKE_PARTS(nm_ike_span(&block)));
        if (block.size == 0)
            return block;
        size_t taken = NM_MIN(block.size, size - key.size);
        memcpy(key.bytes + key.size, block.bytes, taken);
        key.size += taken;
    }
    return key;
}

struct nm_ike_keys nm_ike_schedule(const EVP_MD *hash, struct nm_ike_secret skeyid,
                                   struct nm_span shared, struct nm_span cookies, size_t key_size)
{
    struct nm_ike_keys keys = { .skeyid = skeyid };
    struct nm_ike_secret *chain[] = { &keys.skeyid_d, &keys.skeyid_a, &keys.skeyid_e };
    struct nm_span before = { 0 };
    for (size_t i = 0; i < NM_COUNT(chain); i++) {
        const uint8_t place = (uint8_t)i;
        *chain[i] = nm_ike_prf(hash, nm_ike_span(&skeyid),
                               NM_IKE_PARTS(before, shared, cookies, nm_span_of(&place, 1)));
        before = nm_ike_span(chain[i]);
    }
    keys.cipher_key = cipher_key(hash, keys.skeyid_e, NM_MIN(key_size, sizeof skeyid.bytes));
    return keys;
}

bool nm_ike_crypt(const EVP_CIPHER *cipher, const struct nm_ike_secret *key,
                  const struct nm_ike_secret *iv, bool encrypt, uint8_t *bytes, size_t size)
{
    int written = 0;
    size -= size % (size_t)EVP_CIPHER_get_block_size(cipher);
    if (kept.cipher == NULL)
        kept.cipher = EVP_CIPHER_CTX_new();
    return kept.cipher != NULL && size <= INT_MAX &&
           EVP_CipherInit_ex2(kept.cipher, cipher, key->bytes, iv->bytes, encrypt, NULL) &&
           EVP_CIPHER_CTX_set_padding(kept.cipher, 0) &&
           EVP_CipherUpdate(kept.cipher, bytes, &written, bytes, (int)size);
}
