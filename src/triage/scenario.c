#include "triage/scenario.h"

struct nm_player_config nm_plain_config(struct nm_player_config config)
{
    if (config.target.executor != NM_EXECUTOR_CONNECT)
        config.target.executor = NM_EXECUTOR_REUSE;
    config.target.plain = true;
    config.target.coverage = NULL;
    return config;
}

uint64_t nm_showing_build(const struct nm_showing *showing)
{
    return nm_target_build(nm_player_target(showing->player));
}

void nm_showing_free(struct nm_showing *showing)
{
    nm_player_close(showing->player);
    nm_arena_free(&showing->arena);
    *showing = (struct nm_showing){ 0 };
}

enum nm_status nm_scenario_play(const struct nm_scenario *scenario,
                                const struct nm_player_config *config, struct nm_showing *showing,
                                struct nm_error *err)
{
    nm_showing_free(showing);
    NM_TRY(nm_player_open(config, &showing->player, err));
    struct nm_play_options options = { .recording = &showing->recording, .arena = &showing->arena };
    while (showing->played < scenario->count) {
        nm_arena_reset(&showing->arena);
        NM_TRY(nm_player_play(showing->player, &scenario->items[showing->played++], &options,
                              &showing->run, err));
        nm_symptoms_of(&showing->run, &showing->symptoms);
        enum nm_outcome outcome = showing->run.result.outcome;
        if (outcome == NM_OUTCOME_CRASHED || outcome == NM_OUTCOME_HUNG ||
            (outcome == NM_OUTCOME_MEMORY && showing->run.turn_count > 0 &&
             showing->run.turns[showing->run.turn_count - 1].ended))
            break;
    }
    return NM_OK;
}
