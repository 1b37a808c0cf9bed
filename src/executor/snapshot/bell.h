/* Our side of the futexes by which orders and answers pass. */
#ifndef NM_EXECUTOR_SNAPSHOT_BELL_H
#define NM_EXECUTOR_SNAPSHOT_BELL_H

#include "process/server.h"
#include "shim/shared.h"

void nm_bell_ring(struct nm_bell *bell);

/* Waits until the answer's bell has more rings than so many. False when the server is stuck. */
bool nm_bell_await_answer(struct nm_server *server, struct nm_shared_session *shared,
                          uint32_t rings);

/* Has the slot's process carry out the order in the shared memory. False likewise. */
bool nm_bell_order(struct nm_server *server, struct nm_shared_session *shared, size_t slot);

#endif
