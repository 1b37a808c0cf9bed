/* TLS or DTLS around another protocol: a second session, of the built-in description, whose
 * application data carries the inner bytes. Like any session, it does no input or output. */
#ifndef NM_PLAY_TUNNEL_H
#define NM_PLAY_TUNNEL_H

#include "message/session.h"

/* All zeroes is a tunnel that has not been started. */
struct nm_tunnel {
    struct nm_session session;
    bool started;
    size_t read; /* of the session's events */
};

/* The description that tunnels use for this protocol: DTLS if it runs over UDP, with its params
 * `psk` and `user` if it has a `psk`. The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_tunnel_protocol(const struct nm_protocol *inner,
                                              struct nm_protocol **out, struct nm_error *err);

void nm_tunnel_start(struct nm_tunnel *tunnel, const struct nm_protocol *tls, uint64_t seed);
void nm_tunnel_free(struct nm_tunnel *tunnel);

/* As nm_session_branch. */
void nm_tunnel_branch(struct nm_tunnel *tunnel, const struct nm_tunnel *saved);

/* The handshake's next write; empty once it is over, well or badly. Bytes from here and from
 * nm_tunnel_wrap last until the tunnel is started again or branches. */
struct nm_span nm_tunnel_next_flight(struct nm_tunnel *tunnel);

/* Does the handshake still wait for the server? */
bool nm_tunnel_is_waiting(const struct nm_tunnel *tunnel);
bool nm_tunnel_is_open(const struct nm_tunnel *tunnel);

/* After a failed handshake: the class of the alert that ended it, or NULL. */
const char *nm_tunnel_alert(const struct nm_tunnel *tunnel);

struct nm_span nm_tunnel_wrap(struct nm_tunnel *tunnel, struct nm_span plain);

/* Takes any bytes of the server's, and appends the application data that they complete. */
void nm_tunnel_unwrap(struct nm_tunnel *tunnel, struct nm_span wire, struct nm_buffer *plain);

#endif
