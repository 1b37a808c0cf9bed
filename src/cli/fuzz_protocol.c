#include "cli/fuzz_protocol.h"

#include "base/log.h"
#include "cli/fuzz_clients.h"
#include "cli/inputs.h"
#include "cli/protocol_options.h"
#include "engine/campaign/relearn.h"

struct seed_reader {
    struct nm_arena *arena;
    struct nm_seeds seeds;
};

static enum nm_status add_seed(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct seed_reader *reader = context;
    struct nm_seed seed = { 0 };
    seed.name = input->session_count > 1 ? nm_arena_format(reader->arena, "%s, session %zu,",
                                                           input->path, input->session + 1)
                                         : nm_arena_format(reader->arena, "%s", input->path);
    struct nm_case *test;
    if (nm_input_case(input, reader->arena, &test, err) != NM_OK) {
        nm_warn("%s; it is left out", err->text);
    } else if (test->steps.count == 0) {
        nm_warn("%s holds no message from a client; it is left out", seed.name);
    } else {
        seed.test = *test;
        NM_ARENA_PUSH(reader->arena, reader->seeds, seed);
    }
    return NM_OK;
}

static enum nm_status read_seeds(struct nm_inputs *inputs, const struct nm_protocol *protocol,
                                 struct nm_campaign *campaign, struct nm_error *err)
{
    struct seed_reader reader = { .arena = inputs->args->arena };
    inputs->protocol = campaign->server.protocol = protocol;
    if (inputs->paths.count > 0)
        NM_TRY(nm_inputs_each(inputs, add_seed, &reader, err));
    campaign->seeds = reader.seeds;
    return NM_OK;
}

static enum nm_status compile_learned(const struct nm_evidence *evidence,
                                      const struct nm_compile_options *options,
                                      struct nm_protocol **protocol, struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    nm_protocol_free(*protocol);
    *protocol = NULL;
    enum nm_status status = nm_learn(evidence, &text, err);
    if (status == NM_OK)
        status = nm_protocol_compile("the learned description", nm_buffer_span(&text), options,
                                     protocol, err);
    nm_buffer_free(&text);
    return status;
}

static enum nm_status learn(struct nm_inputs *inputs, const struct nm_clients *clients,
                            struct nm_campaign *campaign, struct nm_protocol **protocol,
                            struct nm_error *err)
{
    if (inputs->paths.count == 0 && clients->count == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "auto learns from sessions: give a capture with -i, or a --client");
    struct nm_compile_options options = nm_protocol_options(inputs->args);
    struct nm_evidence evidence = { 0 };
    NM_TRY(nm_inputs_recordings(inputs, &evidence.inputs, err));
    for (size_t i = 0; i < clients->count; i++)
        for (size_t n = 0; n < clients->items[i].first_run.sessions.count; n++)
            NM_ARENA_PUSH(inputs->args->arena, evidence.inputs,
                          clients->items[i].first_run.sessions.items[n]);
    nm_inputs_note_transports(&evidence.inputs);
    inputs->learned = inputs->quiet = true;
    NM_TRY(
        compile_learned(&evidence, &(struct nm_compile_options){ options.hooks }, protocol, err));
    campaign->server.protocol = *protocol;
    NM_TRY(nm_evidence_add_replays(&evidence, campaign->server, inputs->args->arena, err));
    NM_TRY(compile_learned(&evidence, &options, protocol, err));
    nm_note("learned %zu kinds of message; the description goes to %s/description.nm",
            (*protocol)->message_count, nm_args_text(inputs->args, "output"));
    return NM_OK;
}

static enum nm_status stored_protocol(const struct nm_store *store,
                                      struct nm_compile_options options, struct nm_protocol **out,
                                      struct nm_error *err)
{
    char *path = nm_format("%s/description.nm", nm_store_path(store));
    options.no_files = true;
    enum nm_status status =
        nm_protocol_compile(path, nm_store_description(store), &options, out, err);
    free(path);
    return status;
}

enum nm_status nm_campaign_protocol(const struct nm_args *args, const char *operand,
                                    const struct nm_store *store, struct nm_campaign *campaign,
                                    struct nm_protocol **protocol, struct nm_error *err)
{
    struct nm_inputs inputs = { .args = args,
                                .paths = nm_args_all(args, "input"),
                                .skip_bad_files = true };
    *protocol = NULL;
    bool is_learned = operand != NULL && strcmp(operand, "auto") == 0;
    /* Those who join must agree with those at work, whatever their own copy of a file says. */
    if (store != NULL && (operand == NULL || is_learned || campaign->joined))
        NM_TRY(stored_protocol(store, nm_protocol_options(args), protocol, err));
    else if (!is_learned)
        NM_TRY(nm_protocol_from_args(operand, args, protocol, err));
    struct nm_clients clients = { 0 };
    campaign->server.protocol = *protocol;
    NM_TRY(nm_clients_run(args, &campaign->server, &clients, err));
    if (*protocol == NULL)
        NM_TRY(learn(&inputs, &clients, campaign, protocol, err));
    NM_TRY(read_seeds(&inputs, *protocol, campaign, err));
    NM_TRY(nm_clients_add_seeds(&clients, args->arena, campaign, err));
    return nm_clients_add_mutants(&clients, args, campaign, err);
}
