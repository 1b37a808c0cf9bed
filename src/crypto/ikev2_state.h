/* What the IKEv2 layer knows of its associations. Only nm_ikev2_observe moves it on, from the
 * messages as they were really sent. Pairs are by enum nm_party. */
#ifndef NM_CRYPTO_IKEV2_STATE_H
#define NM_CRYPTO_IKEV2_STATE_H

#include "crypto/ike_state.h"

enum { NM_IKEV2_SPI_SIZE = 8, NM_IKEV2_PAYLOAD_HEADER_SIZE = 4, NM_IKEV2_ENCRYPTED = 46 };

/* The responder's choice of transforms. */
struct nm_ikev2_suite {
    const EVP_MD *prf;
    const EVP_MD *integrity;  /* NULL for AES-GCM */
    const EVP_CIPHER *cipher; /* likewise */
    size_t key_size;          /* with any salt; 0 if we cannot run the suite */
    size_t iv_size, checksum_size;
    uint64_t group;
};

struct nm_ikev2_association {
    struct nm_span spis[2], nonces[2];
    struct nm_ikev2_suite suite;
    struct nm_ike_secret derivation_key, integrity_keys[2], cipher_keys[2], proof_key;
    uint64_t next_id; /* of the initiator's requests */
};

struct nm_ikev2_state {
    struct nm_ikev2_association current;
    struct nm_ikev2_association successor; /* from a rekeying, until the current one is deleted */
    struct nm_span opening;                /* the IKE_SA_INIT that was answered */
    struct nm_span latest_request, latest_wire;

    /* Of an exposed session. RFC 7296 2.12 lets it use them again. */
    struct nm_span exponent;
    const struct nm_tls_key_share *key_shares;
};

/* ikev2_keys.c. `proposal` starts at its transforms. */
struct nm_ikev2_suite nm_ikev2_read_suite(struct nm_span proposal);

/* Empty for a group that we lack. */
struct nm_span nm_ikev2_public_value(const struct nm_hook_context *context, uint64_t group);

/* Fills in the keys, from the exchange or the key log, if it can. `old` is what it replaces, or
 * NULL. */
void nm_ikev2_derive_keys(const struct nm_hook_context *context,
                          const struct nm_ikev2_association *old, const struct nm_span values[2],
                          struct nm_ikev2_association *association);

/* ikev2_exchanges.c. The association that these SPIs name, or else the current one. */
struct nm_ikev2_association *nm_ikev2_association_of(struct nm_ikev2_state *state,
                                                     struct nm_span spis);

/* Where the Encrypted payload starts in a message; 0 if it has none. */
size_t nm_ikev2_find_encrypted(struct nm_span message);

void nm_ikev2_observe(const struct nm_hook_context *context, const struct nm_event *event);

#endif
