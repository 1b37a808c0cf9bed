#include "cli/target_options.h"

#include "base/log.h"
#include "executor/remote/connect.h"
#include "sandbox/forward.h"

const struct nm_option nm_target_options[] = {
    { "port", 0, "N", "the server's port; needed only when it listens on several" },
    { "share", 0, "PATH", "a folder that the server may really write to; may repeat" },
    { "forward", 0, "PORT-OR-PATH",
      "a local port or socket that the server may reach; may repeat" },
    { "no-sandbox", 0, NULL, "let the server change your files and use your network" },
    { "cover-library", 0, "NAME", "also cover this shared library; may repeat" },
    { "connect", 0, "HOST:PORT", "use a server that already runs, outside any sandbox" },
    { "restart", 0, "COMMAND", "with --connect: run this when the server stops answering" },
    { "rate", 0, "N", "with --connect: at most N sessions a second" },
    { 0 },
};

static const struct {
    const char *name;
    bool with_connect;
} one_sided_options[] = {
    { "restart", true },  { "rate", true },        { "share", false },
    { "forward", false }, { "no-sandbox", false }, { "cover-library", false },
};

static enum nm_status read_connect(const struct nm_args *args, struct nm_target_config *config,
                                   struct nm_error *err)
{
    const char *rate = nm_args_text(args, "rate");
    struct nm_span host;
    uint16_t port;
    if (args->server != NULL)
        return nm_fail(err, NM_BAD_INPUT, "give either --connect or a command after --, not both");
    NM_TRY(nm_connect_split(config->address, &host, &port, err));
    if (rate != NULL) {
        char *end;
        config->rate_limit = strtod(rate, &end);
        if (*end != '\0' || !(config->rate_limit >= 0.001))
            return nm_fail(err, NM_BAD_INPUT,
                           "--rate %s: expected sessions a second, such as 20 or 0.5", rate);
    }
    config->executor = NM_EXECUTOR_CONNECT;
    config->command = NULL;
    config->restart_command = nm_args_text(args, "restart");
    nm_warn("the server at %s is not sandboxed: whatever the tests make it do is real",
            config->address);
    return NM_OK;
}

static enum nm_status read_command(const struct nm_args *args, struct nm_target_config *config,
                                   struct nm_error *err)
{
    if (args->server != NULL)
        config->command = args->server;
    if (config->command == NULL || config->command[0] == NULL)
        return nm_fail(
            err, NM_BAD_INPUT,
            "no server was given: end with -- SERVER [ARG...], or use --connect HOST:PORT");
    config->executor = NM_EXECUTOR_RESTART;
    config->shares = nm_args_all(args, "share");
    config->forwards = nm_args_all(args, "forward");
    config->cover_libraries = nm_args_all(args, "cover-library");
    config->no_sandbox = nm_args_has(args, "no-sandbox");
    for (size_t i = 0; i < config->forwards.count; i++)
        NM_TRY(nm_forward_check(config->forwards.items[i], err));
    if (config->no_sandbox)
        nm_warn("the server is not sandboxed: whatever the tests make it do is real");
    return NM_OK;
}

enum nm_status nm_target_config_from(const struct nm_args *args, struct nm_target_config *config,
                                     struct nm_error *err)
{
    uint64_t port = config->port;
    NM_TRY(nm_args_number(args, "port", 1, UINT16_MAX, &port, err));
    config->port = (uint16_t)port;
    config->address = nm_args_text(args, "connect");
    bool connects = config->address != NULL;
    for (size_t i = 0; i < NM_COUNT(one_sided_options); i++)
        if (one_sided_options[i].with_connect != connects &&
            nm_args_has(args, one_sided_options[i].name))
            return nm_fail(err, NM_BAD_INPUT, "--%s %s --connect", one_sided_options[i].name,
                           connects ? "is for a server that nearmiss starts, not for" : "needs");
    return connects ? read_connect(args, config, err) : read_command(args, config, err);
}
