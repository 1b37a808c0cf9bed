/* Says what a program waits for, when that is no port that we could call. */
#ifndef NM_PROCESS_NO_WAY_IN_H
#define NM_PROCESS_NO_WAY_IN_H

#include "process/server_parts.h"

/* Whether it has come to rest on something that no more waiting will turn into a port. */
bool nm_waits_on_something_else(struct nm_server *server);

/* Appends a sentence for each such thing, with the option that would serve it. */
void nm_explain_other_ways(struct nm_server *server, struct nm_buffer *text);

#endif
