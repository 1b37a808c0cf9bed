/* The server's random numbers: one fixed stream, so that a session repeats. */
#ifndef NM_SHIM_SESSION_BASE_RANDOM_H
#define NM_SHIM_SESSION_BASE_RANDOM_H

#include "session/base/calls_x86_64.h"

void nm_fill_random(uint8_t *bytes, size_t size);
long nm_on_getrandom(struct nm_syscall *call);

#endif
