#include "cli/fuzz_clients.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/campaign/in_flight.h"
#include "formats/playback.h"

enum { DEFAULT_SECONDS = 30, DEFAULT_RUNS = 32, DEFAULT_RUNS_SECONDS = 3, MOST_RUNS = 10000 };

enum nm_status nm_clients_run(const struct nm_args *args, const struct nm_player_config *server,
                              struct nm_clients *out, struct nm_error *err)
{
    struct nm_names commands = nm_args_all(args, "client");
    if (commands.count == 0 &&
        (nm_args_has(args, "client-time") || nm_args_has(args, "client-runs")))
        return nm_fail(err, NM_BAD_INPUT, "--client-time and --client-runs go with --client");
    if (commands.count > 0 && server->tls)
        return nm_fail(err, NM_BAD_INPUT,
                       "--client cannot go with --tls: a client's TLS is opened only by the "
                       "protocol tls");
    struct nm_client_config client = { .seconds = DEFAULT_SECONDS };
    NM_TRY(nm_args_seconds(args, "client-time", &client.seconds, err));
    struct nm_target_config target = server->target;
    if (server->protocol != NULL) {
        target.transport = server->protocol->transport;
        target.usual_port = server->protocol->port;
    } else {
        target.transport = nm_args_choice(args, "transport") == 0 ? NM_TCP : NM_UDP;
        client.either_transport = !nm_args_has(args, "transport");
    }
    for (size_t i = 0; i < commands.count; i++) {
        struct nm_client_result result;
        client.command = commands.items[i];
        NM_TRY(nm_client_run(&client, target, args->arena, &result, err));
        NM_ARENA_PUSH(args->arena, *out, (struct nm_client){ client, result });
    }
    return NM_OK;
}

struct tally {
    size_t sessions, messages, sealed;
};

static void add_seed(struct nm_session *reader, const struct nm_recording *recording,
                     struct nm_arena *arena, struct nm_seeds *seeds, struct tally *tally)
{
    if (recording->transport != reader->protocol->transport)
        return;
    nm_play_recording(reader, recording);
    for (size_t i = 0; i < reader->events.count; i++)
        tally->sealed +=
            reader->events.items[i]->from == NM_CLIENT && reader->events.items[i]->opaque;
    struct nm_seed seed = { .test = nm_recording_to_case(reader, recording, arena) };
    if (seed.test.steps.count == 0)
        return;
    seed.name = nm_arena_format(arena, "the client's session %zu", ++tally->sessions);
    tally->messages += seed.test.steps.count;
    NM_ARENA_PUSH(arena, *seeds, seed);
}

enum nm_status nm_clients_add_seeds(const struct nm_clients *clients, struct nm_arena *arena,
                                    struct nm_campaign *campaign, struct nm_error *err)
{
    if (clients->count == 0)
        return NM_OK;
    const struct nm_protocol *protocol = campaign->server.protocol;
    struct tally tally = { 0 };
    struct nm_session reader;
    nm_session_init(&reader, protocol, 0);
    for (size_t i = 0; i < clients->count; i++) {
        const struct nm_client_result *client = &clients->items[i].first_run;
        reader.key_log = client->key_log;
        for (size_t n = 0; n < client->sessions.count; n++)
            add_seed(&reader, &client->sessions.items[n], arena, &campaign->seeds, &tally);
    }
    nm_session_free(&reader);
    if (tally.sessions == 0)
        return nm_fail(err, NM_BAD_INPUT, "--client: the client sent no %s message over %s",
                       protocol->name, protocol->transport == NM_TCP ? "TCP" : "UDP");
    nm_note("the client sent %zu message%s in %zu session%s", tally.messages,
            tally.messages == 1 ? "" : "s", tally.sessions, tally.sessions == 1 ? "" : "s");
    if (tally.sealed > 0)
        nm_warn("%zu more could not be opened; have the client write its keys to $SSLKEYLOGFILE "
                "or to its output",
                tally.sealed);
    return NM_OK;
}

enum nm_status nm_clients_add_mutants(const struct nm_clients *clients, const struct nm_args *args,
                                      struct nm_campaign *campaign, struct nm_error *err)
{
    uint64_t runs = DEFAULT_RUNS;
    NM_TRY(nm_args_number(args, "client-runs", 0, MOST_RUNS, &runs, err));
    if (clients->count == 0 || runs == 0 || !nm_mutates_in_flight(campaign))
        return NM_OK;
    struct nm_rng rng = { campaign->seed };
    double deadline = nm_clock_seconds() + DEFAULT_RUNS_SECONDS;
    size_t done = 0;
    for (; done < runs; done++) {
        const struct nm_client *client = &clients->items[done % clients->count];
        struct nm_client_config config = client->config;
        if (!nm_args_has(args, "client-runs"))
            config.seconds = NM_MIN(config.seconds, deadline - nm_clock_seconds());
        if (config.seconds <= 0)
            break;
        NM_TRY(nm_mutate_in_flight(campaign, config, &client->first_run, &rng, args->arena, err));
    }
    nm_note("a message was mutated on its prefix %zu of %zu more runs of the client",
            campaign->mutants.count, done);
    return NM_OK;
}
