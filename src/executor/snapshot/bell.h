/* Hands the turn to the library in the server, and waits to get it back. */
#ifndef NM_EXECUTOR_SNAPSHOT_BELL_H
#define NM_EXECUTOR_SNAPSHOT_BELL_H

#include "shim/shared.h"

void nm_bell_ring(struct nm_bell *bell);

/* False when it still stands at `rings` after so many milliseconds. */
bool nm_bell_await(struct nm_bell *bell, uint32_t rings, long milliseconds);

#endif
