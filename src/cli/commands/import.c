#include "base/json.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/input_files.h"
#include "cli/inputs.h"
#include "cli/protocol_options.h"
#include "formats/boofuzz/boofuzz.h"
#include "formats/capture/frames.h"
#include "learn/learn.h"

#include <stdio.h>

static const struct nm_option options[] = {
    { "output", 'o', "NAME.nm", "the description to write; its name becomes the protocol's" },
    { "json", 0, NULL, "print what was written, as JSON" },
    { 0 },
};

struct scripts {
    struct nm_script *items;
    size_t count, capacity;
};

/* Appends the file if it is a script. What cannot be read is left for the reader of inputs to
 * report. A script is known by content, but one named .py is never a session. */
static bool take_script(const char *path, struct nm_arena *arena, struct scripts *scripts)
{
    struct nm_buffer content = { 0 };
    struct nm_error ignored;
    bool is_python = nm_span_ends_with(nm_span_of_text(path), NM_SPAN(".py"));
    bool is_script =
        nm_file_read(path, NM_SCRIPT_LIMIT * (is_python ? 16 : 1), &content, &ignored) == NM_OK &&
        !nm_is_capture(nm_buffer_span(&content)) &&
        (is_python || nm_boofuzz_recognize(nm_buffer_span(&content)));
    if (is_script)
        NM_ARENA_PUSH(arena, *scripts,
                      (struct nm_script){ path, nm_arena_copy(arena, nm_buffer_span(&content)) });
    nm_buffer_free(&content);
    return is_script;
}

static enum nm_status import_scripts(const struct scripts *scripts, const char *name,
                                     struct nm_arena *arena, struct nm_buffer *out,
                                     struct nm_error *err)
{
    struct nm_import import;
    NM_TRY(nm_boofuzz_import(scripts->items, scripts->count, name, arena, &import, err));
    for (size_t i = 0; i < import.losses.count; i++) {
        const struct nm_import_loss *loss = &import.losses.items[i];
        nm_warn("%s:%u: %s", loss->path, loss->line, loss->text);
    }
    nm_buffer_add(out, import.description);
    return NM_OK;
}

static enum nm_status describe_files(const struct nm_args *args, const char *name,
                                     struct nm_buffer *out, struct nm_error *err)
{
    struct nm_inputs inputs = nm_inputs_from(args, 0);
    struct nm_names files = { 0 };
    for (size_t i = 0; i < inputs.paths.count; i++)
        NM_TRY(nm_input_files(inputs.paths.items[i], args->arena, &files, err));
    struct scripts scripts = { 0 };
    const char *other = NULL;
    for (size_t i = 0; i < files.count; i++) {
        /* A pipe can be read only once. */
        if (!nm_input_is_regular(files.items[i]) ||
            !take_script(files.items[i], args->arena, &scripts))
            other = files.items[i];
    }
    if (scripts.count > 0 && other != NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s is a script and %s is not; import them separately",
                       scripts.items[0].path, other);
    if (scripts.count > 0)
        return import_scripts(&scripts, name, args->arena, out, err);

    struct nm_evidence evidence = { .name = name };
    NM_TRY(nm_inputs_recordings(&inputs, &evidence.inputs, err));
    nm_inputs_note_transports(&evidence.inputs);
    return nm_learn(&evidence, out, err);
}

static void report(const struct nm_args *args, const char *path, const struct nm_protocol *protocol)
{
    size_t messages = protocol->message_count;
    size_t states = protocol->state_count;
    if (nm_args_has(args, "json"))
        nm_json_print(json_pack("{s:o, s:o, s:I, s:I}", "output", nm_json_text(path), "protocol",
                                nm_json_text(protocol->name), "messages", (json_int_t)messages,
                                "states", (json_int_t)states));
    else
        printf("Wrote %s: %zu message%s, %zu state%s\n", path, messages, messages == 1 ? "" : "s",
               states, states == 1 ? "" : "s");
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const char *path;
    NM_TRY(nm_args_required(args, "output", &path, err));
    const char *file = nm_path_name(path);
    const char *name = nm_arena_text(args->arena, nm_span_of(file, strcspn(file, ".")));

    struct nm_buffer text = { 0 };
    struct nm_protocol *protocol = NULL;
    struct nm_compile_options compiling = nm_protocol_options(args);
    enum nm_status status = describe_files(args, name, &text, err);
    if (status == NM_OK)
        status = nm_file_write(path, nm_buffer_span(&text), err);
    if (status == NM_OK)
        status = nm_protocol_compile(path, nm_buffer_span(&text), &compiling, &protocol, err);
    if (status == NM_OK)
        report(args, path, protocol);
    nm_protocol_free(protocol);
    nm_buffer_free(&text);
    return status;
}

const struct nm_command nm_command_import = {
    .name = "import",
    .operands = "FILE... -o NAME.nm",
    .summary = "Write a description from captures or seeds, or from boofuzz or SPFuzz files.",
    .examples = "nearmiss import session.pcap -o device.nm\n"
                "nearmiss import seeds/ --transport udp -o device.nm\n"
                "nearmiss import ftp_simple.py -o ftp_simple.nm\n",
    .least_operands = 1,
    .options = { options, nm_input_port_option, nm_input_options },
    .run = run,
};
