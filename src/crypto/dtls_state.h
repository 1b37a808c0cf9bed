/* What DTLS adds to the state of the TLS layer. Pairs are by enum nm_party. */
#ifndef NM_CRYPTO_DTLS_STATE_H
#define NM_CRYPTO_DTLS_STATE_H

#include "base/cursor.h"
#include "crypto/dtls.h"
#include "crypto/tls_state.h"

struct nm_dtls_state {
    struct nm_tls_state tls; /* first, for that layer's functions */
    uint64_t epochs[2];

    /* The next numbers of the client. */
    uint64_t sequence, message_seq;

    const struct nm_dtls_fragment *fragments[2]; /* of messages that are not whole yet */
    const struct nm_dtls_fragment *whole[2];     /* to know a retransmission by */
};

/* dtls_records.c */
bool nm_dtls_seal(const struct nm_hook_context *context, const struct nm_step *step,
                  const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire);
size_t nm_dtls_open(const struct nm_hook_context *context, enum nm_party from, struct nm_span wire,
                    struct nm_buffer *plain, bool *opaque);
void nm_dtls_observe(const struct nm_hook_context *context, const struct nm_event *event);

/* dtls_fragments.c. Takes one fragment from a handshake record, and gives the message that it
 * completes, with the header of a single fragment. That is empty if more must come, or if the
 * message came before. What is no fragment is given as it is. */
struct nm_span nm_dtls_reassemble(const struct nm_hook_context *context, enum nm_party from,
                                  struct nm_cursor *record);

/* These bytes of a whole message's body, under a header of their own. */
struct nm_span nm_dtls_fragment(struct nm_arena *arena, struct nm_span message, size_t offset,
                                size_t size);

#endif
