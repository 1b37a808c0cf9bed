/* TLS on the command line of whatever plays cases. */
#ifndef NM_CLI_TLS_OPTIONS_H
#define NM_CLI_TLS_OPTIONS_H

#include "cli/args.h"
#include "play/player.h"

/* A row for a table of options. */
#define NM_TLS_OPTION                                                                              \
    {                                                                                              \
        "tls", 0, NULL, "start TLS on connecting, and send the protocol inside it"                 \
    }

/* Reads --tls, and SSLKEYLOGFILE from the environment. */
static inline void nm_tls_from_args(const struct nm_args *args, struct nm_player_config *config)
{
    const char *key_log = getenv("SSLKEYLOGFILE");
    config->tls = nm_args_has(args, "tls");
    config->key_log = key_log != NULL && key_log[0] != '\0' ? key_log : NULL;
}

#endif
