/* Transforms, Diffie-Hellman and the key schedule: RFC 7296 2.13, 2.14 and 2.18, RFC 5282,
 * RFC 5903, RFC 8031. */
#include "crypto/arguments.h"
#include "crypto/ikev2_state.h"
#include "crypto/reading.h"
#include "crypto/tls_exchange.h"
#include "message/session.h"

#include <openssl/evp.h>

enum { ENCRYPTION = 1, PRF = 2, INTEGRITY = 3, GROUP = 4 };
enum { KEY_LENGTH = 0x800e, TRIPLE_DES = 3, AES_CBC = 12, AES_GCM = 20, X25519 = 31 };

/* The hashes' numbers in IKEv1, by which nm_ike_find_hash knows them. */
static const struct {
    uint64_t hash, prf, integrity;
    size_t checksum_size;
} hmacs[] = {
    { 1, 1, 1, 12 }, { 2, 2, 2, 12 }, { 4, 5, 12, 16 }, { 5, 6, 13, 24 }, { 6, 7, 14, 32 },
};

static void choose_cipher(struct nm_ikev2_suite *suite, uint64_t id, uint64_t key_bits)
{
    enum { V1_TRIPLE_DES = 5, V1_AES = 7, SALT_SIZE = 4, GCM_IV_SIZE = 8, GCM_TAG_SIZE = 16 };
    if (id == AES_GCM && (key_bits == 128 || key_bits == 256)) {
        suite->key_size = key_bits / 8 + SALT_SIZE;
        suite->iv_size = GCM_IV_SIZE;
        suite->checksum_size = GCM_TAG_SIZE;
        suite->integrity = NULL;
        return;
    }
    if (suite->integrity != NULL && (id == AES_CBC || id == TRIPLE_DES))
        suite->cipher = nm_ike_find_cipher(id == AES_CBC ? V1_AES : V1_TRIPLE_DES, key_bits);
    if (suite->cipher == NULL)
        return;
    suite->key_size = (size_t)EVP_CIPHER_get_key_length(suite->cipher);
    suite->iv_size = (size_t)EVP_CIPHER_get_block_size(suite->cipher);
}

struct nm_ikev2_suite nm_ikev2_read_suite(struct nm_span proposal)
{
    uint64_t chosen[GROUP + 1] = { 0 }, key_bits = 0;
    for (struct nm_cursor cursor = nm_cursor_over(proposal); nm_cursor_left(&cursor) > 0;) {
        nm_take(&cursor, 2); /* last, reserved */
        size_t size = nm_take_number(&cursor, 2) - NM_IKEV2_PAYLOAD_HEADER_SIZE;
        struct nm_cursor transform = nm_cursor_over(nm_take(&cursor, size));
        uint64_t type = nm_take_number(&transform, 1);
        nm_take(&transform, 1); /* reserved */
        if (type < NM_COUNT(chosen))
            chosen[type] = nm_take_number(&transform, 2);
        if (type == ENCRYPTION && nm_take_number(&transform, 2) == KEY_LENGTH)
            key_bits = nm_take_number(&transform, 2);
    }
    struct nm_ikev2_suite suite = { .group = chosen[GROUP] };
    for (size_t i = 0; i < NM_COUNT(hmacs); i++) {
        if (hmacs[i].prf == chosen[PRF])
            suite.prf = nm_ike_find_hash(hmacs[i].hash);
        if (hmacs[i].integrity == chosen[INTEGRITY]) {
            suite.integrity = nm_ike_find_hash(hmacs[i].hash);
            suite.checksum_size = hmacs[i].checksum_size;
        }
    }
    if (suite.prf != NULL)
        choose_cipher(&suite, chosen[ENCRYPTION], key_bits);
    return suite;
}

/* The number that TLS has for an elliptic curve; 0 for any other group. */
static uint64_t curve_of(uint64_t group)
{
    enum { FIRST_ECP = 19, LAST_ECP = 21, TLS_SECP256R1 = 23, TLS_X25519 = 29 };
    if (group >= FIRST_ECP && group <= LAST_ECP)
        return group - FIRST_ECP + TLS_SECP256R1;
    return group == X25519 ? TLS_X25519 : 0;
}

/* IKE leaves out the byte that says that a point is uncompressed. */
static struct nm_span without_form(uint64_t group, struct nm_span point)
{
    return nm_span_slice(point, group != X25519, SIZE_MAX);
}

static struct nm_span sandbox_value(uint64_t group)
{
    return curve_of(group) != 0 ? without_form(group, nm_tls_public_value(curve_of(group)))
                                : nm_ike_public_value(group);
}

struct nm_span nm_ikev2_public_value(const struct nm_hook_context *context, uint64_t group)
{
    struct nm_ikev2_state *state = context->state;
    if (!context->session->is_exposed)
        return sandbox_value(group);
    if (curve_of(group) != 0)
        return without_form(
            group, nm_tls_own_public_value(&state->key_shares, curve_of(group), context->arena));
    if (state->exponent.size == 0)
        state->exponent = nm_ike_draw_exponent(context);
    uint8_t room[NM_IKE_MAX_GROUP_SIZE];
    return nm_arena_copy(context->arena,
                         nm_ike_shared_secret(group, NM_SPAN("\x02"), state->exponent, room));
}

/* Empty if the initiator's value is not ours. */
static struct nm_span shared_secret(const struct nm_hook_context *context, uint64_t group,
                                    const struct nm_span values[2])
{
    const struct nm_ikev2_state *state = context->state;
    bool is_drawn = context->session->is_exposed;
    if (!is_drawn && !nm_span_equal(values[NM_CLIENT], sandbox_value(group)))
        return NM_SPAN("");
    uint8_t room[NM_IKE_MAX_GROUP_SIZE];
    if (curve_of(group) == 0)
        return nm_arena_copy(context->arena,
                             nm_ike_shared_secret(group, values[NM_SERVER], state->exponent, room));
    struct nm_span point = nm_concatenate(
        context->arena, group != X25519 ? NM_SPAN("\x04") : NM_SPAN(""), values[NM_SERVER]);
    return is_drawn
               ? nm_tls_own_shared_secret(state->key_shares, curve_of(group), point, context->arena)
               : nm_tls_shared_secret(curve_of(group), point);
}

/* prf+, cut into the keys. The responder's key for AUTH comes last, and we check no AUTH. */
static void expand(struct nm_ikev2_association *sa, const struct nm_ike_secret *seed)
{
    const struct nm_ikev2_suite *suite = &sa->suite;
    size_t prf_size = (size_t)EVP_MD_get_size(suite->prf);
    size_t mac_size = suite->integrity != NULL ? (size_t)EVP_MD_get_size(suite->integrity) : 0;
    const struct {
        struct nm_ike_secret *key;
        size_t size;
    } keys[] = {
        { &sa->derivation_key, prf_size },
        { &sa->integrity_keys[NM_CLIENT], mac_size },
        { &sa->integrity_keys[NM_SERVER], mac_size },
        { &sa->cipher_keys[NM_CLIENT], suite->key_size },
        { &sa->cipher_keys[NM_SERVER], suite->key_size },
        { &sa->proof_key, prf_size },
    };
    struct nm_ike_secret block = { 0 };
    size_t used = 0;
    uint8_t round = 0;
    for (size_t i = 0; i < NM_COUNT(keys); i++) {
        for (keys[i].key->size = 0; keys[i].key->size < keys[i].size;) {
            if (used >= block.size) {
                round++;
                used = 0;
                block = nm_ike_prf(suite->prf, nm_ike_span(seed),
                                   NM_IKE_PARTS(nm_ike_span(&block), sa->nonces[NM_CLIENT],
                                                sa->nonces[NM_SERVER], sa->spis[NM_CLIENT],
                                                sa->spis[NM_SERVER], nm_span_of(&round, 1)));
            }
            keys[i].key->bytes[keys[i].key->size++] = block.bytes[used++];
        }
    }
}

/* In strongSwan's log, a seed is this association's if it gives the key that is logged after it. */
static bool find_logged_seed(struct nm_span log, struct nm_ikev2_association *association)
{
    struct nm_cursor lines = nm_cursor_over(log);
    struct nm_ike_secret seed, key;
    while (nm_ike_next_dump(&lines, "SKEYSEED => ", &seed) &&
           nm_ike_next_dump(&lines, "Sk_d secret => ", &key)) {
        struct nm_ikev2_association trial = *association;
        expand(&trial, &seed);
        if (nm_span_equal(nm_ike_span(&key), nm_ike_span(&trial.derivation_key))) {
            *association = trial;
            return true;
        }
    }
    return false;
}

/* Wireshark's table has two SPIs, two keys, the cipher's name, two keys and the MAC's name. */
static bool find_logged_row(struct nm_span log, struct nm_ikev2_association *association)
{
    enum { SPIS = 0, CIPHER_KEYS = 2, INTEGRITY_KEYS = 5, CELLS = 7 };
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(log));
    for (struct nm_span line; nm_cursor_saved_line(&lines, &line);) {
        struct nm_ike_secret cells[CELLS];
        nm_ike_read_row(line, cells, CELLS);
        bool suits = true;
        for (size_t party = 0; party < 2; party++)
            suits &= nm_span_equal(nm_ike_span(&cells[SPIS + party]), association->spis[party]) &&
                     cells[CIPHER_KEYS + party].size == association->suite.key_size;
        if (!suits)
            continue;
        memcpy(association->cipher_keys, &cells[CIPHER_KEYS], sizeof association->cipher_keys);
        memcpy(association->integrity_keys, &cells[INTEGRITY_KEYS],
               sizeof association->integrity_keys);
        return true;
    }
    return false;
}

void nm_ikev2_derive_keys(const struct nm_hook_context *context,
                          const struct nm_ikev2_association *old, const struct nm_span values[2],
                          struct nm_ikev2_association *association)
{
    if (association->suite.key_size == 0 || find_logged_seed(context->key_log, association) ||
        find_logged_row(context->key_log, association))
        return;
    struct nm_span shared = shared_secret(context, association->suite.group, values);
    struct nm_span nonces = nm_concatenate(context->arena, association->nonces[NM_CLIENT],
                                           association->nonces[NM_SERVER]);
    if (shared.size == 0 || (old != NULL && old->derivation_key.size == 0))
        return;
    struct nm_ike_secret seed = old != NULL
                                    ? nm_ike_prf(old->suite.prf, nm_ike_span(&old->derivation_key),
                                                 NM_IKE_PARTS(shared, nonces))
                                    : nm_ike_prf(association->suite.prf, nonces, &shared, 1);
    expand(association, &seed);
}
