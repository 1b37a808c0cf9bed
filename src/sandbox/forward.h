/* --forward: a port or socket inside the sandbox that leads to the same one outside. */
#ifndef NM_SANDBOX_FORWARD_H
#define NM_SANDBOX_FORWARD_H

#include "base/file.h"

#include <sys/types.h>

enum { NM_MAX_FORWARDS = 16 };

struct nm_relay {
    pid_t pid; /* 0 when nothing is forwarded */
    struct nm_relay_state *shared;
    uint64_t turns_seen;
    struct nm_buffer stat;
};

/* The port that a --forward value names; 0 when it is not a port. */
uint16_t nm_forward_port(const char *forward);

/* Refuses what is neither a port nor a socket. */
NM_MUST_USE enum nm_status nm_forward_check(const char *forward, struct nm_error *err);

/* Inside the sandbox: listens in the service's place. */
NM_MUST_USE enum nm_status nm_forward_listen(const char *forward, int *out, struct nm_error *err);

/* Outside: starts the process that carries the bytes. The caller still closes the listeners. */
NM_MUST_USE enum nm_status nm_relay_start(struct nm_relay *relay, struct nm_names forwards,
                                          const int *listeners, struct nm_error *err);
void nm_relay_stop(struct nm_relay *relay);

/* True while a service has yet to answer what the server lately sent it, and once after anything
 * was carried, since that may have woken the server. */
bool nm_relay_awaits_answer(struct nm_relay *relay);

#endif
