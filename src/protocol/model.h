/* A compiled description: types, messages, replies, states and rules. docs/reference/language.md
 * gives the syntax. Nothing here changes after compiling, and all of it lives in the protocol's
 * arena. */
#ifndef NM_PROTOCOL_MODEL_H
#define NM_PROTOCOL_MODEL_H

#include "base/arena.h"
#include "base/transport.h"
#include "protocol/rule.h"
#include "protocol/type.h"

struct nm_hook_family;
struct nm_lua;

#define NM_NO_STATE SIZE_MAX

/* --play server is this setting, so that campaigns and cases store it. */
#define NM_PLAYING_PARAM "we-play"
#define NM_PLAYING_SERVER NM_PLAYING_PARAM "=server"

/* What a message has to do with a second connection. Its host is always the server's own. */
enum nm_side_channel {
    NM_CHANNEL_NONE,
    NM_CHANNEL_OPENS,   /* once it is answered, we connect to `port` */
    NM_CHANNEL_ACCEPTS, /* before it is sent, we listen on `port` */
    NM_CHANNEL_USES,    /* data moves: we send its `aside` field, if any, and read the rest */
};

struct nm_message {
    const char *name;
    size_t index;
    const struct nm_type *type;
    unsigned weight;
    bool enabled;    /* false after --only or --skip: still recognised, but not to be sent */
    bool silent;     /* it draws no reply */
    bool sealed;     /* for the layer to read: it travels encrypted */
    bool starts_tls; /* once it is accepted, the connection carries TLS */
    bool captive;    /* only captive states allow it, so elsewhere its bytes mean something else */
    enum nm_side_channel channel;
    const struct nm_expr *port;
    const struct nm_expr *condition;           /* it is left out where this is absent; or NULL */
    const struct nm_expr *unwanted;            /* or where it has this value; or NULL */
    NM_ARRAY(const struct nm_name *) with;     /* fields that tell it from messages with its keys */
    NM_ARRAY(const struct nm_message *) needs; /* to succeed, it should come after these */

    /* With either, it waits for its moment, and may be sent as a default: see play/answers.c. */
    struct nm_patterns answers;     /* classes of request, or "greeting" */
    const bool *follows;            /* by message index; or NULL */
    const struct nm_param *guarded; /* it is a default answer only where `offered` is not this */
    const struct nm_expr *offered;
    unsigned patience; /* the seconds that it waits for a server's request */
};

struct nm_state {
    const char *name;
    bool final;
    bool captive;       /* the server reads whatever comes as one of the messages allowed here */
    const size_t *next; /* by message index, the unknown one included; NM_NO_STATE if forbidden */
};

enum nm_verdict { NM_VERDICT_UNKNOWN, NM_VERDICT_ACCEPT, NM_VERDICT_REJECT };

enum nm_framing {
    NM_FRAMING_CHUNKS,         /* no `reply`: what arrives together is one reply */
    NM_FRAMING_NUMBERED_LINES, /* "250-more", "250 last": the fields are `code` and `text` */
    NM_FRAMING_LAYOUT,
};

struct nm_replies {
    enum nm_framing framing;
    const struct nm_type *type;
    NM_ARRAY(const struct nm_expr *) class_parts;
    struct nm_patterns accept, reject, interim;
    struct nm_patterns ignore; /* what the server sends unasked: it makes no event */
    bool greets;               /* the server speaks first */

    /* Of a "reply to ...", whose `type` is NULL if it has no layout of its own. */
    const bool *messages; /* by message index, then the unknown one, then the greeting */
    const bool *states;   /* by state index; NULL for any */
};

struct nm_param {
    const char *name;
    struct nm_span value;
    bool given; /* by --set */
    bool secret;
};

struct nm_protocol {
    const char *name;
    enum nm_transport transport;
    uint16_t port;         /* the usual one, or 0 */
    uint16_t from_port;    /* the one that clients send from, or 0 */
    bool over_tls;         /* TLS starts as soon as the connection is made */
    bool plays_server;     /* then all is mirrored: messages are a server's, and replies requests */
    bool has_answers;      /* some message answers a client's request */
    bool answers_server;   /* or one that a server makes */
    bool textual;          /* most messages are lines of text */
    struct nm_span source; /* compiles on its own to this protocol, given the same params */

    NM_ARRAY(struct nm_param) params;
    bool has_stand_ins; /* a secret has been given: see message/secrets.h */
    const struct nm_message *messages;
    size_t message_count;
    const struct nm_message *unknown; /* for bytes that match none; messages[message_count] */
    const struct nm_state *states;    /* at least one; a session starts in states[0] */
    size_t state_count;
    const struct nm_rule *rules; /* the written ones, then the implicit ones */
    size_t rule_count;
    /* Apart from `rules`, since no test can break one. Their paths into the reply being judged
     * share the slot after the last of `memories`. */
    NM_ARRAY(struct nm_rule) reply_rules;
    struct nm_replies replies;
    NM_ARRAY(struct nm_replies) special_replies; /* where several apply, the last comes first */
    const struct nm_hook_family *layer;          /* or NULL */
    NM_ARRAY(struct nm_span) words; /* every constant in the layouts, for a dictionary */
    size_t type_count;
    struct nm_lua *lua; /* the description's own functions, or NULL */

    /* For src/message. */
    NM_ARRAY(const struct nm_path *) memories; /* the paths into history, by their slot */
    const struct nm_message_index *index;
    struct nm_arena arena;
};

/* Which messages may start with a given word, so that recognising one need not try them all. */
enum { NM_INDEX_BUCKETS = 256 };

struct nm_message_list {
    const struct nm_message **items;
    size_t count, capacity;
};

struct nm_message_index {
    struct nm_message_list by_word[NM_INDEX_BUCKETS];
    struct nm_message_list others;
};

/* Letters, digits, "-" and "_". */
bool nm_is_word_byte(uint8_t byte);
size_t nm_index_bucket(struct nm_span bytes);

/* NULL when there is none. "unknown" names the fallback. */
const struct nm_message *nm_protocol_message(const struct nm_protocol *protocol, const char *name);
const struct nm_param *nm_protocol_param(const struct nm_protocol *protocol, const char *name);

/* Walks what is declared about a reply to this message (NULL for the greeting) in this state, the
 * most special first. Start with a NULL `after`; protocol->replies comes last, and then NULL. */
const struct nm_replies *nm_replies_next(const struct nm_protocol *protocol, size_t state,
                                         const struct nm_message *message,
                                         const struct nm_replies *after);

/* The first of those that has a layout. */
const struct nm_replies *nm_replies_layout(const struct nm_protocol *protocol, size_t state,
                                           const struct nm_message *message);

static inline size_t nm_protocol_next(const struct nm_protocol *protocol, size_t state,
                                      const struct nm_message *message)
{
    return protocol->states[state].next[message->index];
}

#endif
