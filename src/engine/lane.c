#include "engine/lane.h"

struct nm_remembered {
    struct nm_case test;
    struct nm_arena arena;
};

enum { RING_SIZE = NM_LANE_MEMORY + 1 };

enum nm_status nm_lane_open(struct nm_lane *lane, struct nm_player_config config,
                            enum nm_executor_kind executor, struct nm_error *err)
{
    nm_lane_close(lane);
    config.target.executor = lane->executor = executor;
    NM_TRY(nm_player_open(&config, &lane->player, err));
    if (executor == NM_EXECUTOR_REUSE || executor == NM_EXECUTOR_CONNECT)
        lane->ring = nm_alloc(RING_SIZE, sizeof *lane->ring);
    return NM_OK;
}

void nm_lane_close(struct nm_lane *lane)
{
    nm_player_close(lane->player);
    for (size_t i = 0; lane->ring != NULL && i < RING_SIZE; i++)
        nm_arena_free(&lane->ring[i].arena);
    free(lane->ring);
    *lane = (struct nm_lane){ 0 };
}

enum nm_status nm_lane_play(struct nm_lane *lane, const struct nm_case *test,
                            const struct nm_play_options *options, struct nm_run *run,
                            struct nm_error *err)
{
    NM_TRY(nm_player_play(lane->player, test, options, run, err));
    if (lane->ring != NULL) {
        struct nm_remembered *place = &lane->ring[lane->sessions % RING_SIZE];
        struct nm_case sent = *test;
        sent.steps.count = run->turn_count;
        nm_arena_reset(&place->arena);
        place->test = nm_case_copy(&place->arena, &sent);
    }
    lane->sessions++;
    return NM_OK;
}

struct nm_scenario nm_lane_history(const struct nm_lane *lane, const struct nm_run *run,
                                   struct nm_arena *arena)
{
    struct nm_scenario history = { 0 };
    uint64_t latest = lane->sessions - 1;
    uint64_t count = NM_MIN(NM_MIN(run->result.sessions_before, latest), NM_LANE_MEMORY);
    for (uint64_t i = latest - count; lane->ring != NULL && i < latest; i++)
        NM_ARENA_PUSH(arena, history, nm_case_copy(arena, &lane->ring[i % RING_SIZE].test));
    return history;
}
