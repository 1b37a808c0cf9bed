#include "inputs/learning.h"

#include "base/log.h"
#include "formats/playback.h"
#include "inputs/stored_protocol.h"
#include "inputs/trials.h"
#include "inputs/tshark.h"
#include "learn/builtin_match.h"
#include "learn/learn.h"
#include "learn/text_framing.h"

enum { MOST_ROUNDS = 4 }; /* of playing and learning again; each may reveal or refute a token */

/* One description in the making. */
struct learning {
    const struct nm_inputs *inputs;
    struct nm_evidence evidence;
    const char *builtin; /* that reads the inputs, or NULL */
    struct nm_buffer text, doubts;
};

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

static enum nm_status learn(struct learning *learning, struct nm_error *err)
{
    nm_buffer_clear(&learning->text);
    nm_buffer_clear(&learning->doubts);
    return nm_learn(&learning->evidence, &learning->text, &learning->doubts, err);
}

static enum nm_status dissect_and_learn(struct learning *learning, struct nm_error *err)
{
    learning->builtin = NULL;
    NM_TRY(nm_tshark_dissect(&learning->evidence, learning->inputs->dissector,
                             learning->inputs->arena, err));
    return learn(learning, err);
}

/* To name a dissector is to ask for learning. */
static enum nm_status begin(struct learning *learning, struct nm_error *err)
{
    const struct nm_inputs *inputs = learning->inputs;
    if (nm_inputs_play_server(inputs)) {
        NM_TRY(learn(learning, err));
        nm_buffer_replace(&learning->text, 0, 0, NM_SPAN("as server\n\n"));
        return NM_OK;
    }
    if (!inputs->must_learn &&
        (inputs->dissector == NULL || strcmp(inputs->dissector, "none") == 0))
        learning->builtin = nm_match_builtin(&learning->evidence.inputs, inputs->compiling.settings,
                                             learning->evidence.name, &learning->text);
    return learning->builtin != NULL ? NM_OK : dissect_and_learn(learning, err);
}

/* Tells the user how it went. */
static enum nm_status end(struct learning *learning, enum nm_status status)
{
    if (status == NM_OK && learning->builtin != NULL)
        nm_note("the built-in description %s reads the sessions, and is used; --learn learns one "
                "instead",
                learning->builtin);
    struct nm_span rest = nm_buffer_span(&learning->doubts);
    for (struct nm_span line; status == NM_OK && nm_take_line(&rest, NM_SPAN("\n"), &line);)
        nm_note("doubtful: %.*s", (int)line.size, (const char *)line.bytes);
    nm_map_free(&learning->evidence.no_token_at);
    nm_map_free(&learning->evidence.no_length_at);
    nm_buffer_free(&learning->text);
    nm_buffer_free(&learning->doubts);
    return status;
}

static enum nm_status compile(const struct learning *learning,
                              const struct nm_compile_options *options, struct nm_protocol **out,
                              struct nm_error *err)
{
    return nm_protocol_compile("the learned description", nm_buffer_span(&learning->text), options,
                               out, err);
}

static enum nm_status learn_offline(const struct nm_inputs *inputs, struct nm_recordings recordings,
                                    const struct nm_protocol **out, struct nm_error *err)
{
    struct learning learning = { inputs, { .inputs = recordings } };
    struct nm_protocol *protocol = NULL;
    enum nm_status status = begin(&learning, err);
    if (status == NM_OK)
        status = compile(&learning, &inputs->compiling, &protocol, err);
    *out = protocol;
    end(&learning, status);
    return status;
}

static enum nm_status learn_from_inputs(struct nm_inputs *inputs, struct nm_error *err)
{
    struct nm_recordings all = { 0 }, others = { 0 };
    NM_TRY(nm_inputs_recordings(inputs, &all, err));
    NM_TRY(learn_offline(inputs, all, &inputs->protocol, err));
    inputs->learned = inputs->quiet = true;
    if (!inputs->both_transports) {
        note_transports(&all);
        return NM_OK;
    }
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].transport != inputs->protocol->transport)
            NM_ARENA_PUSH(inputs->arena, others, all.items[i]);
    return others.count > 0 ? learn_offline(inputs, others, &inputs->other_protocol, err) : NM_OK;
}

/* Cases that lie in a campaign get their secrets from it, unless the user gives others. */
static enum nm_status load(const struct nm_inputs *inputs, const char *name,
                           struct nm_protocol **out, struct nm_error *err)
{
    NM_TRY(nm_protocol_load(name, &inputs->compiling, out, err));
    struct nm_compile_options options = inputs->compiling;
    options.settings.capacity = options.settings.count; /* so that it grows as a copy */
    for (size_t i = 0; i < (*out)->params.count && inputs->paths.count > 0; i++)
        if ((*out)->params.items[i].secret && !(*out)->params.items[i].given)
            nm_add_stored_setting(inputs->paths.items[0], (*out)->params.items[i].name,
                                  inputs->arena, &options.settings);
    if (options.settings.count == inputs->compiling.settings.count)
        return NM_OK;
    nm_protocol_free(*out);
    return nm_protocol_load(name, &options, out, err);
}

enum nm_status nm_inputs_protocol(struct nm_inputs *inputs, const char *name,
                                  const struct nm_protocol **out, struct nm_error *err)
{
    if (strcmp(name, "auto") == 0) {
        NM_TRY(learn_from_inputs(inputs, err));
    } else {
        struct nm_protocol *protocol;
        NM_TRY(load(inputs, name, &protocol, err));
        inputs->protocol = protocol;
    }
    *out = inputs->protocol;
    return NM_OK;
}

enum nm_status nm_inputs_describe(const struct nm_inputs *inputs, const char *name,
                                  struct nm_buffer *out, struct nm_error *err)
{
    struct learning learning = { inputs, { .name = name } };
    NM_TRY(nm_inputs_recordings(inputs, &learning.evidence.inputs, err));
    note_transports(&learning.evidence.inputs);
    enum nm_status status = begin(&learning, err);
    nm_buffer_add(out, nm_buffer_span(&learning.text));
    return end(&learning, status);
}

/* Makes the latest text the description that the trials play by, and frees the one before. */
static enum nm_status put_on_trial(const struct learning *learning, struct nm_trials *trials,
                                   struct nm_protocol **protocol, struct nm_error *err)
{
    /* --only and --skip hold for the trials too, unless they name what is still to be learned. */
    const struct nm_compile_options *options = &learning->inputs->compiling;
    struct nm_protocol *next;
    if (compile(learning, options, &next, err) != NM_OK)
        NM_TRY(compile(learning, &(struct nm_compile_options){ options->hooks }, &next, err));
    if (trials->player != NULL)
        nm_player_change_protocol(trials->player, next);
    nm_protocol_free(*protocol);
    trials->protocol = *protocol = next;
    return NM_OK;
}

static enum nm_status relearn(struct learning *learning, struct nm_trials *trials,
                              struct nm_protocol **protocol, struct nm_error *err)
{
    NM_TRY(learn(learning, err));
    return put_on_trial(learning, trials, protocol, err);
}

/* Seeds without replies may be of another protocol that shares their commands. */
static enum nm_status confirm_builtin(struct learning *learning, struct nm_trials *trials,
                                      struct nm_protocol **protocol, struct nm_error *err)
{
    const struct nm_evidence *evidence = &learning->evidence;
    NM_TRY(nm_trials_replay(trials, err));
    struct nm_recordings played = { 0 };
    for (size_t i = 0; i < evidence->replays.count; i++)
        NM_ARENA_PUSH(trials->arena, played, evidence->replays.items[i].recording);
    if (played.count == 0 || nm_protocol_reads(*protocol, &played))
        return NM_OK;
    learning->evidence.replays.count = 0;
    NM_TRY(dissect_and_learn(learning, err));
    return put_on_trial(learning, trials, protocol, err);
}

/* Until the replays were made with the tokens that they reveal, and none of those is refuted. */
static enum nm_status settle_tokens(struct learning *learning, struct nm_trials *trials,
                                    struct nm_protocol **protocol, struct nm_error *err)
{
    bool changed = true;
    for (size_t round = 0; round < MOST_ROUNDS && changed; round++) {
        size_t uses_of_replies = (*protocol)->memories.count;
        NM_TRY(nm_trials_replay(trials, err));
        NM_TRY(relearn(learning, trials, protocol, err));
        NM_TRY(nm_trials_check_sessions(trials, &changed, err));
        if (changed && learning->evidence.keeps_writes)
            learning->evidence.replays.count = 0; /* they were cut by the framing */
        if (changed)
            NM_TRY(relearn(learning, trials, protocol, err));
        changed |= (*protocol)->memories.count > uses_of_replies;
    }
    return NM_OK;
}

static bool tells_refusals(const struct nm_protocol *protocol, const struct nm_evidence *evidence)
{
    struct nm_session session;
    nm_session_init(&session, protocol, 0);
    bool tells = evidence->probes.count == 0;
    for (size_t i = 0; i < evidence->probes.count && !tells; i++) {
        nm_session_reset(&session, 0);
        nm_session_feed(&session, NM_CLIENT, evidence->probes.items[i].request);
        nm_session_feed(&session, NM_SERVER, evidence->probes.items[i].reply);
        nm_session_flush(&session);
        const struct nm_event *last =
            session.events.count > 0 ? session.events.items[session.events.count - 1] : NULL;
        tells = last == NULL || last->from == NM_CLIENT || last->verdict == NM_VERDICT_REJECT;
    }
    nm_session_free(&session);
    return tells;
}

static enum nm_status learn_from_trials(struct learning *learning, struct nm_trials *trials,
                                        struct nm_protocol **protocol, struct nm_error *err)
{
    bool refuted = true;
    for (size_t round = 0; round < 2 && refuted; round++) {
        NM_TRY(settle_tokens(learning, trials, protocol, err));
        if ((*protocol)->replies.framing == NM_FRAMING_NUMBERED_LINES)
            return NM_OK;
        NM_TRY(nm_trials_probe(trials, err));
        NM_TRY(relearn(learning, trials, protocol, err));
        NM_TRY(nm_trials_check_lengths(trials, &refuted, err));
        if (refuted) {
            learning->evidence.replays.count = 0; /* they may have been cut by that length */
            NM_TRY(relearn(learning, trials, protocol, err));
        }
    }
    /* --only and --skip could not keep back a type that has no name yet. */
    const struct nm_compile_options *options = &learning->inputs->compiling;
    if (options->only.count + options->skip.count == 0)
        NM_TRY(nm_trials_find_types(trials, err));
    if (learning->evidence.other_types.count > 0)
        NM_TRY(relearn(learning, trials, protocol, err));
    if (!tells_refusals(*protocol, &learning->evidence))
        nm_buffer_add_text(
            &learning->doubts,
            "Broken messages draw the same replies as valid ones, so a refusal cannot be told.\n");
    return NM_OK;
}

/* The campaign plays them again, and so finds and confirms what they did. */
static void pass_on_faults(const struct nm_trials *trials, const struct nm_protocol *protocol,
                           struct nm_seeds *out)
{
    struct nm_session reader;
    nm_session_init(&reader, protocol, 0);
    for (size_t i = 0; i < trials->faults.count; i++) {
        nm_play_recording(&reader, &trials->faults.items[i]);
        struct nm_seed seed = { "a session of the learner's",
                                nm_session_to_case(trials->arena, &reader) };
        if (seed.test.steps.count > 0)
            NM_ARENA_PUSH(trials->arena, *out, seed);
    }
    nm_session_free(&reader);
}

static enum nm_status learn_live(struct learning *learning, struct nm_trials *trials,
                                 struct nm_player_config server, struct nm_protocol **protocol,
                                 struct nm_error *err)
{
    NM_TRY(begin(learning, err));
    NM_TRY(put_on_trial(learning, trials, protocol, err));
    const struct nm_recordings *recordings = &learning->evidence.inputs;
    for (size_t i = 0; i < recordings->count && learning->builtin != NULL; i++)
        if (nm_recording_has(&recordings->items[i], NM_FROM_SERVER))
            return NM_OK;
    /* All on one server, where an id that counts up shows that it varies. */
    if (server.target.executor != NM_EXECUTOR_CONNECT)
        server.target.executor = NM_EXECUTOR_REUSE;
    server.protocol = *protocol;
    NM_TRY(nm_player_open(&server, &trials->player, err));
    if (learning->builtin != NULL)
        NM_TRY(confirm_builtin(learning, trials, protocol, err));
    return learning->builtin != NULL ? NM_OK : learn_from_trials(learning, trials, protocol, err);
}

enum nm_status nm_inputs_learn_live(struct nm_inputs *inputs, const struct nm_clients *clients,
                                    struct nm_player_config server, struct nm_protocol **protocol,
                                    struct nm_seeds *faults, struct nm_error *err)
{
    if (inputs->paths.count == 0 && clients->count == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "auto learns from sessions: give a capture with -i, or a --client");
    struct learning learning = { inputs };
    NM_TRY(nm_inputs_recordings(inputs, &learning.evidence.inputs, err));
    for (size_t i = 0; i < clients->count; i++)
        for (size_t n = 0; n < clients->items[i].first_run.sessions.count; n++)
            NM_ARENA_PUSH(inputs->arena, learning.evidence.inputs,
                          clients->items[i].first_run.sessions.items[n]);
    note_transports(&learning.evidence.inputs);
    inputs->learned = inputs->quiet = true;
    struct nm_trials trials = { &learning.evidence, inputs->arena };
    struct nm_protocol *on_trial = NULL;
    /* A client cannot be put questions. */
    enum nm_status status = nm_inputs_play_server(inputs)
                                ? begin(&learning, err)
                                : learn_live(&learning, &trials, server, &on_trial, err);
    nm_player_close(trials.player);
    nm_protocol_free(on_trial);
    if (status == NM_OK)
        status = compile(&learning, &inputs->compiling, protocol, err);
    if (status == NM_OK)
        pass_on_faults(&trials, *protocol, faults);
    return end(&learning, status);
}
