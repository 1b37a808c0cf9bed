#include "inputs/inputs.h"

#include "base/log.h"
#include "formats/aflnet.h"
#include "formats/foreign.h"
#include "formats/packed.h"
#include "formats/playback.h"
#include "inputs/files.h"
#include "learn/text_framing.h"
#include "message/case_file.h"

enum { MAX_CAPTURE_SIZE = 1 << 30, MAX_STREAM_SIZE = 64 << 20, MAX_KEYLOG_SIZE = 64 << 20 };

struct reader {
    const struct nm_inputs *inputs;
    struct nm_wanted wanted;
    struct nm_arena arena;
    struct nm_buffer content, keylog;
    struct nm_session sessions[2]; /* for the protocol, and for the other transport's */
    bool doubted_format;
};

bool nm_inputs_play_server(const struct nm_inputs *inputs)
{
    return inputs->protocol != NULL ? inputs->protocol->plays_server
                                    : nm_names_have(&inputs->compiling.settings, NM_PLAYING_SERVER);
}

static double fit(void *session, const struct nm_recording *recording)
{
    return nm_recording_fit(session, recording);
}

static enum nm_status open_reader(struct reader *reader, struct nm_error *err)
{
    const struct nm_inputs *inputs = reader->inputs;
    struct nm_wanted *wanted = &reader->wanted;
    if (inputs->other_protocol != NULL)
        nm_session_init(&reader->sessions[1], inputs->other_protocol, 0);
    if (inputs->protocol != NULL)
        nm_session_init(&reader->sessions[0], inputs->protocol, 0);
    /* Learning chose its sessions with no protocol to go by, and the same ones must come again. */
    if (inputs->protocol != NULL && !inputs->learned) {
        wanted->fit = inputs->protocol->plays_server ? NULL : fit;
        wanted->context = &reader->sessions[0];
        wanted->knows_transport = true;
        wanted->transport = inputs->protocol->transport;
        if (wanted->likely_port == 0)
            wanted->likely_port = inputs->protocol->port;
    }
    return inputs->keylog ? nm_file_read(inputs->keylog, MAX_KEYLOG_SIZE, &reader->keylog, err)
                          : NM_OK;
}

static void close_reader(struct reader *reader)
{
    nm_arena_free(&reader->arena);
    nm_buffer_free(&reader->content);
    nm_buffer_free(&reader->keylog);
    for (size_t i = 0; i < NM_COUNT(reader->sessions); i++)
        if (reader->sessions[i].protocol != NULL)
            nm_session_free(&reader->sessions[i]);
}

static enum nm_status read_capture(struct reader *reader, struct nm_input *input,
                                   struct nm_recordings *out, struct nm_error *err)
{
    struct nm_capture capture;
    NM_TRY(nm_capture_read(nm_buffer_span(&reader->content), &reader->arena, &capture, err));
    if (input->keylog.size == 0)
        input->keylog = capture.secrets;
    NM_TRY(nm_select_sessions(&capture, &reader->wanted, &reader->arena, out, err));
    for (size_t i = 0; i < out->count && nm_inputs_play_server(reader->inputs); i++)
        nm_recording_mirror(&out->items[i]);
    for (size_t i = 0; i < capture.warnings.count && !reader->inputs->quiet; i++)
        nm_warn("%s: %s", input->path, capture.warnings.items[i]);
    return NM_OK;
}

static struct nm_recording raw_recording(struct reader *reader, struct nm_span content)
{
    const struct nm_protocol *protocol = reader->inputs->protocol;
    struct nm_span unmarked = nm_span_skip_bom(content);
    if (nm_is_text(nm_span_slice(unmarked, 0, 16)))
        content = unmarked; /* an editor put it there */
    if (protocol != NULL)
        return nm_record_stream(protocol, content, &reader->arena);
    enum nm_transport transport = reader->wanted.transport;
    struct nm_recording recording = { transport, .is_end_to_end = transport == NM_UDP };
    nm_recording_add(&recording, &reader->arena, NM_FROM_CLIENT, content);
    return recording;
}

/* A raw stream whose messages start with a 32-bit little-endian size is a replay file too. */
static bool is_really_raw(struct reader *reader, const char *path, const struct nm_recording *raw,
                          const struct nm_recording *replay)
{
    if (reader->wanted.fit != NULL)
        return fit(reader->wanted.context, raw) > fit(reader->wanted.context, replay);
    if (!reader->inputs->quiet && !reader->doubted_format &&
        !nm_is_text(nm_span_slice(replay->chunks.items[0].bytes, 0, 16))) {
        nm_note("%s is read as an AFLNet replay file; if its sizes are part of the protocol, "
                "add --input-format raw",
                path);
        reader->doubted_format = true;
    }
    return false;
}

static enum nm_status read_stream(struct reader *reader, const char *path,
                                  struct nm_recordings *out, struct nm_error *err)
{
    struct nm_span content = nm_buffer_span(&reader->content);
    enum nm_input_format format = reader->inputs->format;
    if (content.size > MAX_STREAM_SIZE)
        return nm_fail(err, NM_BAD_INPUT,
                       "not a capture, and past the limit of %d MiB for a session",
                       MAX_STREAM_SIZE >> 20);
    if (format == NM_INPUT_BY_CONTENT)
        NM_TRY(nm_refuse_foreign(content, err));

    struct nm_recording recording = raw_recording(reader, content);
    if (format == NM_INPUT_AFLNET ||
        (format == NM_INPUT_BY_CONTENT && nm_is_aflnet_replay(content))) {
        struct nm_recording replay = { .transport = recording.transport };
        NM_TRY(nm_aflnet_read(content, &reader->arena, &replay, err));
        if (format == NM_INPUT_AFLNET || !is_really_raw(reader, path, &recording, &replay))
            recording = replay;
    }
    NM_ARENA_PUSH(&reader->arena, *out, recording);
    return NM_OK;
}

/* Leaves a case in input->case_text, and anything else in `out`. */
static enum nm_status read_file(struct reader *reader, struct nm_input *input,
                                struct nm_recordings *out, struct nm_error *err)
{
    if (reader->inputs->quiet && nm_path_exists(input->path) && !nm_input_is_regular(input->path))
        return nm_fail(err, NM_BAD_INPUT,
                       "%s can be read only once, and is needed twice; save it to a file",
                       input->path);
    nm_buffer_clear(&reader->content);
    NM_TRY(nm_file_read(input->path, MAX_CAPTURE_SIZE, &reader->content, err));
    if (reader->inputs->format != NM_INPUT_RAW &&
        nm_unpack(&reader->content, MAX_CAPTURE_SIZE, err) != NM_OK) {
        nm_error_prefix(err, "%s", input->path);
        return NM_BAD_INPUT;
    }
    struct nm_span content = nm_buffer_span(&reader->content);
    if (content.size == 0) {
        if (!reader->inputs->quiet)
            nm_warn("%s is empty, and is left out", input->path);
        return NM_OK;
    }
    if (nm_case_text_recognised(content)) {
        input->case_text = content;
        return NM_OK;
    }
    enum nm_status status = nm_is_capture(content) ? read_capture(reader, input, out, err)
                                                   : read_stream(reader, input->path, out, err);
    if (status != NM_OK)
        nm_error_prefix(err, "%s", input->path);
    return status;
}

/* False when the recording is over a transport that no protocol here has. */
static bool assign_protocol(struct reader *reader, struct nm_input *input)
{
    const struct nm_protocol *protocol = reader->inputs->protocol;
    bool is_other = protocol != NULL && input->recording != NULL &&
                    input->recording->transport != protocol->transport;
    input->reader = &reader->sessions[is_other];
    input->protocol = input->reader->protocol;
    input->reader->key_log = input->keylog;
    return !is_other || input->protocol != NULL;
}

/* If it cannot be read, the visitor will say so. */
static size_t sessions_in_case(const struct reader *reader, const struct nm_input *input)
{
    struct nm_case_header header;
    struct nm_error ignored;
    return reader->inputs->parts_cases &&
                   nm_case_read_header(input->arena, input->path, input->case_text, &header,
                                       &ignored) == NM_OK
               ? header.connections
               : 1;
}

static enum nm_status visit_file(struct reader *reader, const char *path, nm_input_visitor *visit,
                                 void *context, struct nm_error *err)
{
    nm_arena_reset(&reader->arena);
    struct nm_input input = { .path = path,
                              .keylog = nm_buffer_span(&reader->keylog),
                              .arena = &reader->arena };
    struct nm_recordings recordings = { 0 };
    NM_TRY(read_file(reader, &input, &recordings, err));
    if (reader->inputs->adds_overlaps)
        nm_recordings_add_overlaps(&recordings, &reader->arena);
    input.session_count =
        input.case_text.size > 0 ? sessions_in_case(reader, &input) : recordings.count;
    for (; input.session < input.session_count; input.session++) {
        input.recording = recordings.count > 0 ? &recordings.items[input.session] : NULL;
        if (assign_protocol(reader, &input))
            NM_TRY(visit(context, &input, err));
    }
    return NM_OK;
}

static enum nm_status visit_operand(struct reader *reader, const char *operand,
                                    nm_input_visitor *visit, void *context, struct nm_error *err)
{
    const struct nm_inputs *inputs = reader->inputs;
    struct nm_names files = { 0 };
    NM_TRY(nm_input_files(operand, inputs->arena, &files, err));
    if (files.count == 0 && !inputs->quiet)
        nm_warn("%s holds no files", operand);
    /* A file that is named by itself is meant, so its fault is never passed over. */
    bool may_skip = inputs->skip_bad_files && nm_path_is_folder(operand);
    for (size_t i = 0; i < files.count; i++) {
        enum nm_status status = visit_file(reader, files.items[i], visit, context, err);
        if (status != NM_OK && !(status == NM_BAD_INPUT && may_skip))
            return status;
        if (status != NM_OK && !inputs->quiet)
            nm_warn("%s\nThat file is left out", err->text);
    }
    return NM_OK;
}

enum nm_status nm_inputs_each(const struct nm_inputs *inputs, nm_input_visitor *visit,
                              void *context, struct nm_error *err)
{
    struct reader reader = { .inputs = inputs, .wanted = inputs->wanted };
    enum nm_status status = open_reader(&reader, err);
    for (size_t i = 0; i < inputs->paths.count && status == NM_OK; i++)
        status = visit_operand(&reader, inputs->paths.items[i], visit, context, err);
    close_reader(&reader);
    return status;
}
