/* IKEv1's algorithms and key schedule, over libcrypto. */
#ifndef NM_CRYPTO_IKE_KEYS_H
#define NM_CRYPTO_IKE_KEYS_H

#include "base/error.h"
#include "base/span.h"

#include <openssl/types.h>

enum { NM_IKE_MAX_SECRET = 64, NM_IKE_MAX_GROUP_SIZE = 1024 };

/* A key, a digest or an IV. It is empty when it is not known. */
struct nm_ike_secret {
    uint8_t bytes[NM_IKE_MAX_SECRET];
    size_t size;
};

static inline struct nm_span nm_ike_span(const struct nm_ike_secret *secret)
{
    return nm_span_of(secret->bytes, secret->size);
}

/* Expands to two arguments: an array of these spans, and its length. */
#define NM_IKE_PARTS(...)                                                                          \
    (const struct nm_span[]){ __VA_ARGS__ },                                                       \
        sizeof((const struct nm_span[]){ __VA_ARGS__ }) / sizeof(struct nm_span)

/* By the numbers of RFC 2409 appendix A; NULL for one that we lack. Nobody frees them. */
const EVP_MD *nm_ike_find_hash(uint64_t number);
const EVP_CIPHER *nm_ike_find_cipher(uint64_t number, uint64_t key_bits);

/* Of the parts, joined. */
struct nm_ike_secret nm_ike_digest(const EVP_MD *hash, const struct nm_span *parts, size_t count);
struct nm_ike_secret nm_ike_prf(const EVP_MD *hash, struct nm_span key, const struct nm_span *parts,
                                size_t count);

struct nm_ike_keys {
    struct nm_ike_secret skeyid, skeyid_d, skeyid_a, skeyid_e;
    struct nm_ike_secret cipher_key;
};

/* RFC 2409 section 5 and appendix B: all the other keys, from SKEYID and g^xy. */
struct nm_ike_keys nm_ike_schedule(const EVP_MD *hash, struct nm_ike_secret skeyid,
                                   struct nm_span shared, struct nm_span cookies, size_t key_size);

/* CBC in place, over the whole blocks; a remainder is left as it is. */
NM_MUST_USE bool nm_ike_crypt(const EVP_CIPHER *cipher, const struct nm_ike_secret *key,
                              const struct nm_ike_secret *iv, bool encrypt, uint8_t *bytes,
                              size_t size);

/* The size of a group's public values, or 0 for an unknown group. */
size_t nm_ike_group_size(uint64_t group);

/* Our g^x, for the fixed exponent. Empty for a group that is not MODP. */
struct nm_span nm_ike_public_value(uint64_t group);

/* g^xy, in `room`. Empty if it cannot be had. An empty exponent is the fixed one. */
struct nm_span nm_ike_shared_secret(uint64_t group, struct nm_span theirs, struct nm_span exponent,
                                    uint8_t room[static NM_IKE_MAX_GROUP_SIZE]);

#endif
