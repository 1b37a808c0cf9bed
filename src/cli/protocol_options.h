/* The PROTOCOL operand, and the options that go with it. */
#ifndef NM_CLI_PROTOCOL_OPTIONS_H
#define NM_CLI_PROTOCOL_OPTIONS_H

#include "cli/args.h"
#include "protocol/compile.h"

/* Turns each --set-file and --set-env into the --set that it stands for. */
NM_MUST_USE enum nm_status nm_settings_fetch(struct nm_args *args, struct nm_error *err);

/* All the hooks, and what --set, --only and --skip say; for nm_protocol_compile. */
struct nm_compile_options nm_protocol_options(const struct nm_args *args);

/* `operand` is a built-in name or a path. The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_protocol_from_args(const char *operand, const struct nm_args *args,
                                                 struct nm_protocol **out, struct nm_error *err);

#endif
