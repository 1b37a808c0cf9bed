#include "engine/campaign/relearn.h"

#include "formats/playback.h"

enum { MOST_INPUTS = 32, PLAYS_AN_INPUT = 2 };

static enum nm_status replay_input(struct nm_evidence *evidence, size_t input,
                                   struct nm_player *player, struct nm_session *reader,
                                   struct nm_arena *arena, struct nm_error *err)
{
    nm_play_recording(reader, &evidence->inputs.items[input]);
    struct nm_case test = nm_recording_to_case(reader, &evidence->inputs.items[input], arena);
    for (size_t i = 0; i < PLAYS_AN_INPUT; i++) {
        struct nm_replay replay = { .input = input };
        struct nm_play_options options = { .recording = &replay.recording,
                                           .arena = arena,
                                           .inside_tls = true };
        struct nm_run run;
        NM_TRY(nm_player_play(player, &test, &options, &run, err));
        replay.recording.client_chunks_are_messages = true;
        if (run.result.outcome == NM_OUTCOME_FINISHED)
            NM_ARENA_PUSH(arena, evidence->replays, replay);
    }
    return NM_OK;
}

enum nm_status nm_evidence_add_replays(struct nm_evidence *evidence, struct nm_player_config server,
                                       struct nm_arena *arena, struct nm_error *err)
{
    /* All on one server, where an id that counts up shows that it varies. */
    if (server.target.executor != NM_EXECUTOR_CONNECT)
        server.target.executor = NM_EXECUTOR_REUSE;
    struct nm_player *player;
    NM_TRY(nm_player_open(&server, &player, err));
    struct nm_session reader;
    nm_session_init(&reader, server.protocol, 0);
    enum nm_status status = NM_OK;
    for (size_t i = 0, played = 0;
         i < evidence->inputs.count && played < MOST_INPUTS && status == NM_OK; i++) {
        if (evidence->inputs.items[i].transport != server.protocol->transport)
            continue;
        status = replay_input(evidence, i, player, &reader, arena, err);
        played++;
    }
    nm_session_free(&reader);
    nm_player_close(player);
    return status;
}
