/* The keeper is our child and the server's parent: process 1 of the sandbox. It makes the sandbox,
 * adopts what daemonises, and makes sockets in the sandbox's network for us. When we end, so does
 * it, and with it every process of the server. */
#ifndef NM_PROCESS_KEEPER_H
#define NM_PROCESS_KEEPER_H

#include "process/server.h"
#include "sandbox/forward.h"

enum { NM_MAX_SOCKET_BATCH = 64 };

struct nm_keeper {
    pid_t pid;
    int channel;
    int input, output; /* our ends of the server's standard streams */
    int root, scratch; /* the sandbox's root folder and scratch space; -1 without a sandbox */
    struct nm_relay relay;
    bool has_our_terminal;
    bool command_ended; /* the process that ran the command; a daemon outlives it */
    int command_status;
    bool guest_ended;
    int guest_status;
};

struct nm_socket_kind {
    int family, type, protocol;
};

/* On return, the keeper's one child waits to run the command. Free the keeper after a failure too.
 */
NM_MUST_USE enum nm_status nm_keeper_start(struct nm_keeper *keeper,
                                           const struct nm_target_config *config,
                                           const struct nm_launch *launch, struct nm_error *err);

/* Lets that child go. */
NM_MUST_USE enum nm_status nm_keeper_release(struct nm_keeper *keeper, struct nm_error *err);

NM_MUST_USE enum nm_status nm_keeper_sockets(struct nm_keeper *keeper, struct nm_socket_kind kind,
                                             int *fds, size_t count, struct nm_error *err);

/* Later sockets are made in this network namespace. */
void nm_keeper_join_network(struct nm_keeper *keeper, int network);

/* Makes a second network in the sandbox, and joins it. The caller closes both namespaces. */
NM_MUST_USE enum nm_status nm_keeper_add_network(struct nm_keeper *keeper, int *earlier, int *added,
                                                 struct nm_error *err);

/* Runs one more command, the guest, in the network last joined. `words` is a file that holds its
 * words, each ended by a zero byte. It has no input, and writes to `output`. */
void nm_keeper_run_guest(struct nm_keeper *keeper, int words, int output);

/* Brings `command_ended` and `guest_ended` up to date. */
void nm_keeper_catch_up(struct nm_keeper *keeper);

/* Tells it to end. It cannot until we have reaped the tasks that we trace. */
void nm_keeper_dismiss(struct nm_keeper *keeper);

/* Waits for it to end. */
void nm_keeper_free(struct nm_keeper *keeper);

#endif
