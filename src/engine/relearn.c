#include "engine/relearn.h"

enum { MOST_SEEDS = 32, PLAYS_A_SEED = 2 };

enum nm_status nm_evidence_add_replays(struct nm_evidence *evidence, const struct nm_seeds *seeds,
                                       struct nm_player_config server, struct nm_arena *arena,
                                       struct nm_error *err)
{
    /* On one server, where an id that counts up shows that it varies. */
    if (server.target.executor != NM_EXECUTOR_CONNECT)
        server.target.executor = NM_EXECUTOR_REUSE;
    struct nm_player *player;
    NM_TRY(nm_player_open(&server, &player, err));
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < NM_MIN(seeds->count, MOST_SEEDS) * PLAYS_A_SEED && status == NM_OK; i++) {
        const struct nm_seed *seed = &seeds->items[i / PLAYS_A_SEED];
        struct nm_replay replay = { .input = seed->input };
        struct nm_play_options options = { .recording = &replay.recording, .arena = arena };
        struct nm_run run;
        status = nm_player_play(player, &seed->test, &options, &run, err);
        replay.recording.client_chunks_are_messages = true;
        if (status == NM_OK && run.result.outcome == NM_OUTCOME_FINISHED)
            NM_ARENA_PUSH(arena, evidence->replays, replay);
    }
    nm_player_close(player);
    return status;
}
