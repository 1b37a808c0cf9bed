/* The inside of a server, for the files that start it and watch its sessions. */
#ifndef NM_PROCESS_SERVER_PARTS_H
#define NM_PROCESS_SERVER_PARTS_H

#include "process/keeper.h"
#include "process/sockets.h"
#include "process/tracer.h"
#include "process/waits.h"

enum { NM_MAX_KNOWN_LISTENERS = 64 };

struct nm_socket_pool {
    int fds[NM_MAX_SOCKET_BATCH];
    size_t count, next_batch;
};

struct nm_server {
    struct nm_target_config config;
    struct nm_keeper keeper;
    struct nm_tasks tasks;
    struct nm_tracer tracer;
    int diag;
    int task_stops;                 /* a signalfd for SIGCHLD */
    struct nm_socket_pool pools[2]; /* by transport */
    struct nm_buffer output, text;
    uint64_t output_total; /* bytes, ever */
    bool output_ended;
    NM_ARRAY(pid_t) processes;

    /* Known once it listens. */
    union nm_address address;
    int socket_file; /* of a Unix socket, which the address then names by this descriptor */
    uint64_t listeners[NM_MAX_KNOWN_LISTENERS]; /* those on our port come first */
    size_t listener_count, our_listener_count;
    pid_t acceptor; /* the task that last waited on our port; 0 where none is seen to */
    pid_t listening_pid;
    struct nm_buffer first_maps; /* of that process */
    bool polls; /* it looks for input now and then, or in a way that we cannot see */
};

/* Lets the server run for a moment, or until something comes for us on the wire, which may be
 * NULL. The moment grows with the round, from none at round 0. */
void nm_server_pause(struct nm_server *server, const struct nm_wire *wire, unsigned round);

/* Once no task is left: waits a moment for the keeper to say how the command ended. */
void nm_server_await_ending(struct nm_server *server);

/* The task that waits to read one of the sockets, or NULL. */
struct nm_task *nm_server_reader(struct nm_server *server, struct nm_inodes sockets);

/* Looks for our port anew, since a server may close it and open it again. False when it is shut. */
bool nm_server_find_port_again(struct nm_server *server);

/* Brings each task's count of naps up to date, and clears `ran`. Call it while the server is idle.
 */
void nm_server_count_naps(struct nm_server *server);

/* Sets `diag`, in the network that the keeper is in. */
NM_MUST_USE enum nm_status nm_server_open_diag(struct nm_server *server, struct nm_error *err);

/* Waits until it listens, and fills in what is then known. */
NM_MUST_USE enum nm_status nm_server_await_port(struct nm_server *server,

                                                struct nm_error *err);

#endif
