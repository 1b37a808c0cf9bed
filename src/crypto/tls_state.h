/* What the files of the TLS layer share. The state is copied when a session branches, so whatever
 * it points to is never changed. */
#ifndef NM_CRYPTO_TLS_STATE_H
#define NM_CRYPTO_TLS_STATE_H

#include "crypto/tls.h"
#include "crypto/tls_keys.h"

enum { NM_TLS_RANDOM_SIZE = 32, NM_TLS_MESSAGE_HEADER_SIZE = 4, NM_TLS_FINISHED = 20 };

/* Bytes that grow by pieces, the newest first. NULL is none. */
struct nm_tls_pieces {
    const struct nm_tls_pieces *earlier;
    struct nm_span bytes;
    size_t total; /* of this piece and the earlier ones */
};

const struct nm_tls_pieces *nm_tls_append(struct nm_arena *arena,
                                          const struct nm_tls_pieces *pieces, struct nm_span bytes);
struct nm_span nm_tls_join(struct nm_arena *arena, const struct nm_tls_pieces *pieces);

/* The protection of one party's records. */
struct nm_tls_cipher {
    bool active;
    bool tls13;
    const struct nm_tls_suite *suite; /* NULL while active: we do not have the keys */
    uint8_t key[NM_TLS_MAX_KEY], iv[NM_TLS_NONCE_SIZE];
    struct nm_tls_secret secret; /* TLS 1.3: where the key came from */
    uint64_t sequence;
};

/* The bytes of a nonce that each record carries. The key schedule gives the others. */
static inline size_t nm_tls_explicit_size(const struct nm_tls_cipher *cipher)
{
    return cipher->tls13 || cipher->suite->aead == NM_TLS_CHACHA20 ? 0 : 8;
}

struct nm_tls_record {
    uint8_t type;
    uint16_t version;
    struct nm_span body;
    size_t missing; /* bytes that its length claims beyond the body */
};

/* What a ClientHello starts afresh. */
struct nm_tls_handshake {
    const struct nm_tls_pieces *transcript;
    bool transcript_lost; /* a part of it could not be opened */
    struct nm_span client_version, client_random, server_random;
    bool offers_early_data;
    struct nm_tls_cipher early; /* once a record of early data has opened with it */
    bool answered, retrying;    /* by a ServerHello; by a HelloRetryRequest */
    bool tls13, extended_master;
    const struct nm_tls_suite *suite;
    uint64_t group;
    struct nm_span peer_value, certificate;
    struct nm_span client_shares;            /* TLS 1.3: the list in its hello */
    bool exchanged;                          /* TLS 1.2: it is no resumption */
    struct nm_tls_secret stage;              /* TLS 1.3: the handshake secret */
    struct nm_tls_secret client_application; /* TLS 1.3: waits for the client's Finished */
    bool finished[2];
};

struct nm_tls_state {
    bool over_datagrams; /* messages have the longer header of DTLS, and hellos a cookie */
    struct nm_tls_handshake handshake;
    struct nm_tls_cipher ciphers[2]; /* by party */

    /* TLS 1.2: what a later handshake resumes, or is bound to. */
    struct nm_tls_secret master;
    struct nm_span session_id, ticket, client_verify_data;

    /* By party: the start of a handshake message, and its whole size once that is known. */
    const struct nm_tls_pieces *fragments[2];
    size_t awaited_sizes[2];

    /* A record that waits to be joined with the next, and the keys of its time. */
    struct nm_tls_record held;
    struct nm_tls_cipher held_cipher;

    /* Of an exposed session, drawn when a message first needs them. */
    const struct nm_tls_key_share *key_shares;
    struct nm_span premaster_random;

    const struct nm_tls_logged *logged;
};

/* The role of a session's party. Where we play the server, the session has us as its client. */
enum nm_party nm_tls_role(const struct nm_hook_context *context, enum nm_party party);

/* tls_records.c. The size of the handshake message that starts here, or of its header while that is
 * not whole. */
size_t nm_tls_message_size(struct nm_span start);
bool nm_tls_seal(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire);
size_t nm_tls_open(const struct nm_hook_context *context, enum nm_party from, struct nm_span wire,
                   struct nm_buffer *plain, bool *opaque);

/* A length that claims too much still does so afterwards. With no keys, the record goes plain. */
void nm_tls_seal_record(struct nm_tls_cipher *cipher, const struct nm_tls_record *record,
                        struct nm_buffer *wire);

/* The plain body lives in the arena. A record that fails to open uses no sequence number. */
NM_MUST_USE bool nm_tls_unseal_record(struct nm_arena *arena, struct nm_tls_cipher *cipher,
                                      struct nm_tls_record *record);

/* tls_handshake.c */
void nm_tls_see_message(const struct nm_hook_context *context, enum nm_party from,
                        struct nm_span message);
void nm_tls_observe(const struct nm_hook_context *context, const struct nm_event *event);

/* tls_schedule.c: each is called once its message is in the transcript. */
void nm_tls_derive_master(const struct nm_hook_context *context);
void nm_tls_change_cipher(const struct nm_hook_context *context, enum nm_party party);
void nm_tls_start_handshake_keys(const struct nm_hook_context *context);
void nm_tls_start_application_keys(const struct nm_hook_context *context, enum nm_party party);
void nm_tls_update_keys(const struct nm_hook_context *context, enum nm_party party);

/* For the client's early data, if the key log has its secret. */
struct nm_tls_cipher nm_tls_early_cipher(const struct nm_hook_context *context,
                                         const struct nm_tls_suite *suite);

/* These need the handshake's suite. The verify data is ours, and may be unknown. */
struct nm_tls_secret nm_tls_transcript_hash(const struct nm_hook_context *context);
struct nm_tls_secret nm_tls_verify_data(const struct nm_hook_context *context);
struct nm_tls_secret nm_tls_rsa_premaster(const struct nm_hook_context *context);

/* tls_key_log.c: the key log's secret for this label and handshake, or else `own`. The result is
 * noted for nm_tls_write_key_log. */
struct nm_tls_secret nm_tls_settle_secret(const struct nm_hook_context *context, const char *label,
                                          struct nm_tls_secret own);

#endif
