#include "check.h"
#include "fault/checker.h"

static struct nm_checker_report report;

TEST(a_sanitizer_report_gives_its_summarys_cause_and_its_first_stack)
{
    struct nm_cursor output = nm_cursor_over(
        NM_SPAN("serving\n"
                "==7==ERROR: AddressSanitizer: attempting double-free on 0x602000000010\n"
                "    #0 0x7f01 in free\n"
                "    #1 0x5501  (/srv/a+0x501)\n\n"
                "freed by thread T0 here:\n"
                "    #0 0x7f02 in free\n\n"
                "SUMMARY: AddressSanitizer: double-free in free\n"
                "==7==ABORTING\n"));
    CHECK(nm_checker_next_report(&output, &report));
    assert_string_equal(report.cause, "double-free");
    CHECK(report.backtrace.count == 2 && report.backtrace.addresses[1] == 0x5501);
    CHECK(nm_span_starts_with(report.text, NM_SPAN("==7==ERROR")));
    CHECK(nm_span_ends_with(report.text, NM_SPAN("in free\n")));
    CHECK(!nm_checker_next_report(&output, &report));
}

TEST(a_race_is_named_by_its_heading)
{
    struct nm_cursor output =
        nm_cursor_over(NM_SPAN("WARNING: ThreadSanitizer: data race (pid=7)\n"
                               "  Write of size 4 at 0x5510 by main thread:\n"
                               "    #0 0x5501 in count a.c:3\n\n"
                               "  Previous write of size 4 at 0x5510 by thread T1:\n"
                               "    #0 0x5502 in count a.c:3\n\n"
                               "SUMMARY: ThreadSanitizer: data race a.c:3 in count\n"));
    CHECK(nm_checker_next_report(&output, &report) && report.backtrace.count == 1);
    assert_string_equal(report.cause, "data-race");
}

TEST(a_report_of_undefined_behaviour_runs_to_its_summary)
{
    struct nm_cursor output = nm_cursor_over(NM_SPAN("a.c:3:1: runtime error: overflow\n"
                                                     "    #0 0x5501 in count a.c:3\n\n"
                                                     "SUMMARY: UndefinedBehaviorSanitizer: a.c\n"
                                                     "serving\n"));
    CHECK(nm_checker_next_report(&output, &report));
    assert_string_equal(report.cause, "undefined-behavior");
    CHECK(nm_span_ends_with(report.text, NM_SPAN("Sanitizer: a.c\n")));
}

TEST(memcheck_reports_are_told_apart)
{
    struct nm_cursor output = nm_cursor_over(
        NM_SPAN("==9== Conditional jump or move depends on uninitialised value(s)\n"
                "==9==    at 0x10A1: parse (a.c:3)\n"
                "==9== \n"
                "==9== Invalid read of size 4\n"
                "==9==    at 0x10B1: copy (a.c:9)\n"
                "==9==    by 0x10C1: main (a.c:12)\n"
                "==9==  Address 0x4a is 0 bytes after a block of size 8 alloc'd\n"
                "==9==    at 0x48A1: malloc\n"
                "==9== \n"
                "==9== Process terminating with default action of signal 11 (SIGSEGV)\n"
                "==9==    at 0x10B1: copy (a.c:9)\n"));
    CHECK(nm_checker_next_report(&output, &report) && !report.is_signal);
    assert_string_equal(report.cause, "uninitialised-value");
    CHECK(nm_checker_next_report(&output, &report) && report.backtrace.count == 2);
    assert_string_equal(report.cause, "invalid-read");
    CHECK(nm_checker_next_report(&output, &report) && report.is_signal);
    assert_string_equal(report.cause, "SIGSEGV");
}

TEST(a_logged_message_that_only_looks_like_a_heading_is_no_report)
{
    struct nm_cursor output = nm_cursor_over(NM_SPAN("unknown command: runtime error: x\n"
                                                     "==1==ERROR: AddressSanitizer: SEGV\n"
                                                     "==1== Invalid read of size 1\n"));
    CHECK(!nm_checker_next_report(&output, &report));
}

RUN_TESTS(CASE(a_sanitizer_report_gives_its_summarys_cause_and_its_first_stack),
          CASE(a_race_is_named_by_its_heading),
          CASE(a_report_of_undefined_behaviour_runs_to_its_summary),
          CASE(memcheck_reports_are_told_apart),
          CASE(a_logged_message_that_only_looks_like_a_heading_is_no_report))
