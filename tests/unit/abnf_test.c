#include "check.h"

#include "protocol/abnf.h"

#include <regex.h>

static struct nm_arena arena;

static const struct nm_abnf_syntax *try_compile(const char *text, struct nm_abnf_error *error)
{
    size_t used;
    nm_arena_reset(&arena);
    struct nm_abnf *grammar = nm_abnf_new(&arena);
    if (!nm_abnf_add(grammar, nm_span_of_text(text), &used, error) ||
        !nm_abnf_check(grammar, error))
        return NULL;
    return nm_abnf_compile(grammar, NM_SPAN("top"), error);
}

static const struct nm_abnf_syntax *compile(const char *text)
{
    struct nm_abnf_error error;
    const struct nm_abnf_syntax *syntax = try_compile(text, &error);
    if (syntax == NULL)
        fail_msg("%s: %s", text, error.text);
    return syntax;
}

static const char mailbox[] = "top = atom *(\".\" atom) \"@\" label *(\".\" label)\n"
                              "atom = 1*(ALPHA / DIGIT)\n"
                              "label = ALPHA [*61(ALPHA / \"-\") ALPHA]\n";

TEST(each_construct_matches_what_the_rfc_says)
{
    static const struct {
        const char *grammar, *yes, *no;
    } cases[] = {
        { "top = \"abc\"", "aBC", "ab" },
        { "top = %s\"abc\"", "abc", "aBc" },
        { "top = %x41.42 %d48-57 %b1000011", "AB7C", "ab7C" },
        { "top = 2*3DIGIT", "123", "1234" },
        { "top = 2DIGIT [\"x\"]", "12", "1x" },
        { "top = *\"a\"", "", "b" },
        { "top = \"a\" \"b\" / \"c\"", "c", "ac" },
        { "top = \"a\" ; first\r\nTOP =/ \"b\" # second", "b", "ab" },
        { "  top = one\n  / two\none = \"1\" two = \"}\"", "}", "12" },
        { "top = \"(\" *top \")\"", "((())())", "(()" },
        { "top = top \"a\" / \"b\"", "baa", "aab" },
        { "top = *(*\"a\") \"b\"", "aaab", "aaa" },
    };
    for (size_t i = 0; i < NM_COUNT(cases); i++) {
        const struct nm_abnf_syntax *syntax = compile(cases[i].grammar);
        if (!nm_abnf_matches(syntax, nm_span_of_text(cases[i].yes)) ||
            nm_abnf_matches(syntax, nm_span_of_text(cases[i].no)))
            fail_msg("%s", cases[i].grammar);
    }
}

TEST(errors_give_the_place_and_the_cause)
{
    static const struct {
        const char *grammar, *rest, *words;
    } cases[] = {
        { "top = DIGITS", "DIGITS", "no ABNF rule is named DIGITS" },
        { "top = (\"a\" next = \"b\"", "next = \"b\"", "expected ')'" },
        { "top = \"a\" | \"b\"", "| \"b\"", "'/'" },
        { "top = <any text>", "<any text>", "prose" },
        { "top = \"a", "", "closing quote" },
        { "top = %x100", "", "0 to 255" },
        { "top = 3*2DIGIT", "DIGIT", "least count" },
        { "top = \"a\" top = \"b\"", "top = \"b\"", "defined twice" },
        { "top =/ \"a\"", "top =/ \"a\"", "not defined yet" },
        { "top = \"a\" top", "top = \"a\" top", "never ends" },
        { "top = *BIT \"1\" 30BIT", "top = *BIT \"1\" 30BIT", "too large" },
        { "top = 9999(9999(9999\"\"))", "top = 9999(9999(9999\"\"))", "too large" },
    };
    for (size_t i = 0; i < NM_COUNT(cases); i++) {
        struct nm_abnf_error error;
        CHECK(try_compile(cases[i].grammar, &error) == NULL);
        assert_string_equal((const char *)error.at, cases[i].rest);
        if (strstr(error.text, cases[i].words) == NULL)
            fail_msg("%s: %s", cases[i].grammar, error.text);
    }
}

TEST(matching_agrees_with_posix_expressions)
{
    const struct nm_abnf_syntax *syntax = compile("top = 1*(%x61 / %x61.62) [2*3%x63] *%x62");
    struct nm_rng rng = { 1 };
    regex_t expression;
    CHECK(regcomp(&expression, "^(a|ab)+(c{2,3})?b*$", REG_EXTENDED | REG_NOSUB) == 0);
    for (int i = 0; i < 3000; i++) {
        char text[8] = { 0 };
        for (size_t left = nm_rng_below(&rng, sizeof text); left-- > 0;)
            text[left] = (char)nm_rng_between(&rng, 'a', 'c');
        CHECK(nm_abnf_matches(syntax, nm_span_of_text(text)) ==
              (regexec(&expression, text, 0, NULL, 0) == 0));
    }
    regfree(&expression);
}

TEST(the_longest_matching_start_is_found)
{
    const struct nm_abnf_syntax *syntax = compile("top = 1*DIGIT *(\".\" 1*DIGIT)");
    CHECK(nm_abnf_longest_match(syntax, NM_SPAN("1.22.x")) == 4);
    CHECK(nm_abnf_longest_match(syntax, NM_SPAN("x")) == NM_NOT_FOUND);
}

TEST(generated_text_matches_and_its_near_miss_does_not)
{
    const struct nm_abnf_syntax *syntax = compile(mailbox);
    struct nm_buffer text = { 0 }, miss = { 0 };
    struct nm_rng rng = { 2 };
    for (int i = 0; i < 300; i++) {
        text.size = miss.size = 0;
        nm_abnf_generate(syntax, &rng, &text);
        CHECK(nm_abnf_matches(syntax, nm_buffer_span(&text)));
        CHECK(nm_abnf_near_miss(syntax, nm_buffer_span(&text), &rng, &miss));
        CHECK(!nm_abnf_matches(syntax, nm_buffer_span(&miss)));
        assert_in_range(miss.size, text.size - 1, text.size + 1);
    }
    CHECK(!nm_abnf_near_miss(compile("top = *OCTET"), NM_SPAN("a"), &rng, &miss));
    nm_buffer_free(&text);
    nm_buffer_free(&miss);
}

TEST(a_match_of_any_possible_size_is_made)
{
    const struct nm_abnf_syntax *syntax = compile(mailbox);
    struct nm_buffer text = { 0 };
    struct nm_rng rng = { 3 };
    for (size_t size = 3; size < 600; size++) {
        text.size = 0;
        CHECK(nm_abnf_generate_sized(syntax, NM_SPAN("me@example.org"), size, &rng, &text));
        CHECK(text.size == size && nm_abnf_matches(syntax, nm_buffer_span(&text)));
    }
    text.size = 0;
    CHECK(!nm_abnf_generate_sized(syntax, NM_SPAN(""), 2, &rng, &text));
    CHECK(!nm_abnf_generate_sized(compile("top = *(2DIGIT)"), NM_SPAN(""), 5, &rng, &text));
    CHECK(text.size == 0);
    nm_buffer_free(&text);
}

RUN_TESTS(CASE(each_construct_matches_what_the_rfc_says), CASE(errors_give_the_place_and_the_cause),
          CASE(matching_agrees_with_posix_expressions), CASE(the_longest_matching_start_is_found),
          CASE(generated_text_matches_and_its_near_miss_does_not),
          CASE(a_match_of_any_possible_size_is_made))
