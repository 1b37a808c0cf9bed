/* The start of a session with a client. */
#ifndef NM_EXECUTOR_LIVE_CALLED_H
#define NM_EXECUTOR_LIVE_CALLED_H

#include "process/wire.h"

/* Has the launcher start it, and puts its call on the wire. It is killed when *leash is closed. */
NM_MUST_USE enum nm_status nm_await_client(struct nm_server *server, struct nm_wire *wire,
                                           int *leash, struct nm_error *err);

#endif
