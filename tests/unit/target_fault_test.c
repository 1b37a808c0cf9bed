/* Crashes, hangs and checkers' reports, and where each is said to lie. */
#include "awkward_rig.h"

static void check_fault(const char *line, enum nm_outcome outcome, const char *cause,
                        const char *function)
{
    assert_int_equal(rig_session(line), outcome);
    assert_string_equal(rig.result.fault.cause, cause);
    CHECK(rig_own_frame()->function != NULL && rig.result.fault.site != 0);
    assert_string_equal(rig_own_frame()->function, function);
}

static void open_plain(const char *script)
{
    rig.config.plain = true;
    rig_open(NM_EXECUTOR_RESTART, script);
}

TEST(a_crash_is_seen_in_any_process_or_thread_however_it_is_handled)
{
    static const char *const models[] = { "exec ./awkward", "exec ./awkward --fork",
                                          "exec ./awkward --thread", "./awkward-static --daemon" };
    static const char *const lines[] = { "crash", "crash_politely", "crash_in_child",
                                         "crash_late" };
    for (size_t model = 0; model < NM_COUNT(models); model++) {
        rig_open(NM_EXECUTOR_REUSE, models[model]);
        for (size_t i = 0; i < NM_COUNT(lines); i++) {
            check_fault(lines[i], NM_OUTCOME_CRASHED, "SIGSEGV", "crash");
            assert_int_equal(rig_session("echo"), NM_OUTCOME_FINISHED);
        }
        check_fault("give_up", NM_OUTCOME_CRASHED, "SIGABRT", "give_up");
    }
}

TEST(a_crash_in_a_sessions_own_process_spares_the_server)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --fork");
    rig_session("crash");
    rig_session("echo");
    assert_int_equal(rig.result.sessions_before, 1);
}

TEST(a_signal_after_which_the_server_goes_on_is_no_crash)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --fork");
    assert_int_equal(rig_session("survive"), NM_OUTCOME_FINISHED);
    check_fault("crash_for_ever", NM_OUTCOME_CRASHED, "SIGSEGV", "crash");
}

TEST(a_plain_session_waits_for_a_crash_that_comes_late)
{
    open_plain("exec ./awkward --fork");
    check_fault("crash_late", NM_OUTCOME_CRASHED, "SIGSEGV", "crash");
    check_fault("crash_on_alarm", NM_OUTCOME_CRASHED, "SIGSEGV", "crash");
    CHECK(strstr(rig_own_frame()->file, "awkward_ways.c") != NULL && rig_own_frame()->line > 0);
}

TEST(a_broken_stack_still_names_its_function)
{
    open_plain("ulimit -s 256; exec ./awkward");
    check_fault("call_nothing", NM_OUTCOME_CRASHED, "SIGSEGV", "call_nothing");
    check_fault("recurse", NM_OUTCOME_CRASHED, "SIGSEGV", "recurse");
    uint64_t site = rig.result.fault.site;
    for (int i = 0; i < 4; i++) {
        rig_session("recurse");
        assert_int_equal(rig.result.fault.site, site);
    }
}

TEST(sites_tell_faults_apart_in_a_stripped_server)
{
    open_plain("exec ./awkward-stripped");
    rig_session("crash");
    uint64_t site = rig.result.fault.site, offset = rig_own_frame()->offset;
    CHECK(rig.result.fault.frame_count > 4 && rig_own_frame()->function == NULL);
    assert_string_equal(nm_path_name(rig_own_frame()->module), "awkward-stripped");
    rig_session("crash");
    CHECK(rig.result.fault.site == site);
    rig_session("crash_in_child");
    CHECK(rig.result.fault.site != site && rig_own_frame()->offset == offset);
    rig_session("crash_elsewhere");
    CHECK(rig.result.fault.site != site);
}

TEST(a_spin_is_placed_in_the_function_that_never_returns)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --thread");
    check_fault("spin text", NM_OUTCOME_HUNG, "spin", "spin");
    uint64_t site = rig.result.fault.site;
    rig_session("spin some other text");
    assert_int_equal(rig.result.fault.site, site);
}

TEST(a_deadlock_is_a_hang)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --thread --ticker");
    check_fault("deadlock", NM_OUTCOME_HUNG, "deadlock", "deadlock");
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward --fork");
    check_fault("deadlock", NM_OUTCOME_HUNG, "deadlock", "deadlock");
}

TEST(sanitizers_need_no_settings_and_no_standard_error)
{
    static const char *const scripts[] = { "exec ./awkward-asan", "exec ./awkward-asan --daemon" };
    for (size_t i = 0; i < NM_COUNT(scripts); i++) {
        rig_open(NM_EXECUTOR_REUSE, scripts[i]);
        check_fault("overflow", NM_OUTCOME_MEMORY, "heap-buffer-overflow", "overflow");
        CHECK(nm_span_find(rig.result.fault.report, NM_SPAN("WRITE of size 1")) != NM_NOT_FOUND);
    }
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward-asan --fork");
    check_fault("wrap", NM_OUTCOME_MEMORY, "undefined-behavior", "wrap");
    assert_int_equal(rig_session("echo"), NM_OUTCOME_FINISHED);
}

TEST(each_memcheck_report_is_a_fault_of_its_own_session)
{
    rig_open(NM_EXECUTOR_REUSE, "exec valgrind --read-inline-info=no ./awkward");
    check_fault("read_past", NM_OUTCOME_MEMORY, "invalid-read", "read_past");
    assert_int_equal(rig.result.later_fault_count, 1);
    assert_string_equal(rig.result.later_faults[0].cause, "invalid-write");
    assert_int_equal(rig_session("echo"), NM_OUTCOME_FINISHED);
    check_fault("give_up", NM_OUTCOME_CRASHED, "SIGABRT", "give_up");
}

RUN_RIG_TESTS(RIG_CASE(a_crash_is_seen_in_any_process_or_thread_however_it_is_handled),
              RIG_CASE(a_crash_in_a_sessions_own_process_spares_the_server),
              RIG_CASE(a_signal_after_which_the_server_goes_on_is_no_crash),
              RIG_CASE(a_plain_session_waits_for_a_crash_that_comes_late),
              RIG_CASE(a_broken_stack_still_names_its_function),
              RIG_CASE(sites_tell_faults_apart_in_a_stripped_server),
              RIG_CASE(a_spin_is_placed_in_the_function_that_never_returns),
              RIG_CASE(a_deadlock_is_a_hang),
              RIG_CASE(sanitizers_need_no_settings_and_no_standard_error),
              RIG_CASE(each_memcheck_report_is_a_fault_of_its_own_session))
