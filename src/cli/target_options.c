#include "cli/target_options.h"

#include "base/log.h"
#include "executor/remote/connect.h"
#include "sandbox/forward.h"

static enum nm_status read_connect(const struct nm_args *args, struct nm_target_config *config,
                                   struct nm_error *err)
{
    struct nm_span host;
    uint16_t port;
    if (args->server != NULL)
        return nm_fail(err, NM_BAD_INPUT, "give either --connect or a command after --, not both");
    NM_TRY(nm_connect_split(config->address, &host, &port, err));
    config->rate_limit = nm_args_amount(args, NM_OPT_RATE, config->rate_limit);
    config->executor = NM_EXECUTOR_CONNECT;
    config->command = NULL;
    config->restart_command = nm_args_text(args, NM_OPT_RESTART);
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
    config->socket_path = nm_args_text(args, NM_OPT_SOCKET);
    config->way_in = nm_args_has(args, NM_OPT_STDIO) ? NM_ON_STDIO : NM_LISTENS;
    if (nm_args_has(args, NM_OPT_SOCKET) + nm_args_has(args, NM_OPT_STDIO) + (config->port != 0) >
        1)
        return nm_fail(err, NM_BAD_INPUT, "give only one of --port, --socket and --stdio");
    config->shares = nm_args_all(args, NM_OPT_SHARE);
    config->forwards = nm_args_all(args, NM_OPT_FORWARD);
    config->cover_libraries = nm_args_all(args, NM_OPT_COVER_LIBRARY);
    config->heap.is_wanted = !nm_args_has(args, NM_OPT_NO_HEAP_GUARD);
    config->uncovered = nm_args_all(args, NM_OPT_NO_COVER);
    config->no_sandbox = nm_args_has(args, NM_OPT_NO_SANDBOX);
    for (size_t i = 0; i < config->forwards.count; i++)
        NM_TRY(nm_forward_check(config->forwards.items[i], err));
    if (config->no_sandbox)
        nm_warn("the server is not sandboxed: whatever the tests make it do is real");
    return NM_OK;
}

enum nm_status nm_target_config_from(const struct nm_args *args, struct nm_target_config *config,
                                     struct nm_error *err)
{
    config->port = (uint16_t)nm_args_number(args, NM_OPT_PORT, config->port);
    config->from_port = (uint16_t)nm_args_number(args, NM_OPT_FROM_PORT, 0);
    config->address = nm_args_text(args, NM_OPT_CONNECT);
    bool connects = config->address != NULL;
    for (size_t i = 0; i < args->given.count; i++) {
        const struct nm_option *option = &nm_options[args->given.items[i].id];
        if (option->server == (connects ? NM_FOR_STARTED_SERVER : NM_FOR_CONNECTED_SERVER))
            return nm_fail(err, NM_BAD_INPUT, "--%s %s --connect", option->name,
                           connects ? "is for a server that nearmiss starts, not for" : "needs");
    }
    return connects ? read_connect(args, config, err) : read_command(args, config, err);
}

void nm_tls_from_args(const struct nm_args *args, struct nm_player_config *config)
{
    const char *key_log = getenv("SSLKEYLOGFILE");
    config->tls = nm_args_has(args, NM_OPT_TLS);
    config->key_log = key_log != NULL && key_log[0] != '\0' ? key_log : NULL;
}
