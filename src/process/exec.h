/* The last steps before the server's command runs: its environment, descriptors and limits. */
#ifndef NM_PROCESS_EXEC_H
#define NM_PROCESS_EXEC_H

#include "process/server.h"

/* Watching takes several descriptors for each thread, so this lifts our own limit on them. */
void nm_raise_descriptor_limit(void);

/* Becomes the server. On failure, says why on standard error and exits as a shell would. */
_Noreturn void nm_exec_server(const struct nm_target_config *config, const struct nm_launch *launch,
                              bool one_user);

/* The same for a guest: see nm_keeper_run_guest. */
_Noreturn void nm_exec_guest(const struct nm_target_config *config, int words, int output,
                             bool one_user);

#endif
