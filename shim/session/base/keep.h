/* The library's own memory and descriptors, which are no part of any snapshot. */
#ifndef NM_SHIM_SESSION_BASE_KEEP_H
#define NM_SHIM_SESSION_BASE_KEEP_H

#include "shim.h"

/* Zeroed memory that a rewind leaves alone. Only for use while the session starts. */
void *nm_keep(size_t size);
bool nm_is_kept(uintptr_t address);

/* Numbers from here up are the library's. That leaves it 230 below NM_SHARED_FD. */
enum { NM_FD_LIMIT = 768 };

/* Closes the descriptor, and gives a copy that the server cannot touch. */
long nm_fd_hide(long fd);

#endif
