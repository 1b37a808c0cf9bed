#include "base/ulimit.h"
#include "executor/executor.h"

#include <netinet/in.h>

static const struct {
    const struct nm_executor *executor;
    struct nm_executor_traits traits;
} executors[] = {
    [NM_EXECUTOR_SNAPSHOT] = { &nm_snapshot_executor,
                               { "snapshot", .saves = true, .slower = NM_EXECUTOR_FORK } },
    [NM_EXECUTOR_FORK] = { &nm_snapshot_executor,
                           { "fork", .saves = true, .slower = NM_EXECUTOR_REUSE } },
    [NM_EXECUTOR_REUSE] = { &nm_live_executor, { "reuse", .keeps_state = true } },
    [NM_EXECUTOR_RESTART] = { &nm_live_executor, { "restart" } },
    [NM_EXECUTOR_CONNECT] = { &nm_connect_executor,
                              { "connect", .keeps_state = true, .is_remote = true } },
};

const struct nm_executor_traits *nm_executor_traits(enum nm_executor_kind executor)
{
    return &executors[executor].traits;
}

enum nm_status nm_target_open(const struct nm_target_config *config, struct nm_target **out,
                              struct nm_error *err)
{
    const struct nm_executor *executor = executors[config->executor].executor;
    if (config->transport == NM_UDP && (config->way_in == NM_ON_STDIO || config->socket_path))
        return nm_fail(err, NM_BAD_INPUT,
                       "--stdio and --socket need a protocol that runs over TCP");
    enum nm_status status = executor->open(config, out, err);
    if (status != NM_OK) {
        nm_ulimit_advise(err);
        return status;
    }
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

uint64_t nm_target_build(const struct nm_target *target)
{
    return target->build;
}

struct nm_heap_link *nm_target_heap(const struct nm_target *target)
{
    return target->heap;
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

void nm_target_await(struct nm_target *target, unsigned seconds, struct nm_answer *answer)
{
    target->executor->await(target, seconds, answer);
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

void nm_target_turn_to(struct nm_target *target, unsigned connection)
{
    target->executor->turn_to(target, connection);
}

enum nm_status nm_target_act(struct nm_target *target, enum nm_act act, struct nm_span farewell,
                             struct nm_answer *answer, struct nm_error *err)
{
    return target->executor->act(target, act, farewell, answer, err);
}

void nm_target_overhear(struct nm_target *target, unsigned connection, struct nm_answer *answer)
{
    target->executor->overhear(target, connection, answer);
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

void nm_target_probe(struct nm_target *target, const struct nm_probing *probing, size_t step)
{
    if (target->executor->probe != NULL)
        target->executor->probe(target, probing, step);
}
