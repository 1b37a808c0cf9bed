/* Runs sessions inside the server's process.
 *
 * From the moment that it accepts nearmiss's connection, every system call of the process comes
 * here. Its threads take turns on one kernel thread, and its connection, clock, signals and epoll
 * sets exist only in this library's variables. So a fork copies all of that, and putting back the
 * dirty pages undoes it. What does reach the kernel is logged, and undone or else "spoils" the
 * process, which a new fork then replaces.
 *
 * Nothing in this folder may call libc, whose calls would come back here.
 *
 * Each folder uses only those before it: base, stacks, threads, memory, io, process. The files
 * here use them all, and no two files call each other. */
#ifndef NM_SHIM_SESSION_SESSION_H
#define NM_SHIM_SESSION_SESSION_H

#include "shim.h"

/* Takes over the process, on the socket that nearmiss's connection or datagram came to. */
void nm_session_start(int fd);

/* A family's other processes: those that were there before it, from the signal that asks them to,
 * and the new program of one that has called exec. */
_Noreturn void nm_session_join(ucontext_t *context);
void nm_session_go_on_if_heir(void);

#endif
