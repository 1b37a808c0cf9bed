#include "executor/executor.h"

#include <netinet/in.h>

static const struct {
    const char *name;
    const struct nm_executor *executor;
} executors[] = {
    [NM_EXECUTOR_SNAPSHOT] = { "snapshot", &nm_snapshot_executor },
    [NM_EXECUTOR_FORK] = { "fork", &nm_snapshot_executor },
    [NM_EXECUTOR_REUSE] = { "reuse", &nm_live_executor },
    [NM_EXECUTOR_RESTART] = { "restart", &nm_live_executor },
    [NM_EXECUTOR_CONNECT] = { "connect", &nm_connect_executor },
};

const char *nm_executor_name(enum nm_executor_kind executor)
{
    return executors[executor].name;
}

enum nm_status nm_target_open(const struct nm_target_config *config, struct nm_target **out,
                              struct nm_error *err)
{
    const struct nm_executor *executor = executors[config->executor].executor;
    NM_TRY(executor->open(config, out, err));
    (*out)->executor = executor;
    (*out)->own_address = INADDR_LOOPBACK;
    return NM_OK;
}

void nm_target_close(struct nm_target *target)
{
    if (target != NULL)
        target->executor->close(target);
}

uint16_t nm_target_port(const struct nm_target *target)
{
    return target->port;
}

uint32_t nm_target_own_address(const struct nm_target *target)
{
    return target->own_address;
}

void nm_target_trace(struct nm_target *target)
{
    if (target->executor->trace != NULL)
        target->executor->trace(target);
}

void nm_target_watch(struct nm_target *target, const uint32_t *features, size_t count)
{
    if (target->executor->watch != NULL)
        target->executor->watch(target, features, count);
}

pid_t nm_target_server_pid(const struct nm_target *target)
{
    return target->executor->server_pid != NULL ? target->executor->server_pid(target) : 0;
}

enum nm_status nm_target_begin(struct nm_target *target, struct nm_answer *answer,
                               struct nm_error *err)
{
    return target->executor->begin(target, answer, err);
}

enum nm_status nm_target_send(struct nm_target *target, const struct nm_outgoing *message,
                              struct nm_answer *answer, struct nm_error *err)
{
    return target->executor->send(target, message, answer, err);
}

enum nm_status nm_target_end(struct nm_target *target, struct nm_result *result,
                             struct nm_error *err)
{
    return target->executor->end(target, result, err);
}

void nm_target_open_side(struct nm_target *target, enum nm_side_role role, uint16_t port)
{
    target->executor->open_side(target, role, port);
}

size_t nm_target_slots(const struct nm_target *target)
{
    return target->executor->slots != NULL ? target->executor->slots(target) : 0;
}

enum nm_status nm_target_save(struct nm_target *target, size_t slot, bool *saved,
                              struct nm_error *err)
{
    *saved = false;
    return target->executor->save != NULL ? target->executor->save(target, slot, saved, err)
                                          : NM_OK;
}

enum nm_status nm_target_resume(struct nm_target *target, size_t slot, bool *resumed,
                                struct nm_error *err)
{
    *resumed = false;
    return target->executor->resume != NULL ? target->executor->resume(target, slot, resumed, err)
                                            : NM_OK;
}

size_t nm_target_comparisons(struct nm_target *target, const struct nm_comparison **out)
{
    *out = NULL;
    return target->executor->comparisons != NULL ? target->executor->comparisons(target, out) : 0;
}
