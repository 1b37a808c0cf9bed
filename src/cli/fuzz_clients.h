/* --client: the sessions of real clients, as a campaign's seeds. */
#ifndef NM_CLI_FUZZ_CLIENTS_H
#define NM_CLI_FUZZ_CLIENTS_H

#include "cli/args.h"
#include "engine/campaign/campaign.h"
#include "proxy/client.h"

struct nm_client {
    struct nm_client_config config;
    struct nm_client_result first_run;
};

struct nm_clients {
    struct nm_client *items;
    size_t count, capacity;
};

/* Runs each --client on a server of its own. `server.protocol` is NULL while it is still to be
 * learned. The results live in args->arena. */
NM_MUST_USE enum nm_status nm_clients_run(const struct nm_args *args,
                                          const struct nm_player_config *server,
                                          struct nm_clients *out, struct nm_error *err);

/* Opens their sessions with the keys that they logged, and adds them to the campaign's seeds. */
NM_MUST_USE enum nm_status nm_clients_add_seeds(const struct nm_clients *clients,
                                                struct nm_arena *arena,
                                                struct nm_campaign *campaign, struct nm_error *err);

/* Runs them again, each time with one message mutated on its way, for the campaign's mutants. */
NM_MUST_USE enum nm_status nm_clients_add_mutants(const struct nm_clients *clients,
                                                  const struct nm_args *args,
                                                  struct nm_campaign *campaign,
                                                  struct nm_error *err);

#endif
