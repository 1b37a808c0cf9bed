/* Key exchange for a client that keeps no secrets. Our public value is the group's generator, as
 * if our private key were 1. The shared secret is then the server's own public value, so a
 * handshake costs us no arithmetic on a curve, while the server does all of its usual work. */
#ifndef NM_CRYPTO_TLS_EXCHANGE_H
#define NM_CRYPTO_TLS_EXCHANGE_H

#include "base/arena.h"

/* Empty for a group that we do not know. The bytes last for ever. */
struct nm_span nm_tls_public_value(uint64_t group);

/* A part of `server_value`; empty when that is no public value of the group. */
struct nm_span nm_tls_shared_secret(uint64_t group, struct nm_span server_value);

/* PKCS #1 v1.5, for the key of a DER certificate. Empty when it has no RSA key. */
struct nm_span nm_tls_rsa_encrypt(struct nm_arena *arena, struct nm_span certificate,
                                  struct nm_span secret);

#endif
