/* Key exchange. Inside the sandbox there is nothing to hide, so our public value is the group's
 * generator, as if our private key were 1. The shared secret is then the server's own public value,
 * and a handshake costs us no arithmetic on a curve, while the server does all of its usual work.
 * Anywhere else, each session has keys of its own. */
#ifndef NM_CRYPTO_TLS_EXCHANGE_H
#define NM_CRYPTO_TLS_EXCHANGE_H

#include "base/arena.h"

/* Empty for a group that we do not know. The bytes last for ever. */
struct nm_span nm_tls_public_value(uint64_t group);

/* A part of `peer_value`; empty when that is no public value of the group. */
struct nm_span nm_tls_shared_secret(uint64_t group, struct nm_span peer_value);

/* A session's keys, one for each group that it has used. They never change, so branches share them.
 */
struct nm_tls_key_share;

/* As the two above, with the group's key from the list. The first adds one if there is none. */
struct nm_span nm_tls_own_public_value(const struct nm_tls_key_share **shares, uint64_t group,
                                       struct nm_arena *arena);
struct nm_span nm_tls_own_shared_secret(const struct nm_tls_key_share *shares, uint64_t group,
                                        struct nm_span peer_value, struct nm_arena *arena);

/* For a private key from a key log, and the other party's public value. */
struct nm_span nm_tls_secret_of_key(uint64_t group, struct nm_span private_key,
                                    struct nm_span public_value, struct nm_arena *arena);

/* ECDSA on P-256, in DER, by the key whose public value is the generator. Anyone can make it. */
struct nm_span nm_tls_sign_openly(struct nm_arena *arena, struct nm_span digest);

/* PKCS #1 v1.5, for the key of a DER certificate. Empty when it has no RSA key. */
struct nm_span nm_tls_rsa_encrypt(struct nm_arena *arena, struct nm_span certificate,
                                  struct nm_span secret);

#endif
