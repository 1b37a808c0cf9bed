/* The address of a server that someone else runs. */
#ifndef NM_EXECUTOR_REMOTE_CONNECT_H
#define NM_EXECUTOR_REMOTE_CONNECT_H

#include "base/error.h"
#include "base/span.h"

/* Splits HOST:PORT or [HOST]:PORT. The host points into the address. */
NM_MUST_USE enum nm_status nm_connect_split(const char *address, struct nm_span *host,
                                            uint16_t *port, struct nm_error *err);

#endif
