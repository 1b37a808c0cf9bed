/* Writes a module's detours into a text that the server's processes share.
 *
 * A thread may stand among the instructions that are to move, so it takes two steps. The first
 * fills their place with breakpoints, from which the library sends a thread to the copies. The
 * second, once every thread has had its turn, writes the jumps. They stay over later starts. */
#ifndef NM_EXECUTOR_SHIM_DETOURS_H
#define NM_EXECUTOR_SHIM_DETOURS_H

#include "executor/shim_breakpoints.h"

/* The text holds no breakpoint. False, with nothing done, where its area has no room for them. */
bool nm_shim_detours_begin(const struct nm_planted_text *text, const struct nm_shared_text *shared);
void nm_shim_detours_await_threads(struct nm_server *server);
void nm_shim_detours_finish(const struct nm_planted_text *text);

#endif
