/* One run of a server, in a sandbox of its own. Process ids here are ours, not the sandbox's. */
#ifndef NM_PROCESS_SERVER_H
#define NM_PROCESS_SERVER_H

#include "process/config.h"
#include "sandbox/files.h"

#include <netinet/in.h>
#include <sys/types.h>
#include <sys/un.h>

struct nm_server;

union nm_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

socklen_t nm_address_size(const union nm_address *address);

struct nm_inherited {
    int ours, theirs; /* the server gets a copy of `ours` under the number `theirs` */
};

/* How to start it, beyond the target's configuration. Nothing here need outlive the start. */
struct nm_launch {
    const char *preload;         /* a library put first in LD_PRELOAD, or NULL */
    struct nm_names environment; /* NAME=VALUE */
    const struct nm_inherited *inherited;
    size_t inherited_count;

    /* Watch every process with ptrace, for crashes. Each signal then costs two task switches. */
    bool traced;
    bool tapped; /* as well: see tap.h */
};

/* Returns once the server listens and has nothing left to do. The configuration must outlive it. */
NM_MUST_USE enum nm_status nm_server_start(const struct nm_target_config *config,
                                           const struct nm_launch *launch, struct nm_server **out,
                                           struct nm_error *err);

/* Ends all its processes, and frees it. NULL is allowed. */
void nm_server_stop(struct nm_server *server);

/* Where it listens, as a client would dial it. */
const union nm_address *nm_server_address(const struct nm_server *server);
uint16_t nm_server_port(const struct nm_server *server); /* ours, for a client; or 0 */

/* Whether its program is known only once a session has begun. Then say which process that is. */
bool nm_server_shows_late(const struct nm_server *server);
void nm_server_note_program(struct nm_server *server, pid_t pid);

/* A new socket in the server's network, of its address's family: non-blocking, closed on exec. */
NM_MUST_USE enum nm_status nm_server_socket(struct nm_server *server, enum nm_transport transport,
                                            int *out, struct nm_error *err);

/* The same, to call it with: on our own port, if one is wanted. */
NM_MUST_USE enum nm_status nm_server_caller(struct nm_server *server, int *out,
                                            struct nm_error *err);

/* For a client: a socket on the port that it is to call, which listens if it is a stream's. */
NM_MUST_USE enum nm_status nm_server_callee(struct nm_server *server, int *out,
                                            struct nm_error *err);

/* Opens a file for reading by the path that the server knows it by; -1 with errno on failure. */
int nm_server_open_file(const struct nm_server *server, const char *path);

/* The latest of what it wrote to its standard output and error, valid until the next call. The
 * server blocks once a pipe's worth is unread: call this when the descriptor is readable. */
struct nm_span nm_server_output(struct nm_server *server);
void nm_server_forget_output(struct nm_server *server);

/* Its live processes, oldest first, valid until the next call. */
size_t nm_server_processes(struct nm_server *server, const pid_t **out);

/* True when there was a moment in this call at which every thread of every process slept. */
bool nm_server_idle(struct nm_server *server);

/* The server's files as they are now. The caller frees the mark, before or after the server. */
struct nm_file_mark *nm_server_mark_files(struct nm_server *server);

/* How many processes have our port open, and the first of them. `oldest` may be NULL. */
size_t nm_server_port_holders(const struct nm_server *server, pid_t *oldest);

/* Whether its standard error no longer leads to us. */
bool nm_server_hides_errors(const struct nm_server *server);

/* Undoes, in place, what has changed since the mark; any number of marks may be used in turn.
 * False when that cannot be done, and only a new server will have clean files. */
NM_MUST_USE bool nm_server_restore_files(struct nm_server *server, struct nm_file_mark *mark);

#endif
