#include "crypto/tls_exchange.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509.h>

enum { LARGEST_POINT = 1 + 2 * 66 };

static const struct group {
    uint16_t id;
    size_t coordinate_size;
    int curve;      /* libcrypto's name for it, where points have two coordinates */
    uint8_t base_u; /* otherwise the base point, from RFC 7748 4 */
} groups[] = {
    { 23, 32, .curve = NID_X9_62_prime256v1 },
    { 24, 48, .curve = NID_secp384r1 },
    { 25, 66, .curve = NID_secp521r1 },
    { 29, 32, .base_u = 9 },
    { 30, 56, .base_u = 5 },
};

static const struct group *find_group(uint64_t id)
{
    for (size_t i = 0; i < NM_COUNT(groups); i++)
        if (groups[i].id == id)
            return &groups[i];
    return NULL;
}

static size_t point_size(const struct group *group)
{
    return group->base_u != 0 ? group->coordinate_size : 1 + 2 * group->coordinate_size;
}

static void write_generator(const struct group *group, uint8_t point[LARGEST_POINT])
{
    point[0] = group->base_u;
    EC_GROUP *curve = group->base_u != 0 ? NULL : EC_GROUP_new_by_curve_name(group->curve);
    if (curve != NULL)
        EC_POINT_point2oct(curve, EC_GROUP_get0_generator(curve), POINT_CONVERSION_UNCOMPRESSED,
                           point, LARGEST_POINT, NULL);
    EC_GROUP_free(curve);
}

struct nm_span nm_tls_public_value(uint64_t group)
{
    static uint8_t generators[NM_COUNT(groups)][LARGEST_POINT];
    const struct group *known = find_group(group);
    if (known == NULL)
        return (struct nm_span){ 0 };
    uint8_t *point = generators[known - groups];
    if (point[0] == 0)
        write_generator(known, point);
    return nm_span_of(point, point_size(known));
}

struct nm_span nm_tls_shared_secret(uint64_t group, struct nm_span server_value)
{
    const struct group *known = find_group(group);
    if (known == NULL || server_value.size != point_size(known))
        return (struct nm_span){ 0 };
    return nm_span_slice(server_value, known->base_u != 0 ? 0 : 1, known->coordinate_size);
}

/* Decoding a certificate costs more than all the rest of a handshake, so the last one is kept. */
static EVP_PKEY_CTX *encrypter_for(struct nm_span certificate)
{
    static EVP_PKEY_CTX *kept;
    static uint64_t kept_hash;
    uint64_t hash = nm_span_hash(certificate, 0);
    if (hash == kept_hash)
        return kept;
    EVP_PKEY_CTX_free(kept);
    kept_hash = hash;
    X509 *decoded = d2i_X509(NULL, &certificate.bytes, (long)certificate.size);
    EVP_PKEY *key = decoded == NULL ? NULL : X509_get0_pubkey(decoded);
    kept = key != NULL && EVP_PKEY_is_a(key, "RSA") ? EVP_PKEY_CTX_new(key, NULL) : NULL;
    X509_free(decoded);
    if (kept != NULL && EVP_PKEY_encrypt_init(kept) <= 0) {
        EVP_PKEY_CTX_free(kept);
        kept = NULL;
    }
    ERR_clear_error();
    return kept;
}

struct nm_span nm_tls_rsa_encrypt(struct nm_arena *arena, struct nm_span certificate,
                                  struct nm_span secret)
{
    EVP_PKEY_CTX *encrypter = certificate.size == 0 ? NULL : encrypter_for(certificate);
    if (encrypter == NULL)
        return (struct nm_span){ 0 };
    size_t size = (size_t)EVP_PKEY_get_size(EVP_PKEY_CTX_get0_pkey(encrypter));
    uint8_t *sealed = NM_NEW(arena, uint8_t, size);
    if (EVP_PKEY_encrypt(encrypter, sealed, &size, secret.bytes, secret.size) > 0)
        return nm_span_of(sealed, size);
    ERR_clear_error();
    return (struct nm_span){ 0 };
}
