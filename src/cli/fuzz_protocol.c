#include "cli/fuzz_protocol.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/input_options.h"
#include "engine/campaign/in_flight.h"
#include "inputs/learning.h"
#include "inputs/stored_protocol.h"

/* A client runs at the speed of a real session, so its share of a campaign is kept small. */
enum { DEFAULT_CLIENT_SECONDS = 30, DEFAULT_RUNS = 32, DEFAULT_RUNS_SECONDS = 3 };

static enum nm_status run_clients(const struct nm_args *args, const struct nm_inputs *inputs,
                                  struct nm_player_config *server, struct nm_clients *out,
                                  struct nm_error *err)
{
    if (!nm_args_has(args, NM_OPT_CLIENT) &&
        (nm_args_has(args, NM_OPT_CLIENT_TIME) || nm_args_has(args, NM_OPT_CLIENT_RUNS)))
        return nm_fail(err, NM_BAD_INPUT, "--client-time and --client-runs go with --client");
    return nm_clients_run(nm_args_all(args, NM_OPT_CLIENT),
                          nm_args_amount(args, NM_OPT_CLIENT_TIME, DEFAULT_CLIENT_SECONDS), inputs,
                          server, out, err);
}

/* Runs the clients again, each time with one message mutated on its way. */
static enum nm_status add_mutants(const struct nm_clients *clients, const struct nm_args *args,
                                  struct nm_campaign *campaign, struct nm_error *err)
{
    uint64_t runs = nm_args_number(args, NM_OPT_CLIENT_RUNS, DEFAULT_RUNS);
    if (clients->count == 0 || runs == 0 || campaign->server.tls || !nm_mutates_in_flight(campaign))
        return NM_OK;
    struct nm_rng rng = { campaign->seed };
    double deadline = nm_clock_seconds() + DEFAULT_RUNS_SECONDS;
    size_t done = 0;
    for (; done < runs; done++) {
        const struct nm_client *client = &clients->items[done % clients->count];
        struct nm_client_config config = client->config;
        if (!nm_args_has(args, NM_OPT_CLIENT_RUNS))
            config.seconds = NM_MIN(config.seconds, deadline - nm_clock_seconds());
        if (config.seconds <= 0)
            break;
        NM_TRY(nm_mutate_in_flight(campaign, config, &client->first_run, &rng, args->arena, err));
    }
    nm_note("a message was mutated on its way in %zu of %zu more runs of the client",
            campaign->mutants.count, done);
    return NM_OK;
}

enum nm_status nm_campaign_protocol(const struct nm_args *args, const char *operand,
                                    const struct nm_store *store, struct nm_campaign *campaign,
                                    struct nm_protocol **protocol, struct nm_error *err)
{
    struct nm_inputs inputs = nm_inputs_from(args, args->operands.count);
    inputs.paths = nm_args_all(args, NM_OPT_INPUT);
    inputs.skip_bad_files = true;
    *protocol = NULL;
    bool is_learned = operand != NULL && strcmp(operand, "auto") == 0;
    if (store != NULL && (operand == NULL || is_learned))
        NM_TRY(nm_stored_protocol(store, inputs.compiling, protocol, err));
    else if (!is_learned)
        NM_TRY(nm_protocol_load(operand, &inputs.compiling, protocol, err));
    struct nm_clients clients = { 0 };
    campaign->server.protocol = *protocol;
    NM_TRY(run_clients(args, &inputs, &campaign->server, &clients, err));
    if (*protocol == NULL) {
        NM_TRY(nm_inputs_learn_live(&inputs, &clients, campaign->server, protocol,
                                    &campaign->mutants, err));
        nm_note("%s %zu kinds of message; the description goes to %s/description.nm",
                strcmp((*protocol)->name, "auto") == 0 ? "learned" : "it has",
                (*protocol)->message_count, nm_args_text(args, NM_OPT_OUTPUT));
    }
    inputs.protocol = campaign->server.protocol = *protocol;
    NM_TRY(nm_seeds_read(&inputs, &campaign->seeds, err));
    NM_TRY(nm_clients_add_seeds(&clients, *protocol, args->arena, &campaign->seeds, err));
    return add_mutants(&clients, args, campaign, err);
}
