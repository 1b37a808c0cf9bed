#include "base/json.h"
#include "base/log.h"
#include "base/map.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "cli/outputs.h"
#include "cli/protocol_options.h"
#include "formats/aflnet.h"
#include "formats/capture/pcap_writer.h"
#include "formats/playback.h"
#include "inputs/case_protocol.h"
#include "inputs/files.h"
#include "inputs/history.h"
#include "inputs/learning.h"
#include "learn/names.h"
#include "repro/script.h"

#include <stdio.h>

/* In the order of --as. */
enum format { FORMAT_RAW, FORMAT_PCAP, FORMAT_AFLNET, FORMAT_PYTHON };

static const char *const extensions[] = { "raw", "pcap", "replay", "py" };

static const struct nm_option_use options[] = {
    { NM_OPT_AS },
    { NM_OPT_OUTPUT, "the folder for the files", "DIR" },
    { NM_OPT_FORCE },
    { NM_OPT_PROTOCOL, "what parts the messages; by default a case's own, or else auto" },
    { NM_OPT_JSON, "print a line of JSON for each file written" },
    { 0 },
};

struct exporter {
    const struct nm_args *args;
    enum format format;
    const char *folder;
    struct nm_map names;
    struct nm_buffer content;

    /* Kept from one case to the next, which is nearly always of the same campaign. */
    struct nm_protocol *case_protocol;
    uint64_t case_origin;
};

static void add_recording(struct exporter *exporter, const struct nm_recording *recording)
{
    if (exporter->format == FORMAT_RAW)
        nm_recording_stream(recording, NM_FROM_CLIENT, &exporter->content);
    else if (exporter->format == FORMAT_PCAP)
        nm_pcap_write(recording, &exporter->content);
    else
        nm_aflnet_write(recording, &exporter->content);
}

static enum nm_status add_case(struct exporter *exporter, const struct nm_input *input,
                               const struct nm_case *test, struct nm_error *err)
{
    struct nm_scenario scenario = { 0 };
    if (input->recording == NULL)
        NM_TRY(nm_history_read(input->path, test->protocol, input->arena, &scenario, err));
    if (exporter->format == FORMAT_PYTHON) {
        NM_ARENA_PUSH(input->arena, scenario, *test);
        nm_script_write(scenario.items, scenario.count, nm_path_name(input->path),
                        &exporter->content);
        return NM_OK;
    }
    if (scenario.count > 0)
        nm_warn("%s comes after earlier sessions, which only --as python carries", input->path);
    struct nm_session session;
    nm_session_init(&session, test->protocol, 0);
    struct nm_recording recording = nm_record_case(&session, test, input->arena);
    if (exporter->format != FORMAT_PCAP && recording.others.count > 0)
        nm_warn("%s has several connections, and this format takes only the first; --as pcap and "
                "--as python carry them all",
                input->path);
    nm_session_free(&session);
    add_recording(exporter, &recording);
    return NM_OK;
}

static enum nm_status find_case_protocol(struct exporter *exporter, const struct nm_input *input,
                                         struct nm_error *err)
{
    struct nm_case_header header;
    NM_TRY(nm_case_read_header(input->arena, input->path, input->case_text, &header, err));
    struct nm_span folder =
        nm_span_of(input->path, (size_t)(nm_path_name(input->path) - input->path));
    uint64_t origin = nm_span_hash(folder, nm_mix(header.transport, header.port));
    origin = nm_span_hash(nm_span_of_text(header.protocol), origin);
    for (size_t i = 0; i < header.settings.count; i++)
        origin = nm_span_hash(nm_span_of_text(header.settings.items[i]), origin);
    origin = nm_mix(origin, header.secrets.count);
    if (exporter->case_protocol != NULL && origin == exporter->case_origin)
        return NM_OK;
    struct nm_protocol *protocol;
    NM_TRY(nm_case_protocol(input->path, &header, NULL, nm_protocol_options(exporter->args),
                            &protocol, err));
    nm_protocol_free(exporter->case_protocol);
    exporter->case_protocol = protocol;
    exporter->case_origin = origin;
    return NM_OK;
}

static enum nm_status convert(struct exporter *exporter, const struct nm_input *input,
                              struct nm_error *err)
{
    if (input->recording == NULL || exporter->format == FORMAT_PYTHON) {
        struct nm_input own = *input;
        if (input->recording == NULL && !nm_args_has(exporter->args, NM_OPT_PROTOCOL)) {
            NM_TRY(find_case_protocol(exporter, input, err));
            own.protocol = exporter->case_protocol;
        }
        struct nm_case *test;
        NM_TRY(nm_input_case(&own, input->arena, &test, err));
        return add_case(exporter, input, test, err);
    }
    struct nm_recording recording = *input->recording;
    bool is_parted = recording.client_chunks_are_messages || recording.transport == NM_UDP;
    bool wants_parts = exporter->format == FORMAT_AFLNET ||
                       (exporter->format == FORMAT_PCAP && recording.server_port == 0);
    if (wants_parts && !is_parted) {
        struct nm_session *session;
        NM_TRY(nm_input_session(input, &session, err));
        recording = nm_record_messages(session, input->arena);
    }
    if (recording.server_port == 0 && input->protocol != NULL)
        recording.server_port = input->protocol->port;
    add_recording(exporter, &recording);
    return NM_OK;
}

static const char *output_path(struct exporter *exporter, const struct nm_input *input)
{
    const char *name = nm_path_name(input->path);
    const char *dot = strrchr(name, '.');
    size_t size = dot != NULL && dot != name ? (size_t)(dot - name) : strlen(name);
    name = nm_arena_text(input->arena, nm_span_of(name, NM_MIN(size, 200)));
    if (input->session_count > 1)
        name = nm_arena_format(input->arena, "%s-%0*zu", name,
                               snprintf(NULL, 0, "%zu", input->session_count - 1), input->session);
    return nm_arena_format(input->arena, "%s/%s.%s", exporter->folder,
                           nm_name_take(input->arena, &exporter->names, name),
                           extensions[exporter->format]);
}

static enum nm_status export_one(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct exporter *exporter = context;
    nm_buffer_clear(&exporter->content);
    NM_TRY(convert(exporter, input, err));
    const char *path = output_path(exporter, input);
    NM_TRY(nm_folder_make(exporter->folder, err));
    NM_TRY(nm_output_check(exporter->args, path, err));
    unsigned mode = exporter->format == FORMAT_PYTHON ? 0777 : 0666;
    const struct nm_protocol *protocol = input->recording == NULL && exporter->case_protocol
                                             ? exporter->case_protocol
                                             : input->protocol;
    if (protocol != NULL && protocol->has_stand_ins)
        mode &= 0700; /* these forms hold the secret itself */
    NM_TRY(nm_file_write_with_mode(path, nm_buffer_span(&exporter->content), mode, err));
    if (nm_args_has(exporter->args, NM_OPT_JSON))
        nm_json_print(json_pack("{s:o, s:I, s:o}", "input", nm_json_text(input->path), "session",
                                (json_int_t)input->session, "output", nm_json_text(path)));
    return NM_OK;
}

static enum nm_status note_recording(void *any, const struct nm_input *input, struct nm_error *err)
{
    (void)err;
    *(bool *)any |= input->recording != NULL;
    return NM_OK;
}

/* Raw bytes need no protocol, and cases bring their own. */
static enum nm_status load_protocol(const struct exporter *exporter, struct nm_inputs *inputs,
                                    struct nm_error *err)
{
    const char *name = nm_args_text(exporter->args, NM_OPT_PROTOCOL);
    if (name == NULL && exporter->format != FORMAT_RAW) {
        bool any_recording = false;
        NM_TRY(nm_inputs_each(inputs, note_recording, &any_recording, err));
        inputs->quiet = true;
        name = any_recording ? "auto" : NULL;
    }
    const struct nm_protocol *protocol;
    return name ? nm_inputs_protocol(inputs, name, &protocol, err) : NM_OK;
}

static enum nm_status export_all(struct exporter *exporter, struct nm_error *err)
{
    const struct nm_args *args = exporter->args;
    struct nm_inputs inputs = nm_inputs_from(args, 0);
    inputs.both_transports = true;
    struct nm_names files = { 0 };
    for (size_t i = 0; i < inputs.paths.count; i++)
        NM_TRY(nm_input_files(inputs.paths.items[i], args->arena, &files, err));
    for (size_t i = 0; i < files.count; i++)
        nm_outputs_protect(files.items[i]);

    NM_TRY(load_protocol(exporter, &inputs, err));
    NM_TRY(nm_inputs_each(&inputs, export_one, exporter, err));
    size_t count = exporter->names.count;
    if (!nm_args_has(args, NM_OPT_JSON))
        printf("Wrote %zu file%s to %s\n", count, count == 1 ? "" : "s", exporter->folder);
    return NM_OK;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const char *format;
    struct exporter exporter = { .args = args, .format = nm_args_choice(args, NM_OPT_AS) };
    NM_TRY(nm_args_required(args, NM_OPT_AS, &format, err));
    NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &exporter.folder, err));
    enum nm_status status = export_all(&exporter, err);
    nm_map_free(&exporter.names);
    nm_buffer_free(&exporter.content);
    nm_protocol_free(exporter.case_protocol);
    return status;
}

const struct nm_command nm_command_export = {
    .name = "export",
    .operands = "INPUT... --as FORMAT -o DIR",
    .summary = "Write each session in another form, for other tools.",
    .examples = "nearmiss export out/corpus --as aflnet -o seeds\n"
                "nearmiss export out/findings/5f2c9a/case --as python -o scripts\n"
                "nearmiss export office.pcapng --port 21 --as raw -o sessions\n",
    .least_operands = 1,
    .options = { options, nm_param_options, nm_input_port_option, nm_input_options },
    .run = run,
};
