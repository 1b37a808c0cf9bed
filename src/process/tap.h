/* A copy of what the server writes to descriptor 2, wherever that leads. Sanitizers and language
 * runtimes report there, and a daemon has sent it to /dev/null or a log. Each such write stops the
 * task for our tracer. */
#ifndef NM_PROCESS_TAP_H
#define NM_PROCESS_TAP_H

#include "base/buffer.h"

#include <sys/types.h>

/* In a traced process, for it and all that it starts. Without privileges, it needs no_new_privs. */
bool nm_tap_install(void);

/* Appends what the task, which the tap has stopped, is about to write. Old bytes make room. */
void nm_tap_take(pid_t tid, struct nm_buffer *out);

#endif
