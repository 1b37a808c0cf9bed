/* Which descriptors are ready. The kernel is asked only about its own, and never made to wait. */
#ifndef NM_SHIM_SESSION_IO_READINESS_H
#define NM_SHIM_SESSION_IO_READINESS_H

#include "session/io/interests.h"

#include <poll.h>

/* Fills in revents without waiting, and adds to *on what a wait would be for. */
long nm_poll_now(struct pollfd *fds, size_t count, unsigned *on);
/* What epoll would report now. */
uint32_t nm_due_events(struct nm_interest *interest, unsigned *on);

#endif
