#include "inputs/clients.h"

#include "base/log.h"
#include "formats/playback.h"
#include "inputs/inputs.h"
#include "inputs/inside_tls.h"

/* With auto, TLS itself is the protocol unless it carries a conversation. */
static enum nm_status look_inside_tls(struct nm_client_result *result,
                                      struct nm_player_config *server, struct nm_arena *arena,
                                      struct nm_error *err)
{
    for (size_t i = 0; i < result->sessions.count; i++) {
        struct nm_recording *session = &result->sessions.items[i], inside;
        if (!nm_opens_with_tls(session) ||
            (server->protocol != NULL && server->protocol->layer != NULL))
            continue;
        NM_TRY(nm_open_tls(session, result->key_log, arena, &inside, err));
        if (server->protocol == NULL && !server->tls && !nm_recording_has(&inside, NM_FROM_SERVER))
            continue;
        if (!nm_recording_has(&inside, NM_FROM_CLIENT))
            return nm_fail(err, NM_BAD_INPUT,
                           "--client: its session is inside TLS, and cannot be opened; have the "
                           "client write its keys to $SSLKEYLOGFILE or to its output");
        if (!server->tls)
            nm_note("the client speaks inside TLS, so the tests will too");
        server->tls = true;
        *session = inside;
    }
    return NM_OK;
}

enum nm_status nm_clients_run(struct nm_names commands, double seconds,
                              const struct nm_inputs *inputs, struct nm_player_config *server,
                              struct nm_clients *out, struct nm_error *err)
{
    if (commands.count > 0 && (server->target.way_in != NM_LISTENS || server->target.socket_path ||
                               nm_inputs_play_server(inputs)))
        return nm_fail(err, NM_BAD_INPUT, "--client needs a server that listens on a port");
    struct nm_client_config client = { .seconds = seconds };
    struct nm_target_config target = server->target;
    if (server->protocol != NULL) {
        target.transport = server->protocol->transport;
        target.usual_port = server->protocol->port;
    } else {
        target.transport = inputs->wanted.transport;
        client.either_transport = !inputs->wanted.knows_transport;
    }
    for (size_t i = 0; i < commands.count; i++) {
        struct nm_client_result result;
        client.command = commands.items[i];
        NM_TRY(nm_client_run(&client, target, inputs->arena, &result, err));
        NM_TRY(look_inside_tls(&result, server, inputs->arena, err));
        NM_ARENA_PUSH(inputs->arena, *out, (struct nm_client){ client, result });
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

static void add_overlaps(struct nm_session *reader, struct nm_recordings sessions,
                         struct nm_arena *arena, struct nm_seeds *seeds)
{
    size_t apart = sessions.capacity = sessions.count;
    nm_recordings_add_overlaps(&sessions, arena);
    for (size_t i = apart; i < sessions.count; i++)
        if (sessions.items[i].transport == reader->protocol->transport)
            NM_ARENA_PUSH(
                arena, *seeds,
                (struct nm_seed){ "the client, with its connections together,",
                                  nm_recordings_to_case(reader, &sessions.items[i], arena) });
}

enum nm_status nm_clients_add_seeds(const struct nm_clients *clients,
                                    const struct nm_protocol *protocol, struct nm_arena *arena,
                                    struct nm_seeds *seeds, struct nm_error *err)
{
    if (clients->count == 0)
        return NM_OK;
    struct tally tally = { 0 };
    struct nm_session reader;
    nm_session_init(&reader, protocol, 0);
    for (size_t i = 0; i < clients->count; i++) {
        const struct nm_client_result *client = &clients->items[i].first_run;
        reader.key_log = client->key_log;
        for (size_t n = 0; n < client->sessions.count; n++)
            add_seed(&reader, &client->sessions.items[n], arena, seeds, &tally);
        add_overlaps(&reader, client->sessions, arena, seeds);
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
