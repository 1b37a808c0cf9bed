/* --client: runs a real client against a plain server, in its sandbox, and records the sessions. */
#ifndef NM_PROXY_CLIENT_H
#define NM_PROXY_CLIENT_H

#include "executor/target.h"
#include "formats/recording.h"

/* Changes one of the client's writes on its way to the server. */
struct nm_interceptor {
    size_t spared; /* so many writes pass before any is offered */

    /* The write is the session's last chunk. True fills `out` with what the server gets in its
     * place, and ends the offers. */
    bool (*offer)(void *context, const struct nm_recording *session, struct nm_span key_log,
                  struct nm_buffer *out);
    void *context;
};

struct nm_client_config {
    const char *command;   /* for the shell */
    double seconds;        /* after which it is stopped */
    bool either_transport; /* the target's is only a guess */

    /* If not NULL, the client may well fail, which is then no error, and the only session given
     * back is the one that was changed, if any, as the client saw it. */
    const struct nm_interceptor *interceptor;
};

/* Lives in the arena. */
struct nm_client_result {
    struct nm_recordings sessions; /* the client says something in each */
    struct nm_span key_log;        /* what it wrote to SSLKEYLOGFILE, and then its output */
};

/* NM_BAD_INPUT, with its output, when the client fails or sends the server nothing. */
NM_MUST_USE enum nm_status nm_client_run(const struct nm_client_config *client,
                                         struct nm_target_config target, struct nm_arena *arena,
                                         struct nm_client_result *out, struct nm_error *err);

#endif
