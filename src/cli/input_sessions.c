/* The part of cli/inputs.h that gives an input its meaning: protocols, sessions and cases. */
#include "cli/inputs.h"

#include "base/log.h"
#include "cli/protocol_options.h"
#include "formats/playback.h"
#include "learn/learn.h"
#include "message/case_file.h"

static enum nm_status read_case(const struct nm_input *input, struct nm_arena *arena,
                                struct nm_case *out, struct nm_error *err)
{
    return nm_case_read(arena, input->protocol, input->path, input->case_text, out, err);
}

enum nm_status nm_input_session(const struct nm_input *input, struct nm_session **out,
                                struct nm_error *err)
{
    *out = input->reader;
    if (input->recording != NULL) {
        nm_play_recording(input->reader, input->recording);
        return NM_OK;
    }
    struct nm_case test;
    NM_TRY(read_case(input, input->arena, &test, err));
    nm_play_case(input->reader, &test);
    return NM_OK;
}

enum nm_status nm_input_case(const struct nm_input *input, struct nm_arena *arena,
                             struct nm_case **out, struct nm_error *err)
{
    struct nm_case test;
    if (input->recording == NULL) {
        NM_TRY(read_case(input, input->arena, &test, err));
        test = nm_case_copy(arena, &test);
    } else {
        nm_play_recording(input->reader, input->recording);
        test = nm_recording_to_case(input->reader, input->recording, arena);
    }
    *out = NM_NEW(arena, struct nm_case, 1);
    **out = test;
    return NM_OK;
}

/* With no protocol a case still has its stored bytes. */
static enum nm_status record_bare_case(const struct nm_input *input, struct nm_arena *arena,
                                       struct nm_recording *out, struct nm_error *err)
{
    struct nm_case_header header;
    NM_TRY(nm_case_read_header(input->arena, input->path, input->case_text, &header, err));
    struct nm_protocol *bare = nm_protocol_bare(header.protocol, header.transport, header.port);
    struct nm_case test;
    enum nm_status status =
        nm_case_read(input->arena, bare, input->path, input->case_text, &test, err);
    if (status == NM_OK) {
        struct nm_session session;
        nm_session_init(&session, bare, 0);
        *out = nm_record_case(&session, &test, arena);
        nm_session_free(&session);
    }
    nm_protocol_free(bare);
    return status;
}

struct collection {
    struct nm_arena *arena;
    struct nm_recordings *recordings;
};

static enum nm_status collect(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct collection *collection = context;
    struct nm_recording recording;
    if (input->recording != NULL)
        recording = nm_recording_copy(input->recording, collection->arena);
    else
        NM_TRY(record_bare_case(input, collection->arena, &recording, err));
    NM_ARENA_PUSH(collection->arena, *collection->recordings, recording);
    return NM_OK;
}

enum nm_status nm_inputs_recordings(const struct nm_inputs *inputs, struct nm_recordings *out,
                                    struct nm_error *err)
{
    struct collection collection = { inputs->args->arena, out };
    return nm_inputs_each(inputs, collect, &collection, err);
}

void nm_inputs_note_transports(const struct nm_recordings *recordings)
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

static enum nm_status learn(const struct nm_args *args, struct nm_recordings recordings,
                            const struct nm_protocol **out, struct nm_error *err)
{
    struct nm_evidence evidence = { .inputs = recordings };
    struct nm_compile_options options = nm_protocol_options(args);
    struct nm_buffer text = { 0 };
    struct nm_protocol *protocol = NULL;
    enum nm_status status = nm_learn(&evidence, &text, err);
    if (status == NM_OK)
        status = nm_protocol_compile("auto", nm_buffer_span(&text), &options, &protocol, err);
    nm_buffer_free(&text);
    *out = protocol;
    return status;
}

static enum nm_status learn_from_inputs(struct nm_inputs *inputs, struct nm_error *err)
{
    struct nm_recordings all = { 0 };
    NM_TRY(nm_inputs_recordings(inputs, &all, err));
    NM_TRY(learn(inputs->args, all, &inputs->protocol, err));
    inputs->learned = true;
    inputs->quiet = true;

    struct nm_recordings others = { 0 };
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].transport != inputs->protocol->transport)
            NM_ARENA_PUSH(inputs->args->arena, others, all.items[i]);
    if (others.count == 0)
        return NM_OK;
    if (inputs->both_transports)
        return learn(inputs->args, others, &inputs->other_protocol, err);
    nm_inputs_note_transports(&all);
    return NM_OK;
}

enum nm_status nm_inputs_protocol(struct nm_inputs *inputs, const char *name,
                                  const struct nm_protocol **out, struct nm_error *err)
{
    if (strcmp(name, "auto") == 0) {
        NM_TRY(learn_from_inputs(inputs, err));
    } else {
        struct nm_protocol *protocol;
        NM_TRY(nm_protocol_from_args(name, inputs->args, &protocol, err));
        inputs->protocol = protocol;
    }
    *out = inputs->protocol;
    return NM_OK;
}
