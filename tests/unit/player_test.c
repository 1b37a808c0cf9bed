/* The player: steps become turns, and a prefix is sent only once. */
#include "awkward_protocol.h"
#include "awkward_rig.h"

static struct described d;
static struct nm_player *player;
static struct nm_run run;
static uint64_t messages;

static void open_player(enum nm_executor_kind executor)
{
    awkward_describe(&d);
    struct nm_player_config config = awkward_config(&d, executor);
    config.messages = &messages;
    CHECK_OK(nm_player_open(&config, &player, &err));
}

static int close_player(void **state __attribute__((unused)))
{
    nm_player_close(player);
    player = NULL;
    described_close(&d);
    return 0;
}

static void play(const char *names, struct nm_play_options options)
{
    struct nm_case test = awkward_case(&d, names);
    messages = 0;
    CHECK_OK(nm_player_play(player, &test, &options, &run, &err));
}

TEST(each_step_gets_its_own_reply_until_the_server_closes)
{
    open_player(NM_EXECUTOR_REUSE);
    play("echo nonsense quit echo", (struct nm_play_options){ 0 });
    CHECK_BYTES(run.greeting->root->bytes, "220 hello\r\n");
    assert_int_equal(run.turn_count, 3);
    CHECK_BYTES(run.turns[0].reply->root->bytes, "200 hello\r\n");
    assert_int_equal(run.turns[1].reply->verdict, NM_VERDICT_REJECT);
    assert_string_equal(nm_turn_class(&run.turns[2]), "closed");
    assert_int_equal(run.result.outcome, NM_OUTCOME_FINISHED);
}

TEST(a_prefix_is_sent_once_and_each_case_starts_from_the_same_state)
{
    open_player(NM_EXECUTOR_SNAPSHOT);
    for (size_t i = 0; i < 3; i++) {
        play("count count count", (struct nm_play_options){ .prefix = 2 });
        assert_int_equal(run.resumed_at, 2);
        assert_int_equal(messages, i == 0 ? 3 : 1);
        CHECK_BYTES(run.turns[1].reply->root->bytes, "200 2\r\n");
        CHECK_BYTES(run.turns[2].reply->root->bytes, "200 3\r\n");
    }
}

TEST(a_case_that_is_run_once_uses_snapshots_but_takes_none)
{
    open_player(NM_EXECUTOR_SNAPSHOT);
    play("count echo", (struct nm_play_options){ .prefix = 1 });
    for (size_t i = 0; i < 2; i++) {
        play("count count echo", (struct nm_play_options){ .prefix = 2, .once = true });
        assert_int_equal(run.resumed_at, 1);
    }
}

TEST(a_case_can_be_given_up_at_a_rejection)
{
    open_player(NM_EXECUTOR_SNAPSHOT);
    play("echo nonsense echo", (struct nm_play_options){ .give_up_after = 2 });
    assert_int_equal(run.turn_count, 2);
    play("nonsense echo echo", (struct nm_play_options){ .give_up_after = 2 });
    assert_int_equal(run.turn_count, 3);
}

TEST(a_fault_in_the_prefix_is_the_result_of_the_case)
{
    open_player(NM_EXECUTOR_SNAPSHOT);
    play("echo crash echo", (struct nm_play_options){ .prefix = 2 });
    assert_int_equal(run.result.outcome, NM_OUTCOME_CRASHED);
    assert_int_equal(run.turn_count, 2);
    play("echo", (struct nm_play_options){ 0 });
    assert_int_equal(run.result.outcome, NM_OUTCOME_FINISHED);
}

TEST(a_recording_holds_the_whole_conversation_even_where_a_snapshot_exists)
{
    open_player(NM_EXECUTOR_SNAPSHOT);
    play("count echo", (struct nm_play_options){ .prefix = 1 });
    struct nm_recording recording;
    play("count echo",
         (struct nm_play_options){ .prefix = 1, .recording = &recording, .arena = &d.arena });
    assert_int_equal(recording.chunks.count, 5);
    CHECK_BYTES(recording.chunks.items[1].bytes, "count\r\n");
}

#define PLAYER_CASE(name) cmocka_unit_test_teardown(name, close_player)

RUN_RIG_TESTS(PLAYER_CASE(each_step_gets_its_own_reply_until_the_server_closes),
              PLAYER_CASE(a_prefix_is_sent_once_and_each_case_starts_from_the_same_state),
              PLAYER_CASE(a_case_that_is_run_once_uses_snapshots_but_takes_none),
              PLAYER_CASE(a_case_can_be_given_up_at_a_rejection),
              PLAYER_CASE(a_fault_in_the_prefix_is_the_result_of_the_case),
              PLAYER_CASE(a_recording_holds_the_whole_conversation_even_where_a_snapshot_exists))
