#include "inputs/learning.h"

#include "base/log.h"
#include "formats/playback.h"
#include "learn/learn.h"

/* Two plays show which parts of a reply vary. The cap keeps a large folder from delaying the start.
 */
enum { MOST_INPUTS = 32, PLAYS_AN_INPUT = 2 };

/* Tells the user of the recordings that learning will leave out. */
static void note_transports(const struct nm_recordings *recordings)
{
    enum nm_transport used = nm_commoner_transport(recordings);
    size_t others = 0;
    for (size_t i = 0; i < recordings->count; i++)
        others += recordings->items[i].transport != used;
    const char *other = used == NM_TCP ? "udp" : "tcp";
    if (others > 0)
        nm_note("leaving out the sessions over %s (%zu of %zu); --transport %s takes those instead",
                other, others, recordings->count, other);
}

/* Replaces *protocol, which may be NULL. `title` names the text in errors. */
static enum nm_status learn(const struct nm_evidence *evidence, const char *title,
                            const struct nm_compile_options *options, struct nm_protocol **protocol,
                            struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    nm_protocol_free(*protocol);
    *protocol = NULL;
    enum nm_status status = nm_learn(evidence, &text, err);
    if (status == NM_OK)
        status = nm_protocol_compile(title, nm_buffer_span(&text), options, protocol, err);
    nm_buffer_free(&text);
    return status;
}

static enum nm_status learn_from_inputs(struct nm_inputs *inputs, struct nm_error *err)
{
    struct nm_evidence all = { 0 }, others = { 0 };
    struct nm_protocol *protocol = NULL, *other_protocol = NULL;
    NM_TRY(nm_inputs_recordings(inputs, &all.inputs, err));
    NM_TRY(learn(&all, "auto", &inputs->compiling, &protocol, err));
    inputs->protocol = protocol;
    inputs->learned = inputs->quiet = true;
    if (!inputs->both_transports) {
        note_transports(&all.inputs);
        return NM_OK;
    }
    for (size_t i = 0; i < all.inputs.count; i++)
        if (all.inputs.items[i].transport != protocol->transport)
            NM_ARENA_PUSH(inputs->arena, others.inputs, all.inputs.items[i]);
    if (others.inputs.count > 0)
        NM_TRY(learn(&others, "auto", &inputs->compiling, &other_protocol, err));
    inputs->other_protocol = other_protocol;
    return NM_OK;
}

enum nm_status nm_inputs_protocol(struct nm_inputs *inputs, const char *name,
                                  const struct nm_protocol **out, struct nm_error *err)
{
    if (strcmp(name, "auto") == 0) {
        NM_TRY(learn_from_inputs(inputs, err));
    } else {
        struct nm_protocol *protocol;
        NM_TRY(nm_protocol_load(name, &inputs->compiling, &protocol, err));
        inputs->protocol = protocol;
    }
    *out = inputs->protocol;
    return NM_OK;
}

enum nm_status nm_inputs_describe(const struct nm_inputs *inputs, const char *name,
                                  struct nm_buffer *out, struct nm_error *err)
{
    struct nm_evidence evidence = { .name = name };
    NM_TRY(nm_inputs_recordings(inputs, &evidence.inputs, err));
    note_transports(&evidence.inputs);
    return nm_learn(&evidence, out, err);
}

static enum nm_status replay_input(struct nm_evidence *evidence, size_t input,
                                   struct nm_player *player, struct nm_session *reader,
                                   struct nm_arena *arena, struct nm_error *err)
{
    nm_play_recording(reader, &evidence->inputs.items[input]);
    struct nm_case test = nm_recording_to_case(reader, &evidence->inputs.items[input], arena);
    for (size_t i = 0; i < PLAYS_AN_INPUT; i++) {
        struct nm_replay replay = { .input = input };
        struct nm_play_options options = { .recording = &replay.recording,
                                           .arena = arena,
                                           .inside_tls = true };
        struct nm_run run;
        NM_TRY(nm_player_play(player, &test, &options, &run, err));
        replay.recording.client_chunks_are_messages = true;
        if (run.result.outcome == NM_OUTCOME_FINISHED)
            NM_ARENA_PUSH(arena, evidence->replays, replay);
    }
    return NM_OK;
}

/* Plays the evidence's inputs, as the server's protocol reads them, and adds each conversation. */
static enum nm_status add_replays(struct nm_evidence *evidence, struct nm_player_config server,
                                  struct nm_arena *arena, struct nm_error *err)
{
    /* All on one server, where an id that counts up shows that it varies. */
    if (server.target.executor != NM_EXECUTOR_CONNECT)
        server.target.executor = NM_EXECUTOR_REUSE;
    struct nm_player *player;
    NM_TRY(nm_player_open(&server, &player, err));
    struct nm_session reader;
    nm_session_init(&reader, server.protocol, 0);
    enum nm_status status = NM_OK;
    for (size_t i = 0, played = 0;
         i < evidence->inputs.count && played < MOST_INPUTS && status == NM_OK; i++) {
        if (evidence->inputs.items[i].transport != server.protocol->transport)
            continue;
        status = replay_input(evidence, i, player, &reader, arena, err);
        played++;
    }
    nm_session_free(&reader);
    nm_player_close(player);
    return status;
}

enum nm_status nm_inputs_learn_live(struct nm_inputs *inputs, const struct nm_clients *clients,
                                    struct nm_player_config server, struct nm_protocol **protocol,
                                    struct nm_error *err)
{
    static const char title[] = "the learned description";
    if (inputs->paths.count == 0 && clients->count == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "auto learns from sessions: give a capture with -i, or a --client");
    struct nm_evidence evidence = { 0 };
    NM_TRY(nm_inputs_recordings(inputs, &evidence.inputs, err));
    for (size_t i = 0; i < clients->count; i++)
        for (size_t n = 0; n < clients->items[i].first_run.sessions.count; n++)
            NM_ARENA_PUSH(inputs->arena, evidence.inputs,
                          clients->items[i].first_run.sessions.items[n]);
    note_transports(&evidence.inputs);
    inputs->learned = inputs->quiet = true;
    /* The user's options may name what only the second description has. */
    struct nm_compile_options hooks_alone = { inputs->compiling.hooks };
    NM_TRY(learn(&evidence, title, &hooks_alone, protocol, err));
    server.protocol = *protocol;
    NM_TRY(add_replays(&evidence, server, inputs->arena, err));
    return learn(&evidence, title, &inputs->compiling, protocol, err);
}
