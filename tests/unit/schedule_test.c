#include "plan/schedule.h"
#include "plan/test_file.h"
#include "unit/check.h"

/* A session in which each message draws the next of these codes, after a greeting of 220. */
static uint32_t add_session(struct nm_schedule *schedule, const char *name, const char *codes)
{
    struct nm_visit visits[8];
    struct nm_entry entry = { .name = name, .visits = visits, .merit = NM_MERIT_VALID };
    uint32_t from = nm_machine_state(&schedule->machine, "220", NM_SPAN(""));
    for (size_t at = 0; at < strlen(codes); at += 4) {
        char code[4] = { codes[at], codes[at + 1], codes[at + 2] };
        uint32_t to = nm_machine_state(&schedule->machine, code, NM_SPAN(""));
        visits[entry.length++] = (struct nm_visit){ 0, from, to, .invalid = code[0] == '5' };
        from = to;
    }
    return nm_corpus_add(&schedule->corpus, &entry);
}

static struct nm_state_record *record_of(struct nm_schedule *schedule, const char *code)
{
    nm_state_selector_update(&schedule->selector, &schedule->corpus, &schedule->machine);
    return &schedule->selector.records[nm_machine_state(&schedule->machine, code, NM_SPAN(""))];
}

TEST(status_codes_have_the_papers_priorities)
{
    struct nm_machine machine = { 0 };
    const char *low[] = { "321", "331", "421", "430", "521", "530" };
    const char *high[] = { "120", "220", "230", "350", "450", "500", "550" };
    for (size_t i = 0; i < NM_COUNT(low); i++)
        CHECK(
            nm_machine_is_low_priority(&machine, nm_machine_state(&machine, low[i], NM_SPAN(""))));
    for (size_t i = 0; i < NM_COUNT(high); i++)
        CHECK(!nm_machine_is_low_priority(&machine,
                                          nm_machine_state(&machine, high[i], NM_SPAN(""))));
    nm_machine_free(&machine);
}

TEST(other_classes_learn_their_priority_from_what_follows)
{
    struct nm_machine machine = { 0 };
    uint32_t stuck = nm_machine_state(&machine, "denied", NM_SPAN(""));
    uint32_t open = nm_machine_state(&machine, "ok", NM_SPAN(""));
    CHECK(!nm_machine_is_low_priority(&machine, stuck));
    for (size_t i = 0; i < 100; i++) {
        CHECK(nm_machine_step(&machine, stuck, 0, stuck, false) == (i == 0));
        nm_machine_step(&machine, open, 0, stuck, false);
    }
    CHECK(nm_machine_is_low_priority(&machine, stuck) &&
          !nm_machine_is_low_priority(&machine, open));
    nm_machine_free(&machine);
}

TEST(endless_classes_share_the_last_state)
{
    struct nm_machine machine = { 0 };
    for (size_t i = 0; i < 2 * NM_MAX_REPLY_STATES; i++) {
        const char *name = nm_arena_format(&machine.arena, "id-%zu", i);
        assert_int_equal(nm_machine_state(&machine, name, NM_SPAN("")),
                         NM_MIN(i, NM_MAX_REPLY_STATES - 1));
    }
    nm_machine_free(&machine);
}

TEST(past_the_limit_a_transition_is_listed_only_for_a_new_class)
{
    struct nm_machine machine = { 0 };
    uint32_t old = nm_machine_state(&machine, "old", NM_SPAN(""));
    for (uint32_t message = 0; message < 2 * NM_MAX_REPLY_TRANSITIONS; message++)
        nm_machine_step(&machine, old, message, old, false);
    assert_int_equal(machine.transitions.count, NM_MAX_REPLY_TRANSITIONS);
    nm_machine_step(&machine, old, 0, old, false);
    assert_int_equal(machine.transitions.items[0].hits, 2);
    uint32_t late = nm_machine_state(&machine, "late", NM_SPAN(""));
    CHECK(nm_machine_step(&machine, old, 0, late, false));
    CHECK(!nm_machine_step(&machine, old, 1, late, false));
    assert_int_equal(machine.states.items[late].hits, 2);
    nm_machine_free(&machine);
}

TEST(the_optimal_sequence_has_the_shortest_pre_lead_and_then_the_fittest_post_end)
{
    struct nm_schedule *schedule = nm_schedule_new(1);
    add_session(schedule, "long", "331 331 230 250 250");
    add_session(schedule, "refused", "331 230 250 530 530");
    uint32_t best = add_session(schedule, "best", "331 230 250 257 530");
    assert_int_equal(record_of(schedule, "230")->optimal.entry, best);
    assert_int_equal(record_of(schedule, "230")->optimal.step, 2);
    nm_schedule_free(schedule);
}

TEST(refused_messages_get_few_selections_but_some)
{
    struct nm_schedule *schedule = nm_schedule_new(1);
    struct nm_rng rng = { 1 };
    for (size_t i = 0; i < 9; i++)
        add_session(schedule, "refused", "500");
    uint32_t accepted = add_session(schedule, "accepted", "200");
    size_t refused = 0;
    for (size_t i = 0; i < 1000; i++)
        refused += nm_schedule_choose(schedule, NM_CHOOSE_STATE, &rng).entry != accepted;
    assert_in_range(refused, 100, 250);
    nm_schedule_free(schedule);
}

TEST(each_group_selects_its_own_states)
{
    for (enum nm_selector_group group = 0; group <= NM_GROUP_LOW_PRIORITY; group++) {
        struct nm_schedule *schedule = nm_schedule_new(1);
        struct nm_rng rng = { 1 };
        schedule->selector.states_by = group;
        add_session(schedule, "a", "530 230 250");
        for (size_t i = 0; i < 300; i++)
            nm_schedule_choose(schedule, NM_CHOOSE_STATE, &rng);
        const uint64_t expected[] = { 0, 100, 300 };
        assert_int_equal(record_of(schedule, "530")->selections, expected[group]);
        nm_schedule_free(schedule);
    }
}

TEST(the_test_file_brings_back_the_optimal_sequence_and_the_counts)
{
    struct nm_schedule *first = nm_schedule_new(1), *second = nm_schedule_new(1);
    add_session(first, "<b>&", "331 331 230 250");
    record_of(first, "230")->selections = 9;
    struct nm_buffer text = { 0 };
    nm_test_file_write(&first->selector, &first->corpus, &first->machine, &text);
    CHECK(strstr(nm_buffer_text(&text), "<b>") == NULL);

    CHECK_OK(nm_test_file_read(&second->selector, &second->machine, nm_buffer_span(&text), &err));
    nm_buffer_clear(&text);
    nm_test_file_write(&second->selector, &second->corpus, &second->machine, &text);
    CHECK(strstr(nm_buffer_text(&text), "<SelectedNum>9<") != NULL);
    add_session(second, "shorter", "230 250");
    uint32_t remembered = add_session(second, "<b>&", "331 331 230 250");
    assert_int_equal(record_of(second, "230")->optimal.entry, remembered);
    assert_int_equal(record_of(second, "230")->selections, 9);
    CHECK_FAILS(nm_test_file_read(&second->selector, &second->machine,
                                  NM_SPAN("<!DOCTYPE a [<!ENTITY b 'c'>]><a/>"), &err),
                "line 1");
    nm_buffer_free(&text);
    nm_schedule_free(first);
    nm_schedule_free(second);
}

TEST(weights_follow_gain_for_cost_within_bounds)
{
    enum { FRUITFUL, BARREN, DEAR, CHOICES };
    struct nm_yield yields[CHOICES] = { 0 };
    for (size_t i = 0; i < 1000; i++) {
        nm_yield_record(&yields[FRUITFUL], 10, 0.1);
        nm_yield_record(&yields[BARREN], 10, 0);
        nm_yield_record(&yields[DEAR], 100, 0.1);
    }
    double weights[CHOICES] = { 1, 1, 1 };
    nm_yield_weigh(yields, weights, CHOICES);
    CHECK(weights[FRUITFUL] > 5 * weights[DEAR] && weights[FRUITFUL] > 5 * weights[BARREN]);
    CHECK(weights[BARREN] >= 0.2);
}

RUN_TESTS(CASE(status_codes_have_the_papers_priorities),
          CASE(other_classes_learn_their_priority_from_what_follows),
          CASE(endless_classes_share_the_last_state),
          CASE(past_the_limit_a_transition_is_listed_only_for_a_new_class),
          CASE(the_optimal_sequence_has_the_shortest_pre_lead_and_then_the_fittest_post_end),
          CASE(refused_messages_get_few_selections_but_some),
          CASE(each_group_selects_its_own_states),
          CASE(the_test_file_brings_back_the_optimal_sequence_and_the_counts),
          CASE(weights_follow_gain_for_cost_within_bounds))
