/* One conversation, with no input or output of its own: what was sent and answered, the model's
 * state, and the layer's. Playing a case:
 *
 *     nm_session_reset or nm_session_branch
 *     nm_session_feed(NM_SERVER) the greeting
 *     for each step: nm_session_send, write the bytes, nm_session_feed(NM_SERVER) what comes back
 *     nm_session_flush
 *
 * Reading a recording: nm_session_feed both parties' bytes in order, then nm_session_flush.
 * A session allocates only until it has met its largest conversation. */
#ifndef NM_MESSAGE_SESSION_H
#define NM_MESSAGE_SESSION_H

#include "message/case.h"
#include "protocol/hook.h"

enum {
    NM_MAX_MESSAGE_SIZE = 16 << 20, /* a message or reply that is longer is cut here */
    NM_MAX_EVENTS_PER_CALL = 256,   /* for a step, or a live reply; the last takes all the rest */
};

/* A client's message as the server reads it (parsed from its plain bytes), or a reply. An event
 * never changes, and lasts until its session is reset. */
struct nm_event {
    enum nm_party from;
    const struct nm_event *previous;  /* of either party, or NULL */
    const struct nm_node *root;       /* root->bytes is the plain text */
    struct nm_span wire;              /* as it travelled; under a layer, the unit that held it */
    const struct nm_message *message; /* of a reply: the one it answers; NULL for a greeting */
    size_t step;                      /* steps sent before the one it belongs to; see `request` */
    bool opaque;                      /* the layer could not open it */
    bool incomplete;                  /* its bytes ended too soon */

    /* Messages. */
    size_t state;      /* the model's, before it */
    size_t next_state; /* the same, if it is not allowed */
    bool allowed;
    bool
        adrift; /* it follows an incomplete message on a stream, so the server reads it otherwise */

    /* Replies. */
    const struct nm_event *request; /* NULL for a greeting, whose `step` means nothing */
    uint32_t class_id;              /* a status code as it is; anything else hashed, above 2^31 */
    const char *class_name;         /* printable */
    enum nm_verdict verdict;
    bool interim;        /* another reply to the same request follows */
    size_t server_state; /* before the request, moved only by messages that were not rejected */

    /* The past, up to and including this event. */
    const struct nm_event *const *memory; /* by a path's slot: the latest event that has it */
    bool any_reply;
};

/* What to write for one step. It lasts until the session is reset. */
struct nm_encoded {
    struct nm_span bytes;    /* with those of joined steps before it; empty while `held` */
    bool held;               /* joined with the next step: write nothing yet */
    size_t split_at;         /* not 0: write this many, let the server read them, write the rest */
    NM_ARRAY(size_t) pauses; /* after so many bytes, await a reply; go on if it is interim */
    struct nm_span plain;    /* of this step alone */
    struct nm_span upload;   /* for the second connection */
    const struct nm_node *tree; /* the step's, with its derived fields filled in */
    size_t first_event;         /* its messages are events.items[first_event ...] */
};

/* One party's bytes that make no whole unit or message yet. */
struct nm_inflow {
    struct nm_buffer wire, plain;
    struct nm_span unit; /* under a layer, the latest that added to `plain` */
    size_t wasted;       /* bytes read in attempts that found `plain` incomplete */
};

/* The small things that a branch inherits. */
struct nm_session_progress {
    struct nm_rng rng;
    const struct nm_event *latest;       /* message */
    const struct nm_event *finished;     /* the latest reply that was not interim */
    const struct nm_event *open_request; /* of the server's; see requests.h */
    size_t awaited;    /* where to look for the message that the next reply answers */
    size_t open_state; /* the latest state that was not captive */
    bool answered, joining, recorded, tunnelled;
};

/* Read the first group of members freely. */
struct nm_session {
    const struct nm_protocol *protocol;
    NM_ARRAY(const struct nm_event *) events;
    size_t state;        /* moved by the messages' types, whatever the replies were */
    size_t server_state; /* moved only by messages that were not rejected */
    size_t steps;
    struct nm_span key_log; /* the caller may set this, and keeps it alive; a reset leaves it */

    /* Set by the caller where others may see the traffic. Keys and random values are then not
     * drawn from the seed. A reset leaves it. */
    bool is_exposed;

    struct nm_arena arena, trials;
    void *layer_state;
    struct nm_inflow inflows[2];
    struct nm_buffer held, scratch;
    struct nm_session_progress progress;
};

void nm_session_init(struct nm_session *session, const struct nm_protocol *protocol, uint64_t seed);
void nm_session_free(struct nm_session *session);

/* Back to the start. The seed decides every random value that the session sends. */
void nm_session_reset(struct nm_session *session, uint64_t seed);

/* Random bytes for a message or a key. */
void nm_session_draw(const struct nm_hook_context *context, uint8_t *bytes, size_t size);

/* Makes `session`, which has the same protocol, go on from where `saved` is. They share the past,
 * so `saved` must not be reset or freed while the branch is in use. */
void nm_session_branch(struct nm_session *session, const struct nm_session *saved);

/* Fills in the step's derived fields, leaving the step as it is, and records the messages that its
 * bytes make: none if it is empty, several if it holds line ends. Nothing is held when `last`. */
struct nm_encoded nm_session_send(struct nm_session *session, const struct nm_step *step,
                                  bool last);

/* Any piece of a stream, or one whole datagram. The bytes are copied. New events are appended. */
void nm_session_feed(struct nm_session *session, enum nm_party from, struct nm_span bytes);

/* Makes incomplete events of whatever is still waiting for more bytes. */
void nm_session_flush(struct nm_session *session);

/* The port of the second connection that the latest message opens (ask once it is answered) or
 * accepts (ask once nm_session_send has returned). False when it names none. */
NM_MUST_USE bool nm_session_port(struct nm_session *session, uint16_t *port);

/* The client's messages as a case that stands alone. Derived fields are live, but for those that
 * disagreed, which are pinned. Opaque messages are left out. */
struct nm_case nm_session_to_case(struct nm_arena *arena, const struct nm_session *session);

#endif
