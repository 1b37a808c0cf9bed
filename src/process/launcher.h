/* Stands in for a server where the program listens on no port: each connection to it starts the
 * program anew. So the program is to us what one connection's child is, and may end as it likes. */
#ifndef NM_PROCESS_LAUNCHER_H
#define NM_PROCESS_LAUNCHER_H

#include "process/config.h"

/* With --stdio the connection is the program's standard input and output. A client gets none of it,
 * and is killed when it closes. It is closed when the client ends. Returns only on a failure. */
void nm_launcher_serve(const struct nm_target_config *config, void (*run)(char *const *command));

#endif
