#include "check.h"

#include "base/map.h"
#include "base/rng.h"
#include "plan/marks.h"

static struct nm_arena arena;

/* Table 1 of the SFSNP paper. */
#define DELIVER " rcpt s5 data s6 dot s7 "
#define FIRST_TWO "s0 helo s1 mail s2" DELIVER "quit s8\ns0 ehlo s1 mail s2" DELIVER "quit s8\n"
#define FOR_BOTH_GREETINGS(rest) "s0 helo s1 " rest "quit s8\ns0 ehlo s1 " rest "quit s8\n"
static const char table_1[] = FIRST_TWO FOR_BOTH_GREETINGS("saml s3" DELIVER)
    FOR_BOTH_GREETINGS("soml s4 rcpt s5 rset s1 mail s2" DELIVER)
        FOR_BOTH_GREETINGS("mail s2" DELIVER "rset s1 mail s2" DELIVER);

static struct nm_paths parse(const char *text)
{
    struct nm_paths paths = { 0 };
    CHECK_OK(nm_paths_parse(&paths, "paths", nm_span_of_text(text), &arena, &err));
    return paths;
}

TEST(marks_give_the_papers_figures)
{
    struct nm_paths two = parse(FIRST_TWO), all = parse(table_1);
    CHECK(nm_paths_mark(&two, NM_MARKING_NONE).fuzzed == 12);
    CHECK(nm_paths_mark(&two, NM_MARKING_PAPER).fuzzed == 8);
    CHECK(nm_paths_mark(&two, NM_MARKING_PAIR).fuzzed == 8);
    CHECK(nm_paths_mark(&all, NM_MARKING_NONE).fuzzed == 64);
    CHECK(nm_paths_mark(&all, NM_MARKING_PAIR).fuzzed == 19);
    CHECK(nm_paths_mark(&all, NM_MARKING_PAPER).fuzzed == 32);

    static const size_t by_path[] = { 6, 3, 3, 2, 5, 4, 5, 4 };
    for (size_t i = 0; i < NM_COUNT(by_path); i++) {
        size_t fuzzed = 0;
        for (size_t at = 0; at < all.all.items[i].count; at++)
            fuzzed += all.all.items[i].items[at].fuzz;
        assert_int_equal(fuzzed, by_path[i]);
    }
}

TEST(a_paths_file_may_have_a_bom_crlf_comments_and_blank_lines)
{
    struct nm_paths paths = parse("\xef\xbb\xbf# mine\r\n\r\n a\tgo b # why\r\na go b back a");
    CHECK(paths.all.count == 2 && paths.states.count == 2 && paths.messages.count == 2);
    CHECK(paths.all.items[1].line == 4);
}

TEST(a_bad_path_is_refused_with_its_line)
{
    struct nm_paths paths = { 0 };
    CHECK_FAILS(nm_paths_parse(&paths, "f", NM_SPAN("# none\n"), &arena, &err), "no path");
    CHECK_FAILS(nm_paths_parse(&paths, "f", NM_SPAN("a go b\na go"), &arena, &err), "f:2: a path");
    CHECK_FAILS(nm_paths_parse(&paths, "f", NM_SPAN("alone"), &arena, &err), "f:1: a path");
}

TEST(paths_are_walks_that_take_every_transition_of_a_random_machine)
{
    struct nm_rng rng = { 1 };
    for (int round = 0; round < 200; round++) {
        struct nm_paths paths = { .states.count = nm_rng_between(&rng, 1, 9) };
        struct nm_test_path transitions = { 0 };
        /* A transition leaves only a state that an earlier one enters, so all can be reached. */
        for (size_t i = 0, count = nm_rng_below(&rng, 40); i < count; i++) {
            size_t from = i == 0 ? 0 : transitions.items[nm_rng_below(&rng, i)].to;
            NM_ARENA_PUSH(&arena, transitions,
                          (struct nm_path_step){ from, i, nm_rng_below(&rng, paths.states.count) });
        }
        nm_paths_cover(&paths, &transitions, 0, &arena);

        struct nm_map taken = { 0 };
        for (size_t i = 0; i < paths.all.count; i++) {
            const struct nm_test_path *path = &paths.all.items[i];
            for (size_t at = 0; at < path->count; at++) {
                const struct nm_path_step *step = &path->items[at];
                CHECK(step->from == (at == 0 ? 0 : step[-1].to));
                CHECK(nm_path_step_key(step) ==
                      nm_path_step_key(&transitions.items[step->message]));
                nm_map_add(&taken, step->message);
            }
        }
        assert_int_equal(taken.count, transitions.count);
        nm_map_free(&taken);
    }
}

RUN_TESTS(CASE(marks_give_the_papers_figures),
          CASE(a_paths_file_may_have_a_bom_crlf_comments_and_blank_lines),
          CASE(a_bad_path_is_refused_with_its_line),
          CASE(paths_are_walks_that_take_every_transition_of_a_random_machine))
