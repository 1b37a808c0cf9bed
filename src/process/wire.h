/* Our end of one session: the connection, a second one, and the bytes in flight on both.
 * Nothing here blocks, and nothing here knows when the server is done. */
#ifndef NM_PROCESS_WIRE_H
#define NM_PROCESS_WIRE_H

#include "base/act.h"
#include "process/exchange.h"
#include "process/server.h"

#include <poll.h>

enum {
    NM_MAX_ANSWER = 1 << 20,     /* a longer reply is cut here, and ends the session */
    NM_MAX_SIDE_BYTES = 8 << 20, /* then we close the second connection */
    NM_MAX_DATAGRAMS = 256,
    NM_WIRE_POLL_FDS = 2,
};

struct nm_wire {
    enum nm_transport transport;
    int fd, side, side_listener; /* -1 when closed */
    union nm_address ours, theirs;

    struct nm_span unsent, side_unsent;
    bool datagram_due; /* an empty datagram is a message too */
    bool side_in_use, side_shut;
    bool side_is_held; /* a message that uses it gets its upload, but no end and no reader */
    bool sent_some;    /* of this step's message */
    bool closed;       /* by the server, or cut off by us */
    bool refused;      /* nothing listens there */
    bool reset;        /* the server closed with input unread */
    bool cut_off;      /* by us, since the reply went past a limit */
    bool is_unread;    /* what the server sends is left in the socket */
    bool takes_any_port;
    union nm_address last_sender; /* of a datagram, after nm_wire_take_any_port */

    struct nm_buffer received;
    NM_ARRAY(uint32_t) datagram_sizes;
    size_t side_bytes;
};

void nm_wire_init(struct nm_wire *wire, enum nm_transport transport);
void nm_wire_free(struct nm_wire *wire);

/* Starts a session on a new non-blocking socket, which the wire then owns. False, with errno,
 * when the connection is refused at once. */
NM_MUST_USE bool nm_wire_connect(struct nm_wire *wire, int fd, const union nm_address *address);

/* Starts one with the client that has called the socket of nm_server_callee, and closes that. False
 * while none has. */
bool nm_wire_answer_call(struct nm_wire *wire, int *callee);

/* Over UDP, just after connecting: also takes replies from the server's other ports. */
void nm_wire_take_any_port(struct nm_wire *wire);

/* Closes both connections. The buffers are kept for the next session. */
void nm_wire_close(struct nm_wire *wire);

/* Closes, or resets, straight after these bytes, so that the server finds both at once. */
void nm_wire_leave(struct nm_wire *wire, struct nm_span farewell, bool resets);

/* For an act that neither opens the connection nor leaves it. */
void nm_wire_act(struct nm_wire *wire, enum nm_act act);

void nm_wire_forget_answer(struct nm_wire *wire);

/* Takes over a new TCP socket for the second connection. */
void nm_wire_open_side(struct nm_wire *wire, int fd, enum nm_side_role role, uint16_t port);

/* Forgets the last answer, and starts to send the message, which must last until the answer. */
void nm_wire_post(struct nm_wire *wire, const struct nm_outgoing *message);

/* Writes and reads all that can be now. True when anything moved, which may have woken the server:
 * it is done only once it is idle and a pump after that moves nothing. */
bool nm_wire_pump(struct nm_wire *wire);

/* What to wait on until a pump can move something; an unused entry has a negative descriptor. */
void nm_wire_poll_fds(const struct nm_wire *wire, struct pollfd fds[NM_WIRE_POLL_FDS]);

/* Ends the step, and with it a second connection that was used and is not held. `delivered` is set
 * to whether any of the message left us. */
void nm_wire_answer(struct nm_wire *wire, struct nm_answer *answer);

#endif
