/* The limits that the user's shell or batch system has put on us, and so on the server. */
#ifndef NM_BASE_ULIMIT_H
#define NM_BASE_ULIMIT_H

#include "base/error.h"

/* What every system allows unless someone has lowered it. */
enum { NM_USUAL_DESCRIPTOR_LIMIT = 1024 };

/* Adds a line for each limit that is lower than usual, and so may have made a start fail. */
void nm_ulimit_advise(struct nm_error *err);

#endif
