/* The part of inputs.h that gives an input its meaning, as a session, a case or a recording. */
#include "inputs/inputs.h"

#include "formats/playback.h"
#include "message/case_file.h"

enum nm_status nm_input_session(const struct nm_input *input, struct nm_session **out,
                                struct nm_error *err)
{
    *out = input->reader;
    if (input->recording != NULL) {
        nm_play_recording(input->reader, input->recording);
        return NM_OK;
    }
    struct nm_case test;
    NM_TRY(nm_case_read_to_inspect(input->arena, input->protocol, input->path, input->case_text,
                                   &test, err));
    nm_play_case(input->reader, &test, (unsigned)input->session);
    return NM_OK;
}

enum nm_status nm_input_case(const struct nm_input *input, struct nm_arena *arena,
                             struct nm_case **out, struct nm_error *err)
{
    struct nm_case test;
    if (input->recording == NULL) {
        NM_TRY(
            nm_case_read(input->arena, input->protocol, input->path, input->case_text, &test, err));
        test = nm_case_copy(arena, &test);
    } else if (input->recording->others.count > 0) {
        test = nm_recordings_to_case(input->reader, input->recording, arena);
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
        nm_case_read_to_inspect(input->arena, bare, input->path, input->case_text, &test, err);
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
    struct nm_recordings others = recording.others;
    recording.others = (struct nm_recordings){ 0 };
    if (others.count == 0 || recording.chunks.count > 0)
        NM_ARENA_PUSH(collection->arena, *collection->recordings, recording);
    for (size_t i = 0; i < others.count; i++)
        if (others.items[i].chunks.count > 0)
            NM_ARENA_PUSH(collection->arena, *collection->recordings, others.items[i]);
    return NM_OK;
}

enum nm_status nm_inputs_recordings(const struct nm_inputs *inputs, struct nm_recordings *out,
                                    struct nm_error *err)
{
    struct collection collection = { inputs->arena, out };
    return nm_inputs_each(inputs, collect, &collection, err);
}
