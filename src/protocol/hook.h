/* What a description may call in C: functions that compute a field, and a layer that encrypts.
 * Trees always hold plain text, record headers included. */
#ifndef NM_PROTOCOL_HOOK_H
#define NM_PROTOCOL_HOOK_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/rng.h"

struct nm_event;
struct nm_lua;
struct nm_node;
struct nm_protocol;
struct nm_session;
struct nm_step;

enum nm_party { NM_CLIENT, NM_SERVER };

enum nm_presence {
    NM_KNOWN,
    NM_ABSENT,     /* there is no such field, as far as the layout goes */
    NM_UNKNOWABLE, /* the field is missing or sealed, or the input has no replies */
};

struct nm_value {
    enum nm_presence presence;
    bool numeric;
    uint64_t number;
    struct nm_span bytes;       /* empty for a computed number */
    const struct nm_node *node; /* where the value is one field's */
    bool is_signed;             /* `number` is in two's complement */
};

struct nm_hook_context {
    const struct nm_protocol *protocol; /* for its params */
    const struct nm_session *session;   /* for its events */

    /* The family's own: zeroes at first, and copied byte for byte when a session branches. It may
     * point into `arena`, at data that is never changed again. NULL for a family with no state. */
    void *state;
    struct nm_arena *arena; /* lasts as long as the session */
    struct nm_rng *rng;
    struct nm_span key_log;     /* the text of a key log; often empty */
    bool recorded;              /* the client's bytes come from a recording, not from our steps */
    const struct nm_hook *hook; /* the one that is being computed */
};

struct nm_hook {
    const char *name;
    size_t least_args, most_args;
    bool late;      /* runs once sizes are right, because it reads the bytes around it */
    bool checkable; /* changes nothing and draws nothing, so it is also run to judge a field */

    /* `field` is the one being computed; its parents lead to the whole message. In args, its own
     * bytes read as zeroes, and none is absent. Bytes given back live in the context's arena.
     * On false, the field keeps the value it has. A late hook that changes the field's size is
     * run once more. */
    bool (*compute)(const struct nm_hook_context *context, const struct nm_node *field,
                    const struct nm_value *args, size_t arg_count, struct nm_value *out);
    struct nm_lua *lua; /* where it is a function of the description's own; or NULL */
};

struct nm_hook_family {
    const char *name;            /* "hook NAME.function(...)"; with "", plain "function(...)" */
    const struct nm_hook *hooks; /* ends with a row of zeroes */

    /* The rest is for a family that can be a protocol's `layer`. */
    size_t state_size;
    bool packs_datagrams; /* a datagram may hold several units, and a message may take several */

    /* Appends the wire form of one step. `tree` is the step's tree with its derived fields filled
     * in, and `plain` its bytes. A layer with records may honour step->delivery itself, by cutting
     * or holding back the record; it then returns true, and the session does not split the write.
     */
    bool (*seal)(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire);

    /* Takes one unit (a record, a datagram) from the start of `wire`, appends its plain form, and
     * returns the bytes used: 0 when more must arrive first. Where it has no key it sets *opaque,
     * and appends only what is readable, such as the header. A unit may give nothing at all. */
    size_t (*open)(const struct nm_hook_context *context, enum nm_party from, struct nm_span wire,
                   struct nm_buffer *plain, bool *opaque);

    /* Sees each message as it was really sent, after seal or open, and each reply, before the
     * next unit is opened. */
    void (*observe)(const struct nm_hook_context *context, const struct nm_event *event);
};

#endif
