/* Sessions under snapshots: waiting, second connections, datagrams, faults, and giving up. */
#include "awkward_rig.h"

static const char *const models[] = { "exec ./awkward", "exec ./awkward --fork",
                                      "exec ./awkward --thread --ticker" };

static void check_that_it_serves(void)
{
    rig_begin();
    assert_string_equal(rig_say("count"), "200 1");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(each_reply_comes_whole_with_its_own_message)
{
    static const char *const slow_ways[] = { "doze 60000", "delegate", "linger", "chatter",
                                             "hand_down" };
    for (size_t model = 0; model < NM_COUNT(models); model++) {
        rig_open(NM_EXECUTOR_SNAPSHOT, models[model]);
        rig_begin();
        assert_string_equal(rig_say("quiet"), "");
        CHECK(rig.answer.delivered && !rig.answer.ended);
        assert_string_equal(rig_say("pieces"), "200 one at a time");
        for (size_t i = 0; i < NM_COUNT(slow_ways); i++)
            assert_string_equal(rig_say("%s", slow_ways[i]), "200 ok");
        assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
        check_that_it_serves();
    }
}

TEST(an_alarm_that_the_server_waits_for_rings_at_once)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    rig_begin();
    assert_string_equal(rig_say("await_alarm"), "200 ok");
}

TEST(a_server_that_polls_for_input_is_answered_in_step)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --polling --ipv6 --drop-root --daemon");
    rig_begin();
    for (int i = 0; i < 20; i++) {
        assert_string_equal(rig_say("quiet"), "");
        assert_string_equal(rig_say("echo here"), "200 here");
    }
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(a_session_ends_with_the_servers_close_or_an_endless_reply)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    rig_begin();
    rig_say("quit");
    CHECK(rig.answer.delivered && rig.answer.ended);
    rig_say("echo");
    CHECK(!rig.answer.delivered && rig.answer.ended);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    rig_begin();
    rig_say("endless");
    CHECK(rig.answer.ended && rig.answer.bytes.size == 1 << 20);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    check_that_it_serves();
}

TEST(a_last_message_is_answered_as_any_other)
{
    static const struct {
        const char *line, *reply;
        bool ends;
    } rows[] = { { "echo a\n", "200 a\r\n", false },
                 { "quit\n", "", true },
                 { "crash\n", "", true } };
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    for (size_t i = 0; i < NM_COUNT(rows); i++) {
        struct nm_outgoing message = { nm_span_of_text(rows[i].line), .is_last = true };
        rig_begin();
        CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
        CHECK(nm_span_equal(rig.answer.bytes, nm_span_of_text(rows[i].reply)));
        CHECK(rig.answer.delivered && rig.answer.ended == rows[i].ends);
        assert_int_equal(rig_end(), i == 2 ? NM_OUTCOME_CRASHED : NM_OUTCOME_FINISHED);
    }
}

static void check_transfer(struct nm_span line)
{
    static const uint8_t data[3000000];
    struct nm_outgoing message = { line, true, nm_span_of(data, sizeof data) };
    CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
    CHECK_BYTES(rig.answer.bytes, "200 moved 3000000\r\n");
    assert_int_equal(rig.answer.side_bytes, sizeof data);
}

TEST(a_second_connection_carries_data_both_ways_and_can_be_saved)
{
    bool done;
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --fork");
    rig_begin();
    rig_say("passive 4002");
    nm_target_open_side(rig.target, NM_SIDE_CONNECT, 4002);
    CHECK_OK(nm_target_save(rig.target, 0, &done, &err));
    for (int turn = 0; turn < 3 && done; turn++) {
        CHECK_OK(nm_target_resume(rig.target, 0, &done, &err));
        check_transfer(NM_SPAN("take\r\n"));
        nm_target_open_side(rig.target, NM_SIDE_LISTEN, 4003);
        check_transfer(NM_SPAN("fetch 4003\r\n"));
        assert_string_equal(rig_say("ask 4003"), "200 refused");
        assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    }
    CHECK(done);
    rig_begin();
    assert_string_equal(rig_say("passive 4002"), "200 ok");
}

TEST(waiting_for_a_second_connection_is_no_hang)
{
    bool saved;
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    rig_begin();
    rig_say("passive 4002");
    assert_string_equal(rig_say("take"), "");
    rig_say("echo unread");
    CHECK(!rig.answer.delivered && !rig.answer.ended);
    CHECK_OK(nm_target_save(rig.target, 0, &saved, &err));
    CHECK(!saved);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    check_that_it_serves();
}

TEST(datagrams_keep_their_bounds_and_follow_the_server_to_a_new_port)
{
    rig.config.transport = NM_UDP;
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --udp");
    for (int turn = 0; turn < 2; turn++) {
        rig_begin();
        size_t size = strlen(rig_say("%s", ""));
        assert_string_equal(rig_say("quiet"), "");
        CHECK(size > 0 && rig.answer.delivered && !rig.answer.ended);
        rig_say("twice");
        CHECK(rig.answer.datagram_count == 2 && rig.answer.datagram_sizes[1] == size);
        CHECK(strstr(rig_say("move"), "first"));
        CHECK(strstr(rig_say("next"), "moved"));
        assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    }
}

TEST(a_datagram_that_the_server_sends_itself_needs_a_running_server)
{
    rig.config.transport = NM_UDP;
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --udp");
    rig_begin();
    rig_say("relay");
    assert_int_equal(rig_end(), NM_OUTCOME_UNFAITHFUL);
}

/* Faults */

static uint64_t check_fault(const char *line, enum nm_outcome outcome, const char *cause,
                            const char *function)
{
    assert_int_equal(rig_session(line), outcome);
    assert_string_equal(rig.result.fault.cause, cause);
    CHECK(rig_own_frame()->function);
    assert_string_equal(rig_own_frame()->function, function);
    uint64_t site = rig.result.fault.site;
    check_that_it_serves();
    return site;
}

TEST(a_crash_has_the_same_site_in_any_process_or_thread_and_under_restart)
{
    static const char *const lines[] = { "crash", "crash_politely", "crash_in_child",
                                         "crash_late" };
    for (size_t model = 0; model < NM_COUNT(models); model++) {
        uint64_t sites[NM_COUNT(lines)];
        rig_open(NM_EXECUTOR_RESTART, models[model]);
        for (size_t i = 0; i < NM_COUNT(lines); i++)
            sites[i] = check_fault(lines[i], NM_OUTCOME_CRASHED, "SIGSEGV", "crash");
        rig_open(NM_EXECUTOR_SNAPSHOT, models[model]);
        for (size_t i = 0; i < NM_COUNT(lines); i++)
            assert_int_equal(check_fault(lines[i], NM_OUTCOME_CRASHED, "SIGSEGV", "crash"),
                             sites[i]);
        CHECK(check_fault("crash_elsewhere", NM_OUTCOME_CRASHED, "SIGSEGV", "crash_elsewhere") !=
              sites[0]);
    }
}

TEST(an_abort_or_a_broken_stack_is_placed_in_the_servers_own_code)
{
    rig_open(NM_EXECUTOR_FORK, "ulimit -s 256; exec ./awkward");
    check_fault("give_up", NM_OUTCOME_CRASHED, "SIGABRT", "give_up");
    check_fault("call_nothing", NM_OUTCOME_CRASHED, "SIGSEGV", "call_nothing");
    check_fault("recurse", NM_OUTCOME_CRASHED, "SIGSEGV", "recurse");
}

TEST(a_spin_is_placed_in_the_function_that_never_returns)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --thread");
    uint64_t site = check_fault("spin text", NM_OUTCOME_HUNG, "spin", "spin");
    for (int turn = 0; turn < 3; turn++)
        assert_int_equal(check_fault("spin other text", NM_OUTCOME_HUNG, "spin", "spin"), site);
}

TEST(a_deadlock_is_a_hang)
{
    for (size_t model = 0; model < NM_COUNT(models); model++) {
        rig_open(NM_EXECUTOR_SNAPSHOT, models[model]);
        check_fault("deadlock", NM_OUTCOME_HUNG, "deadlock", "deadlock");
    }
}

TEST(sanitizers_need_no_settings_and_no_standard_error)
{
    rig_open(NM_EXECUTOR_FORK, "exec ./awkward-asan --daemon --thread");
    check_fault("overflow", NM_OUTCOME_MEMORY, "heap-buffer-overflow", "overflow");
    CHECK(check_fault("read_past", NM_OUTCOME_MEMORY, "heap-buffer-overflow", "read_past"));
    check_fault("wrap", NM_OUTCOME_MEMORY, "undefined-behavior", "wrap");
}

/* Giving up */

TEST(a_session_that_gives_its_connection_to_another_program_is_left_to_a_slower_executor)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    assert_int_equal(rig_session("shell echo hello"), NM_OUTCOME_UNFAITHFUL);
    check_that_it_serves();
}

static enum nm_status open_snapshot(char *program, char *model, struct nm_error *err)
{
    static char *command[3];
    command[0] = program;
    command[1] = model;
    rig.config = (struct nm_target_config){ NM_EXECUTOR_SNAPSHOT, NM_TCP, command, rig_folder() };
    return nm_target_open(&rig.config, &rig.target, err);
}

TEST(a_server_that_snapshots_cannot_run_is_refused_with_the_reason)
{
    CHECK_FAILS(open_snapshot("./awkward-static", NULL, &err), "static");
}

TEST(a_server_behind_a_filter_of_its_own_is_run)
{
    CHECK_OK(open_snapshot("./changer", "seccomp", &err));
    assert_int_equal(rig_session("global"), NM_OUTCOME_FINISHED);
}

TEST(a_server_that_is_seen_to_talk_to_another_process_is_run_as_a_family_from_then_on)
{
    CHECK_OK(open_snapshot("./changer", "partner", &err));
    assert_int_equal(rig_session("global"), NM_OUTCOME_UNFAITHFUL);
    CHECK_BYTES(rig.result.fault.report, "it talks to another of its processes");
    for (int more = 0; rig_session("global") == NM_OUTCOME_UNFAITHFUL; more++)
        assert_true(more < 10);
    for (int i = 0; i < 3; i++)
        assert_int_equal(rig_session("global"), NM_OUTCOME_FINISHED);
}

RUN_RIG_TESTS(
    RIG_CASE(each_reply_comes_whole_with_its_own_message),
    RIG_CASE(a_server_behind_a_filter_of_its_own_is_run),
    RIG_CASE(a_server_that_is_seen_to_talk_to_another_process_is_run_as_a_family_from_then_on),
    RIG_CASE(an_alarm_that_the_server_waits_for_rings_at_once),
    RIG_CASE(a_server_that_polls_for_input_is_answered_in_step),
    RIG_CASE(a_session_ends_with_the_servers_close_or_an_endless_reply),
    RIG_CASE(a_last_message_is_answered_as_any_other),
    RIG_CASE(a_second_connection_carries_data_both_ways_and_can_be_saved),
    RIG_CASE(waiting_for_a_second_connection_is_no_hang),
    RIG_CASE(datagrams_keep_their_bounds_and_follow_the_server_to_a_new_port),
    RIG_CASE(a_datagram_that_the_server_sends_itself_needs_a_running_server),
    RIG_CASE(a_crash_has_the_same_site_in_any_process_or_thread_and_under_restart),
    RIG_CASE(an_abort_or_a_broken_stack_is_placed_in_the_servers_own_code),
    RIG_CASE(a_spin_is_placed_in_the_function_that_never_returns), RIG_CASE(a_deadlock_is_a_hang),
    RIG_CASE(sanitizers_need_no_settings_and_no_standard_error),
    RIG_CASE(a_session_that_gives_its_connection_to_another_program_is_left_to_a_slower_executor),
    RIG_CASE(a_server_that_snapshots_cannot_run_is_refused_with_the_reason))
