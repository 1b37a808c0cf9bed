/* What the IKE layer knows of one security association. Only nm_ike_observe moves it on, from the
 * messages as they were really sent, so sealing, opening and hashing may be done in any order. */
#ifndef NM_CRYPTO_IKE_STATE_H
#define NM_CRYPTO_IKE_STATE_H

#include "base/cursor.h"
#include "crypto/ike_keys.h"
#include "protocol/hook.h"

enum { NM_IKE_HEADER_SIZE = 28, NM_IKE_COOKIE_SIZE = 8, NM_IKE_QUICK_MODES = 4 };
enum { NM_IKE_INFORMATIONAL = 5, NM_IKE_QUICK_MODE = 32 };

struct nm_ike_header {
    struct nm_span cookies, message_id;
    uint64_t version, exchange, length;
    bool encrypted, phase_1;
};

struct nm_ike_quick_mode {
    struct nm_span message_id;
    enum nm_party initiator;
    struct nm_span nonces[2];
    struct nm_ike_secret iv;
};

/* Pairs are by enum nm_party. Spans point into the session's events. */
struct nm_ike_state {
    struct nm_span cookies;  /* both */
    struct nm_span offer;    /* SAi_b */
    struct nm_span identity; /* IDii_b */
    struct nm_span nonces[2], public_values[2];

    /* The responder's choice; until that comes, our first offer. */
    const EVP_MD *hash;
    const EVP_CIPHER *cipher;
    uint64_t group;

    struct nm_span exponent; /* the latest that an exposed session has drawn */
    struct nm_ike_keys keys;
    bool keys_proven;                    /* they have opened a message */
    struct nm_ike_secret iv, earlier_iv; /* of phase 1 */
    struct nm_ike_quick_mode quick_modes[NM_IKE_QUICK_MODES];
    size_t quick_modes_begun;
    const struct nm_event *latest[2]; /* to know a retransmission by */
};

NM_MUST_USE bool nm_ike_read_header(struct nm_span message, struct nm_ike_header *out);

/* Without the four zero bytes that lead it on a port shared with ESP (RFC 3948). */
struct nm_span nm_ike_skip_marker(struct nm_span datagram);

/* Appends those four bytes, if the param `marker` says so. */
void nm_ike_add_marker(const struct nm_protocol *protocol, struct nm_buffer *wire);

/* A private exponent for an exposed session. */
struct nm_span nm_ike_draw_exponent(const struct nm_hook_context *context);

/* The value of the first integer field of that name, or 0. */
uint64_t nm_ike_number(const struct nm_node *root, const char *name);

/* Our g^x in this session. Empty for a group that is not MODP. */
struct nm_span nm_ike_own_public_value(const struct nm_hook_context *context, uint64_t group);

/* Derives the keys, or finds them in the key log, if that is possible by now. */
NM_MUST_USE bool nm_ike_have_keys(const struct nm_hook_context *context);

/* NULL if it is not one of the latest few. */
struct nm_ike_quick_mode *nm_ike_find_quick_mode(struct nm_ike_state *state,
                                                 struct nm_span message_id);

void nm_ike_observe(const struct nm_hook_context *context, const struct nm_event *event);

/* Reads strongSwan's log at level 4, where an association is known by its first IV, and Wireshark's
 * table of "COOKIE,KEY" lines, which gives the cipher's key alone. */
NM_MUST_USE bool nm_ike_logged_keys(struct nm_span log, struct nm_span cookie,
                                    struct nm_span first_iv, struct nm_ike_keys *out);

/* Moves past the next line of strongSwan's log that has this label, and reads its dump. */
NM_MUST_USE bool nm_ike_next_dump(struct nm_cursor *lines, const char *label,
                                  struct nm_ike_secret *out);

/* The first cells of a row in one of Wireshark's tables. One that is not hexadecimal is empty. */
void nm_ike_read_row(struct nm_span line, struct nm_ike_secret *cells, size_t count);

#endif
