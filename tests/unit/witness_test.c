#include "check.h"
#include "judging.h"

#include "plan/suite.h"
#include "rules/witness.h"

/* A binary protocol that uses every kind of predicate, on nested lists and choices. */
static const char parcels[] =
    "protocol parcels over udp 1\n"
    "type option = { tag: u8 = 1  n: u8 := size(value)  value: bytes = \"v\" }\n"
    "type label = { style: u8  text: by style { 1: plain: bytes = \"abc\", 2: code: bytes(4) = "
    "x\"01020304\" } }\n"
    "type part = {\n"
    "    next: u8 := kind(following) else 0  reserved: u8 = 0  length: u16 := size(this)\n"
    "    body: by kind { 1: seal: bytes(2) = \"ok\", 2: options: list of option, 3: label,\n"
    "                    4: codes: list of u16 = [7], other: bytes }\n"
    "}\n"
    "type head = { what: u8 key  first: u8 := kind(parts) else 0 unchecked  flags: u8 = 0  id: u16 "
    "= 9 }\n"
    "message hello { head { what = 1 }  parts: list of part = [seal, options] }\n"
    "message more { head { what = 2  id := sent(hello).id }\n"
    "    parts: list of part = [seal, label]  sum: u32 := crc32(head .. parts) }\n"
    "message bye { head { what = 3 }  parts: list of part = [seal]  pick: u8 = 1 }\n"
    "states { new -> open on hello  open on more  open -> done on bye  final done }\n"
    "rule known \"-\" when unknown: size(message) == 0\n"
    "rule reserved \"-\" reserved == 0\n"
    "rule flags \"-\" for flags: this & 0xf0 == 0\n"
    "rule has-options \"-\" when hello: has(options)\n"
    "rule no-label \"-\" when hello: not has(label)\n"
    "rule seal-first \"-\" when more: first(seal)\n"
    "rule codes-last \"-\" for codes: last(this)\n"
    "rule options-then-label \"-\" when more: options before label\n"
    "rule tags-differ \"-\" for options: unique(tag)\n"
    "rule few-options \"-\" for options: count(option) <= 3\n"
    "rule tag-range \"-\" for option: tag in {1..8, 20}\n"
    "rule wide-tag \"-\" for option if tag == 20: size(value) >= 4\n"
    "rule even-codes \"-\" for codes: size(this) % 2 == 0\n"
    "rule some-codes \"-\" for codes: count(this) > 0\n"
    "rule code-not-zero \"-\" for label if style == 2: code != x\"00000000\"\n"
    "rule pick-offered \"-\" when bye if state in {open}: pick in sent(hello).tag or not "
    "has(sent(hello).tag)\n"
    "rule not-often \"-\" when more: times(more) < 3\n";

struct fixture {
    struct judging judging;
    struct nm_composer composer;
    struct nm_arena arena;
};

static void with_each_protocol(void (*check)(struct fixture *))
{
    const char *const descriptions[] = { "smtp", "ftp", parcels };
    for (size_t i = 0; i < NM_COUNT(descriptions); i++) {
        struct fixture fixture = { 0 };
        judging_open(&fixture.judging, descriptions[i]);
        nm_composer_init(&fixture.composer, fixture.judging.protocol);
        check(&fixture);
        nm_composer_free(&fixture.composer);
        nm_arena_free(&fixture.arena);
        judging_close(&fixture.judging);
    }
}

static void check_valid(struct fixture *fixture, const struct nm_case *test)
{
    judging_send(&fixture->judging, test);
    assert_string_equal(judging_ids(&fixture->judging, NM_RULE_VIOLATED), "");
    CHECK(nm_judge_is_valid(&fixture->judging.judge));
}

static void check_valid_sessions(struct fixture *fixture)
{
    const struct nm_protocol *protocol = fixture->judging.protocol;
    struct nm_composer *composer = &fixture->composer;
    struct nm_rng rng = { 1 };
    for (size_t i = 0; i < protocol->message_count; i++) {
        nm_composer_begin(composer, &fixture->arena, NULL);
        if (!nm_compose_message(composer, &protocol->messages[i]))
            fail_msg("no valid session carries %s", protocol->messages[i].name);
        nm_compose_suffix(composer);
        CHECK(protocol->states[composer->session.state].final);
        check_valid(fixture, &composer->test);

        nm_composer_begin(composer, &fixture->arena, &rng);
        nm_compose_wander(composer, 6);
        CHECK(composer->test.steps.count > 0);
        check_valid(fixture, &composer->test);
    }
}

TEST(every_message_has_a_valid_session_and_varied_ones_are_valid_too)
{
    with_each_protocol(check_valid_sessions);
}

TEST(the_suffix_ends_even_where_a_message_reads_back_as_another)
{
    struct fixture fixture = { 0 };
    judging_open(&fixture.judging, "protocol p over tcp 1\n"
                                   "message any { text = \"STAY\" eol }\n"
                                   "message stay { command \"STAY\" eol }\n"
                                   "states { here -> there on any  here on stay }\n");
    nm_composer_init(&fixture.composer, fixture.judging.protocol);
    nm_composer_begin(&fixture.composer, &fixture.arena, NULL);
    nm_compose_suffix(&fixture.composer);
    CHECK(fixture.composer.session.state == 0 && fixture.composer.test.steps.count <= 2);
    nm_composer_free(&fixture.composer);
    nm_arena_free(&fixture.arena);
    judging_close(&fixture.judging);
}

static void check_witnesses(struct fixture *fixture)
{
    const struct nm_protocol *protocol = fixture->judging.protocol;
    for (size_t i = 0; i < protocol->rule_count; i++) {
        const struct nm_rule *rule = &protocol->rules[i];
        struct nm_witnesses witnesses = { 0 };
        nm_witnesses_find(&fixture->composer, rule, 3, 0, &fixture->arena, &witnesses);
        if (witnesses.count == 0)
            fail_msg("%s has no witness", rule->id);
        for (size_t at = 0; at < witnesses.count && !rule->live; at++) {
            struct nm_witness *witness = &witnesses.items[at];
            CHECK(witness->confirmed || (rule->reads_server && at > 0));
            if (!witness->confirmed)
                continue;
            judging_send(&fixture->judging, &witness->test);
            assert_string_equal(judging_ids(&fixture->judging, NM_RULE_VIOLATED), rule->id);
            CHECK(!fixture->judging.judge.obscured);
            witness->test.steps.count = witness->step;
            check_valid(fixture, &witness->test);
        }
    }
}

TEST(every_rule_has_witnesses_that_are_valid_up_to_the_step_that_breaks_it_alone)
{
    with_each_protocol(check_witnesses);
}

static void check_effort(struct fixture *fixture)
{
    struct nm_composer *composer = &fixture->composer;
    struct nm_witnesses all = { 0 }, some = { 0 };
    nm_witnesses_find_all(composer, 6, UINT32_MAX, 0, &fixture->arena, &all);
    uint64_t whole = composer->effort;
    nm_witnesses_find_all(composer, 6, whole / 4, 0, &fixture->arena, &some);
    CHECK(composer->effort - whole < whole / 2);
    CHECK(some.count > 0 && some.count < all.count);
}

TEST(the_search_for_all_witnesses_keeps_to_the_effort_that_it_is_given)
{
    with_each_protocol(check_effort);
}

static struct nm_witnesses witnesses_of(struct fixture *fixture, const char *id)
{
    struct nm_witnesses witnesses = { 0 };
    const struct nm_rule *rule = fixture->judging.protocol->rules;
    while (strcmp(rule->id, id) != 0)
        rule++;
    nm_witnesses_find(&fixture->composer, rule, 4, 0, &fixture->arena, &witnesses);
    return witnesses;
}

static size_t size_in(const struct nm_witness *witness, const char *field)
{
    return nm_node_size(nm_node_find(witness->test.steps.items[witness->step].root, field));
}

static void check_variety(struct fixture *fixture)
{
    if (strcmp(fixture->judging.protocol->name, "smtp") != 0)
        return;
    struct nm_witnesses domains = witnesses_of(fixture, "domain-size");
    CHECK(domains.count >= 2);
    assert_int_equal(size_in(&domains.items[0], "domain"), 256);
    struct nm_witnesses locals = witnesses_of(fixture, "local-part-size");
    assert_int_equal(size_in(&locals.items[0], "local"), 65);
    assert_in_range(size_in(&locals.items[1], "local"), 100, 256);
    /* DATA, BDAT and BDAT LAST, in each of three states. */
    assert_int_equal(witnesses_of(fixture, "content-after-rcpt").count, 9);
}

TEST(witnesses_lie_just_past_a_limit_and_far_past_it_and_in_each_forbidding_state)
{
    with_each_protocol(check_variety);
}

static void check_suite(struct fixture *fixture)
{
    const struct nm_protocol *protocol = fixture->judging.protocol;
    struct nm_paths paths;
    CHECK_OK(nm_suite_paths(protocol, NULL, NM_SPAN(""), &fixture->arena, &paths, &err));
    nm_paths_mark(&paths, NM_MARKING_PAIR);
    struct nm_suite *suite = nm_suite_new(protocol, &paths);
    bool *fuzzed = NM_NEW(&fixture->arena, bool, protocol->message_count + 1);
    for (size_t i = 0; i < nm_suite_size(suite); i++) {
        struct nm_suite_case made = nm_suite_case(suite, i, &fixture->arena);
        fuzzed[made.test.steps.items[made.step].message->index] = true;
        if (i % 7 != 0)
            continue;
        judging_send(&fixture->judging, &made.test);
        CHECK(made.rule == NULL || made.rule->reads_server ||
              (fixture->judging.judge.outcomes[made.rule->index] & NM_RULE_VIOLATED) != 0);
        made.test.steps.count = made.step;
        check_valid(fixture, &made.test);
    }
    for (size_t i = 0; i < protocol->message_count; i++)
        if (!fuzzed[i])
            fail_msg("the suite never fuzzes %s", protocol->messages[i].name);
    nm_suite_free(suite);
}

TEST(the_suite_fuzzes_every_message_after_a_valid_prefix)
{
    with_each_protocol(check_suite);
}

RUN_TESTS(CASE(the_suffix_ends_even_where_a_message_reads_back_as_another),
          CASE(every_message_has_a_valid_session_and_varied_ones_are_valid_too),
          CASE(every_rule_has_witnesses_that_are_valid_up_to_the_step_that_breaks_it_alone),
          CASE(witnesses_lie_just_past_a_limit_and_far_past_it_and_in_each_forbidding_state),
          CASE(the_search_for_all_witnesses_keeps_to_the_effort_that_it_is_given),
          CASE(the_suite_fuzzes_every_message_after_a_valid_prefix))
