#include "cli/protocol_options.h"

#include "crypto/hooks.h"

const struct nm_option nm_param_options[] = {
    { "set", 0, "NAME=VALUE", "a parameter of the description, such as user or password" },
    { 0 },
};

const struct nm_option nm_message_options[] = {
    { "only", 0, "NAME,...", "send only these messages" },
    { "skip", 0, "NAME,...", "never send these messages" },
    { 0 },
};

struct nm_compile_options nm_protocol_options(const struct nm_args *args)
{
    return (struct nm_compile_options){ .hooks = nm_hook_families,
                                        .settings = nm_args_all(args, "set"),
                                        .only = nm_args_list(args, "only"),
                                        .skip = nm_args_list(args, "skip") };
}

enum nm_status nm_protocol_from_args(const char *operand, const struct nm_args *args,
                                     struct nm_protocol **out, struct nm_error *err)
{
    struct nm_compile_options options = nm_protocol_options(args);
    return nm_protocol_load(operand, &options, out, err);
}
