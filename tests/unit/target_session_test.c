/* Starting a server, and knowing when it has answered. */
#include "awkward_rig.h"
#include "process/wire.h"

static const char *const models[] = { "exec ./awkward", "exec ./awkward --fork",
                                      "exec ./awkward --thread --ticker", "exec ./awkward-static" };

static void check_that_it_serves(void)
{
    rig_begin();
    CHECK_BYTES(rig.answer.bytes, "220 hello\r\n");
    assert_string_equal(rig_say("ready"), "200 ready");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(the_port_is_found_however_the_server_starts)
{
    static const char *const scripts[] = {
        "exec ./awkward --ipv6",
        "exec ./awkward --daemon",
        "exec ./awkward --listen-after 200",
        "exec ./awkward --ready-after 200",
        "exec ./awkward --drop-root",
        "./awkward & exit 0",
        "exec unshare --mount sh -ec 'mount -t tmpfs none /run; exec ./awkward'",
        "exec unshare --net sh -ec 'PATH=$PATH:/sbin ip link set lo up; exec ./awkward'",
    };
    for (size_t i = 0; i < NM_COUNT(scripts); i++) {
        rig_open(NM_EXECUTOR_RESTART, scripts[i]);
        assert_int_equal(nm_target_port(rig.target), 4000);
        check_that_it_serves();
    }
}

TEST(a_sleeping_helper_may_yet_load_the_settings)
{
    rig_open(NM_EXECUTOR_RESTART, "./awkward & sleep 0.2; echo loaded > settings; wait");
    rig_begin();
    assert_string_equal(rig_say("shell cat settings"), "loaded");
}

TEST(a_server_that_ends_at_the_start_is_shown_with_its_output)
{
    CHECK_FAILS(rig_try_open("echo no such user >&2; exit 4", &err), "exit status 4");
    CHECK_FAILS(rig_try_open("printf 'bad \\033[2J'; exit 1", &err), "bad \\x1b[2J");
    CHECK_FAILS(rig_try_open("kill -SEGV $$", &err), "died of SIGSEGV");
    CHECK_FAILS(rig_try_open("exec ./absent", &err), "absent");
}

TEST(a_wrong_port_is_refused_with_the_ports_that_were_opened)
{
    rig.config.port = 21;
    CHECK_FAILS(rig_try_open("exec ./awkward --two-ports", &err),
                "not listen on TCP port 21. It opened: TCP 4000, TCP 4001");
}

TEST(of_several_ports_the_protocols_usual_one_is_taken)
{
    CHECK_FAILS(rig_try_open("exec ./awkward --two-ports", &err), "choose one with --port");
    rig.config.usual_port = 4000;
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --two-ports");
    check_that_it_serves();
}

TEST(each_reply_comes_whole_with_its_own_message)
{
    static const char *const slow_ways[] = { "doze 60000", "delegate", "linger",
                                             "hand_down",  "chatter",  "await_alarm" };
    for (size_t model = 0; model < NM_COUNT(models); model++) {
        rig_open(NM_EXECUTOR_REUSE, models[model]);
        rig_begin();
        for (int i = 0; i < 100; i++) {
            assert_string_equal(rig_say("quiet"), "");
            CHECK(rig.answer.delivered && !rig.answer.ended);
            assert_string_equal(rig_say("pieces"), "200 one at a time");
        }
        /* With threads, the alarm goes to another. */
        for (size_t i = 0; i < NM_COUNT(slow_ways) - (strstr(models[model], "thread") != NULL); i++)
            assert_string_equal(rig_say("%s", slow_ways[i]), "200 ok");
        assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    }
}

TEST(a_plain_server_is_given_the_time_that_it_sleeps)
{
    rig.config.plain = true;
    rig_open(NM_EXECUTOR_RESTART, "exec ./awkward");
    rig_begin();
    assert_string_equal(rig_say("doze 100"), "200 ok");
    assert_string_equal(rig_say("delegate"), "200 ok");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(a_server_that_polls_for_input_is_answered_in_step)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --polling");
    rig_begin();
    for (int i = 0; i < 20; i++) {
        assert_string_equal(rig_say("quiet"), "");
        assert_string_equal(rig_say("echo here"), "200 here");
    }
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(an_endless_reply_is_cut_and_is_no_hang)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_begin();
    rig_say("endless");
    CHECK(rig.answer.ended && rig.answer.bytes.size == NM_MAX_ANSWER);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    check_that_it_serves();
}

TEST(a_message_after_the_servers_close_is_not_delivered)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_begin();
    rig_say("quit");
    CHECK(rig.answer.delivered && rig.answer.ended);
    rig_say("echo");
    CHECK(!rig.answer.delivered && rig.answer.ended);
}

TEST(waiting_for_a_second_connection_is_no_hang)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_begin();
    rig_say("passive 4002");
    assert_string_equal(rig_say("take"), "");
    CHECK(rig.answer.delivered && !rig.answer.ended);
    rig_say("echo unread");
    CHECK(!rig.answer.delivered);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    check_that_it_serves();
}

static void check_transfer(struct nm_span line)
{
    static const uint8_t data[3000000];
    struct nm_outgoing message = { line, true, nm_span_of(data, sizeof data) };
    CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
    CHECK_BYTES(rig.answer.bytes, "200 moved 3000000\r\n");
    assert_int_equal(rig.answer.side_bytes, sizeof data);
}

TEST(a_second_connection_carries_data_both_ways)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --fork");
    rig_begin();
    rig_say("passive 4002");
    nm_target_open_side(rig.target, NM_SIDE_CONNECT, 4002);
    check_transfer(NM_SPAN("take\r\n"));
    nm_target_open_side(rig.target, NM_SIDE_LISTEN, 4003);
    check_transfer(NM_SPAN("fetch 4003\r\n"));
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(datagrams_keep_their_bounds_and_each_session_has_its_own_port)
{
    rig.config.transport = NM_UDP;
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --udp");
    rig_begin();
    char *first = nm_copy_text(rig_say("%s", ""));
    assert_string_equal(rig_say("quiet"), "");
    CHECK(rig.answer.delivered && !rig.answer.ended);
    rig_say("twice");
    CHECK(rig.answer.datagram_count == 2 && rig.answer.datagram_sizes[1] == strlen(first));
    assert_string_equal(rig_say("again"), first);
    rig_end();
    /* The kernel draws the port at random, so one draw could repeat it. */
    int repeats = 0;
    for (int i = 0; i < 3; i++, rig_end()) {
        rig_begin();
        repeats += strcmp(rig_say("again"), first) == 0;
    }
    CHECK(repeats < 3);
    free(first);
}

TEST(a_datagram_server_is_followed_to_its_new_port)
{
    rig.config.transport = NM_UDP;
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --udp");
    rig_begin();
    CHECK(strstr(rig_say("move"), "first") != NULL);
    CHECK(strstr(rig_say("next"), "moved") != NULL);
}

TEST(reuse_keeps_the_server_and_restart_does_not)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    struct nm_target *reused = rig.target;
    rig_session("count");
    rig.target = NULL;
    rig_open(NM_EXECUTOR_RESTART, "exec ./awkward");
    rig_session("count");
    rig_begin();
    assert_string_equal(rig_say("count"), "200 1");
    rig_close();
    rig.target = reused;
    rig_begin();
    assert_string_equal(rig_say("count"), "200 2");
    rig_end();
    assert_int_equal(rig.result.sessions_before, 1);
}

TEST(a_server_that_leaks_is_started_again)
{
    static const struct {
        const char *line;
        uint64_t sessions; /* after which the limit is passed */
    } leaks[] = { { "leak_memory", 5 }, { "leak_children", 5 }, { "leak_descriptors", 33 } };
    for (size_t i = 0; i < NM_COUNT(leaks); i++) {
        rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
        for (uint64_t session = 0; session <= leaks[i].sessions; session++) {
            assert_int_equal(rig_session(leaks[i].line), NM_OUTCOME_FINISHED);
            assert_int_equal(rig.result.sessions_before, session % leaks[i].sessions);
        }
    }
}

RUN_RIG_TESTS(RIG_CASE(the_port_is_found_however_the_server_starts),
              RIG_CASE(a_sleeping_helper_may_yet_load_the_settings),
              RIG_CASE(a_server_that_ends_at_the_start_is_shown_with_its_output),
              RIG_CASE(a_wrong_port_is_refused_with_the_ports_that_were_opened),
              RIG_CASE(of_several_ports_the_protocols_usual_one_is_taken),
              RIG_CASE(each_reply_comes_whole_with_its_own_message),
              RIG_CASE(a_plain_server_is_given_the_time_that_it_sleeps),
              RIG_CASE(a_server_that_polls_for_input_is_answered_in_step),
              RIG_CASE(an_endless_reply_is_cut_and_is_no_hang),
              RIG_CASE(a_message_after_the_servers_close_is_not_delivered),
              RIG_CASE(waiting_for_a_second_connection_is_no_hang),
              RIG_CASE(a_second_connection_carries_data_both_ways),
              RIG_CASE(datagrams_keep_their_bounds_and_each_session_has_its_own_port),
              RIG_CASE(a_datagram_server_is_followed_to_its_new_port),
              RIG_CASE(reuse_keeps_the_server_and_restart_does_not),
              RIG_CASE(a_server_that_leaks_is_started_again))
