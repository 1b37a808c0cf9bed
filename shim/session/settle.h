/* Decides when the server is waiting for nearmiss. */
#ifndef NM_SHIM_SESSION_SETTLE_H
#define NM_SHIM_SESSION_SETTLE_H

#include "shim.h"

/* Runs the server until it waits for nearmiss, skipping the time for which it would sleep. */
void nm_settle(void);
/* Then runs its timers, until it sends something or that time has passed. */
void nm_await_bytes(unsigned seconds);

/* After the last step. Returns only if the server would take another client. */
void nm_check_service(void);

#endif
