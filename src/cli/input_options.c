#include "cli/input_options.h"

#include "cli/protocol_options.h"

static struct nm_wanted wanted_sessions(const struct nm_args *args)
{
    /* Beside a target, --port is the live server's, and the capture may have used another. */
    bool has_target = args->server != NULL || nm_args_has(args, NM_OPT_CONNECT);
    uint16_t port = (uint16_t)nm_args_number(args, NM_OPT_PORT, 0);
    return (struct nm_wanted){
        .port = (uint16_t)nm_args_number(args, NM_OPT_CAPTURE_PORT, has_target ? 0 : port),
        .port_option = has_target ? "--capture-port" : "--port",
        .likely_port = port,
        .conversation = nm_args_number(args, NM_OPT_CONVERSATION, 0),
        .knows_transport = nm_args_has(args, NM_OPT_TRANSPORT),
        .transport = nm_args_choice(args, NM_OPT_TRANSPORT) == 0 ? NM_TCP : NM_UDP,
    };
}

struct nm_inputs nm_inputs_from(const struct nm_args *args, size_t first)
{
    struct nm_inputs inputs = { .arena = args->arena,
                                .wanted = wanted_sessions(args),
                                .format = nm_args_choice(args, NM_OPT_INPUT_FORMAT),
                                .keylog = nm_args_text(args, NM_OPT_KEYLOG),
                                .must_learn = nm_args_has(args, NM_OPT_LEARN),
                                .dissector = nm_args_text(args, NM_OPT_DISSECTOR),
                                .compiling = nm_protocol_options(args) };
    for (size_t i = first; i < args->operands.count; i++)
        NM_ARENA_PUSH(args->arena, inputs.paths, args->operands.items[i]);
    return inputs;
}
