#include "cli/protocol_options.h"

#include "crypto/hooks.h"

struct nm_compile_options nm_protocol_options(const struct nm_args *args)
{
    return (struct nm_compile_options){ .hooks = nm_hook_families,
                                        .settings = nm_args_all(args, NM_OPT_SET),
                                        .only = nm_args_list(args, NM_OPT_ONLY),
                                        .skip = nm_args_list(args, NM_OPT_SKIP) };
}

enum nm_status nm_protocol_from_args(const char *operand, const struct nm_args *args,
                                     struct nm_protocol **out, struct nm_error *err)
{
    struct nm_compile_options options = nm_protocol_options(args);
    return nm_protocol_load(operand, &options, out, err);
}
