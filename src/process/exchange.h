/* What goes to a server in one step of a session, and what comes back. */
#ifndef NM_PROCESS_EXCHANGE_H
#define NM_PROCESS_EXCHANGE_H

#include "base/span.h"

/* What the server sent. The bytes last until the next call on the target. */
struct nm_answer {
    struct nm_span bytes;
    const uint32_t *datagram_sizes; /* over UDP, how the bytes divide */
    size_t datagram_count;
    size_t side_bytes; /* received on the second connection */
    bool delivered;    /* the server received the message */
    bool ended;        /* it closed the connection, died or hung: send nothing more */
    bool ends_all;     /* nor on any other connection */
};

struct nm_outgoing {
    struct nm_span bytes;
    /* The second connection, if there is one, carries this message's data: we write side_data,
     * close our half, and read what comes until the server closes or waits for a message. */
    bool uses_side;
    struct nm_span side_data;
    /* A promise that nm_target_end comes next, which saves a snapshot two task switches. */
    bool is_last;
    bool may_skip_hang_up; /* should the session end after a reply to this, the server need not be
                              told */

    /* Only for a server that we cannot watch (--connect), where a wait ends by a timeout: says
     * whether the bytes so far are the whole reply, which ends it early. May be NULL. */
    bool (*is_complete)(void *context, struct nm_span reply);
    void *context;
};

enum nm_side_role { NM_SIDE_CONNECT, NM_SIDE_LISTEN };

#endif
