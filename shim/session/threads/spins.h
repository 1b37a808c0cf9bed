/* Notices a server that spins. */
#ifndef NM_SHIM_SESSION_THREADS_SPINS_H
#define NM_SHIM_SESSION_THREADS_SPINS_H

#include "shim.h"

void nm_spins_start(void);
/* A fork forgets this. */
void nm_watch_for_spins(bool watches);
void nm_note_step(void);
void nm_on_tick(int signal, siginfo_t *info, void *context);

#endif
