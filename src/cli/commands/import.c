#include "inputs/import.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "cli/outputs.h"
#include "inputs/rfcs.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_TRANSPORT },
    { NM_OPT_OUTPUT, "the description to write; its name becomes the protocol's", "NAME.nm" },
    { NM_OPT_FORCE },
    { NM_OPT_JSON, "print what was written, as JSON" },
    { 0 },
};

static void report(const struct nm_args *args, const char *path, const struct nm_protocol *protocol)
{
    size_t messages = protocol->message_count;
    size_t states = protocol->state_count;
    if (nm_args_has(args, NM_OPT_JSON))
        nm_json_print(json_pack("{s:o, s:o, s:I, s:I}", "output", nm_json_text(path), "protocol",
                                nm_json_text(protocol->name), "messages", (json_int_t)messages,
                                "states", (json_int_t)states));
    else
        printf("Wrote %s: %zu message%s, %zu state%s\n", path, messages, messages == 1 ? "" : "s",
               states, states == 1 ? "" : "s");
}

static const char *stem_of(const char *path, struct nm_arena *arena)
{
    const char *file = nm_path_name(path);
    return nm_arena_text(arena, nm_span_of(file, strcspn(file, ".")));
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const char *path, *first = args->operands.items[0];
    if (!nm_args_has(args, NM_OPT_OUTPUT) && nm_input_is_rfc(first))
        path = nm_arena_format(args->arena, "%s.nm", stem_of(first, args->arena));
    else
        NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &path, err));
    const char *name = stem_of(path, args->arena);

    struct nm_buffer text = { 0 };
    struct nm_protocol *protocol = NULL;
    struct nm_inputs inputs = nm_inputs_from(args, 0);
    enum nm_status status = nm_inputs_import(&inputs, name, &text, err);
    if (status == NM_OK)
        status = nm_output_check(args, path, err);
    if (status == NM_OK)
        status = nm_file_write(path, nm_buffer_span(&text), err);
    if (status == NM_OK)
        status =
            nm_protocol_compile(path, nm_buffer_span(&text), &inputs.compiling, &protocol, err);
    if (status == NM_OK)
        report(args, path, protocol);
    nm_protocol_free(protocol);
    nm_buffer_free(&text);
    return status;
}

const struct nm_command nm_command_import = {
    .name = "import",
    .operands = "FILE... -o NAME.nm",
    .summary = "Write a description from captures or seeds, boofuzz or SPFuzz files, or RFCs.",
    .examples = "nearmiss import session.pcap -o device.nm\n"
                "nearmiss import seeds/ --transport udp -o device.nm\n"
                "nearmiss import ftp_simple.py -o ftp_simple.nm\n"
                "nearmiss import rfc1939.txt -o pop3.nm\n",
    .least_operands = 1,
    .options = { options, nm_input_port_option, nm_input_options },
    .run = run,
};
