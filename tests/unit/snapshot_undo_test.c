/* Every kind of change is undone. The server reports its own state, and `restart` is the oracle. */
#include "awkward_rig.h"

#include <stdio.h>

enum { TEXT_SIZE = 2048 };

static const char *const rewound[] = {
    "global",  "heap",   "thread_local",  "fresh_page",  "by_kernel",     "break",  "map",
    "protect", "drop",   "map_over",      "commit",      "open",          "close",  "reopen",
    "replace", "flags",  "offset",        "pipe",        "close_on_exec", "append", "overwrite",
    "create",  "delete", "rename",        "truncate",    "mode",          "folder", "umask",
    "handler", "mask",   "alarm",         "user",        "thread",        "enter",  "shared",
    "root",    "limit",  "user_for_good", "mapped_file",
};

static const char *const forked[] = { "remap", "helper", "unknown_call" };

static void ask(char *out, const char *question)
{
    snprintf(out, TEXT_SIZE, "%s", rig_say("%s", question));
}

static void show_after(char *out, const char *change)
{
    rig_begin();
    if (change)
        assert_string_equal(rig_say("%s", change), "200 ok");
    ask(out, "show");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

static long serving_process(void)
{
    rig_begin();
    long process = strtol(rig_say("process"), NULL, 10);
    rig_end();
    return process;
}

static void check_changes(const char *const *changes, size_t count, bool needs_fork)
{
    static char untouched[TEXT_SIZE], changed[NM_COUNT(rewound)][TEXT_SIZE], seen[TEXT_SIZE];
    rig_open(NM_EXECUTOR_RESTART, "exec ./changer loop");
    show_after(untouched, NULL);
    for (size_t i = 0; i < count; i++) {
        show_after(changed[i], changes[i]);
        assert_string_not_equal(changed[i], untouched);
    }
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_FORK; executor++) {
        rig_open(executor, "exec ./changer loop");
        /* Twice, since the second time meets no new page fault. */
        for (size_t i = 0; i < 2 * count; i++) {
            long process = serving_process();
            show_after(seen, changes[i % count]);
            assert_string_equal(seen, changed[i % count]);
            show_after(seen, NULL);
            assert_string_equal(seen, untouched);
            if ((serving_process() != process) != (needs_fork || executor == NM_EXECUTOR_FORK))
                fail_msg("\"%s\" was not undone in the way expected", changes[i % count]);
        }
    }
}

TEST(what_can_be_rewound_is_undone_in_the_same_process)
{
    check_changes(rewound, NM_COUNT(rewound), false);
}

TEST(what_cannot_be_rewound_is_undone_by_a_new_fork)
{
    check_changes(forked, NM_COUNT(forked), true);
}

TEST(memory_that_was_unmapped_is_out_of_reach_and_then_comes_back)
{
    char untouched[TEXT_SIZE], seen[TEXT_SIZE];
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    long process = serving_process();
    show_after(untouched, NULL);
    show_after(seen, "unmap");
    CHECK(strstr(untouched, "rw-:7") && !strstr(seen, ":7 "));
    show_after(seen, NULL);
    assert_string_equal(seen, untouched);
    assert_int_equal(serving_process(), process);
}

TEST(every_model_of_server_is_rewound)
{
    static const char *const scripts[] = { "exec ./changer fork", "exec ./changer thread",
                                           "exec ./changer epoll", "exec ./changer pool" };
    char untouched[TEXT_SIZE], seen[TEXT_SIZE];
    for (size_t i = 0; i < NM_COUNT(scripts); i++) {
        rig_open(NM_EXECUTOR_RESTART, scripts[i]);
        show_after(untouched, NULL);
        rig_open(NM_EXECUTOR_SNAPSHOT, scripts[i]);
        long process = serving_process();
        rig_begin();
        CHECK_BYTES(rig.answer.bytes, "220 hello\r\n");
        for (size_t change = 0; change < NM_COUNT(rewound); change++)
            if (strstr("global heap thread_local open create thread", rewound[change]))
                assert_string_equal(rig_say("%s", rewound[change]), "200 ok");
        assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
        show_after(seen, NULL);
        assert_string_equal(seen, untouched);
        assert_int_equal(serving_process(), process);
    }
}

/* Slots */

static void save(size_t slot)
{
    bool saved;
    CHECK_OK(nm_target_save(rig.target, slot, &saved, &err));
    CHECK(saved);
}

static void resume(size_t slot)
{
    bool resumed;
    CHECK_OK(nm_target_resume(rig.target, slot, &resumed, &err));
    CHECK(resumed);
}

static void check_slot(size_t slot, const char *expected)
{
    resume(slot);
    assert_string_equal(rig_say("show"), expected);
    rig_say("global");
    rig_say("offset");
    rig_say("overwrite X");
    rig_say("create litter");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(each_slot_keeps_its_own_memory_offsets_and_files)
{
    static const char *const steps[] = { "global",       "offset",      "create one",  "hold open",
                                         "overwrite ab", "enter inner", "append more", "delete",
                                         "root",         "limit" };
    char expected[NM_COUNT(steps)][TEXT_SIZE];
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_FORK; executor++) {
        rig_open(executor, "exec ./changer fork");
        rig_begin();
        for (size_t slot = 0; slot < NM_COUNT(steps); slot++) {
            assert_string_equal(rig_say("%s", steps[slot]), "200 ok");
            ask(expected[slot], "show");
            save(slot);
            resume(slot);
        }
        rig_end();
        for (size_t turn = 0; turn < 3 * NM_COUNT(steps); turn++)
            check_slot(turn * 5 % NM_COUNT(steps), expected[turn * 5 % NM_COUNT(steps)]);
    }
}

TEST(a_file_that_a_slot_holds_open_is_found_again_after_it_was_put_back)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    rig_begin();
    rig_say("hold open");
    rig_say("overwrite ab");
    save(0);
    for (int turn = 0; turn < 3; turn++) {
        rig_begin();
        CHECK(!strstr(rig_say("show"), " open:"));
        rig_end();
        resume(0);
        rig_say("overwrite cd");
        CHECK(strstr(rig_say("show"), " open:100644=abcd "));
        rig_end();
    }
}

TEST(a_slot_can_be_replaced_from_a_session_that_it_resumed)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./changer thread");
    size_t last = nm_target_slots(rig.target) - 1;
    bool resumed;
    CHECK_OK(nm_target_resume(rig.target, last, &resumed, &err));
    CHECK(!resumed);
    rig_begin();
    for (int i = 0; i < 20; i++) {
        rig_say("global");
        save(last);
        resume(last);
    }
    CHECK(strstr(rig_say("show"), "memory 20 "));
}

TEST(time_and_chance_repeat_and_sleeps_take_none)
{
    char first[TEXT_SIZE];
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    rig_begin();
    ask(first, "chance");
    CHECK(strstr(first, "3600 seconds later") == first);
    assert_string_not_equal(rig_say("chance"), first);
    rig_end();
    rig_begin();
    assert_string_equal(rig_say("chance"), first);
}

TEST(a_bad_address_in_a_system_call_is_an_error_and_no_crash)
{
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    rig_begin();
    assert_string_equal(rig_say("bad_address"), "3 Bad address");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

RUN_RIG_TESTS(RIG_CASE(what_can_be_rewound_is_undone_in_the_same_process),
              RIG_CASE(what_cannot_be_rewound_is_undone_by_a_new_fork),
              RIG_CASE(memory_that_was_unmapped_is_out_of_reach_and_then_comes_back),
              RIG_CASE(every_model_of_server_is_rewound),
              RIG_CASE(each_slot_keeps_its_own_memory_offsets_and_files),
              RIG_CASE(a_file_that_a_slot_holds_open_is_found_again_after_it_was_put_back),
              RIG_CASE(a_slot_can_be_replaced_from_a_session_that_it_resumed),
              RIG_CASE(time_and_chance_repeat_and_sleeps_take_none),
              RIG_CASE(a_bad_address_in_a_system_call_is_an_error_and_no_crash))
