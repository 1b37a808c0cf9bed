/* --client: runs a real client against a plain server, in its sandbox, and records the sessions. */
#ifndef NM_TARGET_CLIENT_H
#define NM_TARGET_CLIENT_H

#include "formats/recording.h"
#include "target/target.h"

struct nm_client_config {
    const char *command;   /* for the shell */
    double seconds;        /* after which it is stopped */
    bool either_transport; /* the target's is only a guess */
};

/* Lives in the arena. */
struct nm_client_result {
    struct nm_recordings sessions; /* at least one; the client says something in each */
    struct nm_span key_log;        /* what it wrote to SSLKEYLOGFILE, and then its output */
};

/* NM_BAD_INPUT, with its output, when the client fails or sends the server nothing. */
NM_MUST_USE enum nm_status nm_client_run(const struct nm_client_config *client,
                                         struct nm_target_config target, struct nm_arena *arena,
                                         struct nm_client_result *out, struct nm_error *err);

#endif
