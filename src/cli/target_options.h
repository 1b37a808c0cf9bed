/* TARGET on the command line: `-- SERVER [ARG...]` or --connect, and the options that go with them.
 */
#ifndef NM_CLI_TARGET_OPTIONS_H
#define NM_CLI_TARGET_OPTIONS_H

#include "cli/args.h"
#include "play/player.h"

/* Sets what nm_target_options and the server's command say, and leaves the rest. The executor
 * becomes NM_EXECUTOR_CONNECT with --connect, and NM_EXECUTOR_RESTART without. Where no TARGET was
 * given, `command` stays as it was, and it is an error if that is NULL. With --connect or
 * --no-sandbox, it warns that the server is not sandboxed. */
NM_MUST_USE enum nm_status nm_target_config_from(const struct nm_args *args,
                                                 struct nm_target_config *config,
                                                 struct nm_error *err);

/* Reads --tls, and SSLKEYLOGFILE from the environment. */
void nm_tls_from_args(const struct nm_args *args, struct nm_player_config *config);

#endif
