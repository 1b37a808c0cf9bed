#include "check.h"
#include "judging.h"

#include "rules/svcov.h"

enum { RULES = 6, ROUNDS = 150 };

/* Rule n is violated by a message whose nth byte is not zero, so a test knows what it violates. */
static const char six_flags[] =
    "protocol flags over udp 1\n"
    "message set { a: u8 = 0 b: u8 = 0 c: u8 = 0 d: u8 = 0 e: u8 = 0 f: u8 = 0 }\n"
    "rule a \"-\" a == 0  rule b \"-\" b == 0  rule c \"-\" c == 0\n"
    "rule d \"-\" d == 0  rule e \"-\" e == 0  rule f \"-\" f == 0\n";

/* Judges a random session of up to three messages, and gives the rules it violates, as bits. */
static unsigned judge_random_test(struct judging *judging, struct nm_rng *rng, bool valid)
{
    uint8_t bytes[3][RULES + 1];
    size_t messages = nm_rng_between(rng, 1, 3);
    unsigned violated = 0;
    for (size_t i = 0; i < messages; i++) {
        for (size_t rule = 0; rule < RULES; rule++) {
            bytes[i][rule] = !valid && nm_rng_one_in(rng, 8);
            violated |= (unsigned)bytes[i][rule] << rule;
        }
        bytes[i][RULES] = '|';
    }
    judging_talk(judging, nm_span_of(bytes, messages * sizeof bytes[0]));
    return violated;
}

TEST(no_tests_and_valid_tests_cover_nothing)
{
    struct judging judging;
    struct nm_svcov svcov;
    struct nm_rng rng = { 1 };
    judging_open(&judging, six_flags);
    nm_svcov_init(&svcov, judging.protocol);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(svcov.covered == 0 && svcov.violated == 0);
        judge_random_test(&judging, &rng, true);
        nm_svcov_add(&svcov, &judging.judge);
    }
    CHECK(svcov.valid_tests == ROUNDS);
    nm_svcov_free(&svcov);
    judging_close(&judging);
}

TEST(coverage_never_falls_and_equals_a_plain_reading_of_the_algorithm)
{
    struct judging judging;
    struct nm_rng rng = { 2 };
    judging_open(&judging, six_flags);
    for (int round = 0; round < ROUNDS; round++) {
        struct nm_svcov svcov;
        nm_svcov_init(&svcov, judging.protocol);
        size_t k = svcov.most_violations = round % 2 == 0 ? 1 : nm_rng_between(&rng, 1, 3);
        uint64_t j = svcov.least_tests = round % 2 == 0 ? 1 : nm_rng_between(&rng, 1, 3);
        uint64_t covering_tests[RULES] = { 0 };
        unsigned ever_violated = 0;
        for (size_t left = nm_rng_below(&rng, 25); left > 0; left--) {
            unsigned violated = judge_random_test(&judging, &rng, false);
            size_t before = svcov.covered, covered = 0;
            bool gained = nm_svcov_add(&svcov, &judging.judge);
            ever_violated |= violated;
            for (size_t rule = 0; rule < RULES; rule++) {
                covering_tests[rule] +=
                    (violated >> rule & 1) && (size_t)__builtin_popcount(violated) <= k;
                covered += covering_tests[rule] >= j;
            }
            CHECK(svcov.covered == covered && covered >= before && gained == (covered > before));
            CHECK(svcov.violated == (size_t)__builtin_popcount(ever_violated));
        }
        nm_svcov_free(&svcov);
    }
    judging_close(&judging);
}

TEST(each_gap_gets_one_of_the_four_causes)
{
    static const char description[] =
        "protocol p over tcp 1\n"
        "message put { command \"PUT\" \" \" a: decimal \" \" b: decimal \" \" c: decimal eol }\n"
        "message get { command \"GET\" \" \" d: decimal eol }\n"
        "rule small-a \"-\" a < 5  rule tiny-b \"-\" b < 2  rule small-c \"-\" c < 5\n"
        "rule modest-a \"-\" a < 50 implied by small-a\n"
        "rule small-d \"-\" d < 5  rule short \"-\" when put: size(message) < 99\n";
    static const char *const tests[] = { "PUT 0 0 0\r\n", "PUT 5 0 0\r\n", "PUT 60 2 5\r\n",
                                         "PUT 0 2 5\r\n" };
    static const char *const causes[] = { "",
                                          "violated only together with small-c",
                                          "violated only together with tiny-b",
                                          "implied by small-a",
                                          "vacuous in every valid input",
                                          "not reached yet" };
    struct judging judging;
    struct nm_svcov svcov;
    struct nm_arena arena = { 0 };
    judging_open(&judging, description);
    nm_svcov_init(&svcov, judging.protocol);
    for (size_t i = 0; i < NM_COUNT(tests); i++) {
        judging_talk(&judging, nm_span_of_text(tests[i]));
        nm_svcov_add(&svcov, &judging.judge);
    }
    for (size_t i = 0; i < NM_COUNT(causes); i++)
        assert_string_equal(nm_svcov_cause(&svcov, &judging.protocol->rules[i], &arena), causes[i]);
    nm_arena_free(&arena);
    nm_svcov_free(&svcov);
    judging_close(&judging);
}

RUN_TESTS(CASE(no_tests_and_valid_tests_cover_nothing),
          CASE(coverage_never_falls_and_equals_a_plain_reading_of_the_algorithm),
          CASE(each_gap_gets_one_of_the_four_causes))
