/* --client: the sessions of real clients, as a campaign's seeds. */
#ifndef NM_INPUTS_CLIENTS_H
#define NM_INPUTS_CLIENTS_H

#include "inputs/seeds.h"
#include "play/player.h"
#include "proxy/client.h"

struct nm_client {
    struct nm_client_config config;
    struct nm_client_result first_run;
};

struct nm_clients {
    struct nm_client *items;
    size_t count, capacity;
};

/* Runs each command on a server of its own. `server.protocol` is NULL while it is still to be
 * learned. The results live in inputs->arena. */
NM_MUST_USE enum nm_status nm_clients_run(struct nm_names commands, double seconds,
                                          const struct nm_inputs *inputs,
                                          struct nm_player_config *server, struct nm_clients *out,
                                          struct nm_error *err);

/* Opens their sessions with the keys that they logged, and adds them to the seeds. */
NM_MUST_USE enum nm_status nm_clients_add_seeds(const struct nm_clients *clients,
                                                const struct nm_protocol *protocol,
                                                struct nm_arena *arena, struct nm_seeds *seeds,
                                                struct nm_error *err);

#endif
