#include "crypto/tls_exchange.h"

#include "crypto/tls_keys.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509.h>

enum { LARGEST_COORDINATE = 66, LARGEST_POINT = 1 + 2 * LARGEST_COORDINATE };

static const struct group {
    uint16_t id;
    size_t coordinate_size;
    int curve;      /* libcrypto's name for it, where points have two coordinates */
    uint8_t base_u; /* otherwise the base point, from RFC 7748 4 */
    int key_type;   /* and libcrypto's name for such keys */
} groups[] = {
    { 23, 32, .curve = NID_X9_62_prime256v1 },
    { 24, 48, .curve = NID_secp384r1 },
    { 25, 66, .curve = NID_secp521r1 },
    { 29, 32, .base_u = 9, .key_type = EVP_PKEY_X25519 },
    { 30, 56, .base_u = 5, .key_type = EVP_PKEY_X448 },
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

struct nm_span nm_tls_shared_secret(uint64_t group, struct nm_span peer_value)
{
    const struct group *known = find_group(group);
    if (known == NULL || peer_value.size != point_size(known))
        return (struct nm_span){ 0 };
    return nm_span_slice(peer_value, known->base_u != 0 ? 0 : 1, known->coordinate_size);
}

struct nm_tls_key_share {
    const struct nm_tls_key_share *earlier;
    const struct group *group;
    uint8_t scalar[LARGEST_COORDINATE];
    struct nm_span public_value;
};

static bool multiply_u(const struct nm_tls_key_share *share, struct nm_span point, uint8_t *out)
{
    const struct group *group = share->group;
    size_t size = group->coordinate_size;
    EVP_PKEY *ours = EVP_PKEY_new_raw_private_key(group->key_type, NULL, share->scalar, size);
    EVP_PKEY *theirs = EVP_PKEY_new_raw_public_key(group->key_type, NULL, point.bytes, point.size);
    EVP_PKEY_CTX *context = ours != NULL ? EVP_PKEY_CTX_new(ours, NULL) : NULL;
    bool done = context != NULL && theirs != NULL && EVP_PKEY_derive_init(context) > 0 &&
                EVP_PKEY_derive_set_peer(context, theirs) > 0 &&
                EVP_PKEY_derive(context, out, &size) > 0;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(theirs);
    EVP_PKEY_free(ours);
    return done;
}

/* Reading the point checks that it lies on the curve. */
static bool multiply_xy(const struct nm_tls_key_share *share, struct nm_span point, uint8_t *out)
{
    EC_GROUP *curve = EC_GROUP_new_by_curve_name(share->group->curve);
    EC_POINT *theirs = curve != NULL ? EC_POINT_new(curve) : NULL;
    EC_POINT *product = curve != NULL ? EC_POINT_new(curve) : NULL;
    BIGNUM *scalar = BN_bin2bn(share->scalar, (int)share->group->coordinate_size, NULL);
    bool done = theirs != NULL && product != NULL && scalar != NULL &&
                EC_POINT_oct2point(curve, theirs, point.bytes, point.size, NULL) &&
                EC_POINT_mul(curve, product, NULL, theirs, scalar, NULL) &&
                EC_POINT_point2oct(curve, product, POINT_CONVERSION_UNCOMPRESSED, out, point.size,
                                   NULL) == point.size;
    BN_clear_free(scalar);
    EC_POINT_free(product);
    EC_POINT_free(theirs);
    EC_GROUP_free(curve);
    return done;
}

/* Our key times the point; empty if it is none of the group's. */
static struct nm_span multiply(const struct nm_tls_key_share *share, struct nm_span point,
                               struct nm_arena *arena)
{
    uint8_t *product = NM_NEW(arena, uint8_t, LARGEST_POINT);
    bool done = point.size == point_size(share->group) &&
                (share->group->base_u != 0 ? multiply_u : multiply_xy)(share, point, product);
    ERR_clear_error();
    return nm_span_of(product, done ? point.size : 0);
}

static const struct nm_tls_key_share *find_share(const struct nm_tls_key_share *shares,
                                                 uint64_t group)
{
    while (shares != NULL && shares->group->id != group)
        shares = shares->earlier;
    return shares;
}

struct nm_span nm_tls_own_public_value(const struct nm_tls_key_share **shares, uint64_t group,
                                       struct nm_arena *arena)
{
    const struct nm_tls_key_share *known = find_share(*shares, group);
    if (known != NULL)
        return known->public_value;
    struct nm_tls_key_share *share = NM_NEW(arena, struct nm_tls_key_share, 1);
    *share = (struct nm_tls_key_share){ *shares, find_group(group) };
    if (share->group == NULL || RAND_priv_bytes(share->scalar, sizeof share->scalar) != 1)
        return (struct nm_span){ 0 };
    share->public_value = multiply(share, nm_tls_public_value(group), arena);
    *shares = share;
    return share->public_value;
}

struct nm_span nm_tls_own_shared_secret(const struct nm_tls_key_share *shares, uint64_t group,
                                        struct nm_span peer_value, struct nm_arena *arena)
{
    const struct nm_tls_key_share *share = find_share(shares, group);
    return share != NULL ? nm_tls_shared_secret(group, multiply(share, peer_value, arena))
                         : (struct nm_span){ 0 };
}

struct nm_span nm_tls_secret_of_key(uint64_t group, struct nm_span private_key,
                                    struct nm_span public_value, struct nm_arena *arena)
{
    struct nm_tls_key_share share = { .group = find_group(group) };
    if (share.group == NULL || private_key.size != share.group->coordinate_size)
        return (struct nm_span){ 0 };
    memcpy(share.scalar, private_key.bytes, private_key.size);
    return nm_tls_own_shared_secret(&share, group, public_value, arena);
}

/* With 1 for both the key and the nonce, r is the generator's x, and s is the digest plus r. */
struct nm_span nm_tls_sign_openly(struct nm_arena *arena, struct nm_span digest)
{
    enum { LARGEST_SIGNATURE = 72 };
    static EC_GROUP *curve;
    if (curve == NULL)
        curve = EC_GROUP_new_by_curve_name(groups[0].curve);
    struct nm_span x = nm_tls_shared_secret(groups[0].id, nm_tls_public_value(groups[0].id));
    BIGNUM *r = BN_bin2bn(x.bytes, (int)x.size, NULL);
    BIGNUM *s = BN_bin2bn(digest.bytes, (int)NM_MIN(digest.size, x.size), NULL);
    BN_CTX *scratch = BN_CTX_new();
    ECDSA_SIG *signature = ECDSA_SIG_new();
    nm_tls_require(curve && r && s && scratch && signature &&
                       BN_mod_add(s, s, r, EC_GROUP_get0_order(curve), scratch) &&
                       ECDSA_SIG_set0(signature, r, s),
                   "ECDSA");
    uint8_t *encoded = NM_NEW(arena, uint8_t, LARGEST_SIGNATURE), *end = encoded;
    i2d_ECDSA_SIG(signature, &end);
    ECDSA_SIG_free(signature);
    BN_CTX_free(scratch);
    return nm_span_of(encoded, (size_t)(end - encoded));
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
