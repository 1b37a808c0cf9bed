#include "engine/instance.h"

struct nm_remembered {
    struct nm_case test;
    struct nm_arena arena;
};

enum { RING_SIZE = NM_INSTANCE_MEMORY + 1 };

enum nm_status nm_instance_open(struct nm_instance *instance, struct nm_player_config config,
                                enum nm_executor_kind executor, struct nm_error *err)
{
    nm_instance_close(instance);
    config.target.executor = executor;
    instance->traits = nm_executor_traits(executor);
    NM_TRY(nm_player_open(&config, &instance->player, err));
    if (instance->traits->keeps_state)
        instance->ring = nm_alloc(RING_SIZE, sizeof *instance->ring);
    return NM_OK;
}

void nm_instance_close(struct nm_instance *instance)
{
    nm_player_close(instance->player);
    for (size_t i = 0; instance->ring != NULL && i < RING_SIZE; i++)
        nm_arena_free(&instance->ring[i].arena);
    free(instance->ring);
    *instance = (struct nm_instance){ 0 };
}

static enum nm_status play_once(struct nm_instance *instance, const struct nm_case *test,
                                const struct nm_play_options *options, struct nm_run *run,
                                struct nm_error *err)
{
    NM_TRY(nm_player_play(instance->player, test, options, run, err));
    if (instance->ring != NULL) {
        struct nm_remembered *place = &instance->ring[instance->sessions % RING_SIZE];
        struct nm_case sent = *test;
        sent.steps.count = run->turn_count;
        nm_arena_reset(&place->arena);
        place->test = nm_case_copy(&place->arena, &sent);
    }
    instance->sessions++;
    return NM_OK;
}

enum nm_status nm_instance_play(struct nm_instance *instance, const struct nm_case *test,
                                const struct nm_play_options *options, struct nm_run *run,
                                struct nm_error *err)
{
    /* One to meet a program, one to see which of its files run, one to spare, and one that counts.
     */
    enum { MOST_PLAYS = 4 };
    unsigned plays = 0;
    do
        NM_TRY(play_once(instance, test, options, run, err));
    while (run->result.met_new_code && run->result.outcome == NM_OUTCOME_FINISHED &&
           ++plays < MOST_PLAYS);
    return NM_OK;
}

struct nm_scenario nm_instance_history(const struct nm_instance *instance, const struct nm_run *run,
                                       struct nm_arena *arena)
{
    struct nm_scenario history = { 0 };
    uint64_t latest = instance->sessions - 1;
    uint64_t count = NM_MIN(NM_MIN(run->result.sessions_before, latest), NM_INSTANCE_MEMORY);
    for (uint64_t i = latest - count; instance->ring != NULL && i < latest; i++)
        NM_ARENA_PUSH(arena, history, nm_case_copy(arena, &instance->ring[i % RING_SIZE].test));
    return history;
}
