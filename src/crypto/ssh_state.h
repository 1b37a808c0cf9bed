/* What the files of the SSH layer share. The state is copied when a session branches, so whatever
 * it points to is never changed. */
#ifndef NM_CRYPTO_SSH_STATE_H
#define NM_CRYPTO_SSH_STATE_H

#include "crypto/tls_keys.h"
#include "protocol/hook.h"

enum { NM_SSH_LENGTH_SIZE = 4, NM_SSH_MAX_KEY = 64, NM_SSH_IV_SIZE = 16, NM_SSH_MAC_KEY_SIZE = 32 };

/* The protection of one party's packets. */
struct nm_ssh_cipher {
    bool active;
    const struct nm_ssh_suite *suite; /* NULL while active: we do not have the keys */
    uint8_t key[NM_SSH_MAX_KEY], iv[NM_SSH_IV_SIZE], mac_key[NM_SSH_MAC_KEY_SIZE];
    uint32_t sequence;
};

/* Pairs are by enum nm_party. */
struct nm_ssh_state {
    struct nm_span versions[2], offers[2]; /* without the line's end; the payloads of KEXINIT */
    bool is_strict;
    const struct nm_tls_key_share *key_shares; /* of an exposed session */
    struct nm_span client_value, session_id;
    struct nm_ssh_cipher ciphers[2], awaiting_newkeys[2];
};

/* ssh_ciphers.c. NULL for algorithms that we cannot run. */
const struct nm_ssh_suite *nm_ssh_suite(struct nm_span cipher, struct nm_span mac);

/* Whether a packet's length is left out of what its padding aligns. */
bool nm_ssh_length_is_apart(const struct nm_ssh_cipher *cipher);

/* Appends a packet, which has at least its length, encrypted and with its MAC. */
void nm_ssh_protect(struct nm_ssh_cipher *cipher, struct nm_span packet, struct nm_buffer *wire);

/* Of the packet that starts `wire`, with its MAC. The length must be there. */
size_t nm_ssh_protected_size(const struct nm_ssh_cipher *cipher, struct nm_span wire);

/* Appends the packet that is all of `wire`; on false, nothing. */
NM_MUST_USE bool nm_ssh_unprotect(struct nm_ssh_cipher *cipher, struct nm_span wire,
                                  struct nm_buffer *plain);

/* ssh_exchange.c. Follows a packet as soon as it is sealed or opened. */
void nm_ssh_see_packet(const struct nm_hook_context *context, enum nm_party from,
                       struct nm_span packet);
struct nm_span nm_ssh_public_value(const struct nm_hook_context *context);

/* ssh_identity.c. Both are empty if the param `key` cannot be read. */
struct nm_span nm_ssh_public_key(const struct nm_hook_context *context);
struct nm_span nm_ssh_sign(const struct nm_hook_context *context, struct nm_span request);

#endif
