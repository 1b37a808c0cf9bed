#include "mutate/bytes.h"
#include "unit/check.h"

TEST(a_dictionary_reads_as_people_save_it)
{
    struct nm_words words = { 0 };
    struct nm_span text =
        NM_SPAN("\xef\xbb\xbf# verbs\r\n\r\n  a=\"SITE\"  \r\nb@1 = \"\\x00\\\"\"\r\n"
                "\"SITE\"\r\n\"last\"");
    CHECK_OK(nm_words_parse(&words, "words", text, &err));
    CHECK(words.list.count == 3);
    CHECK_BYTES(words.list.items[0], "SITE");
    CHECK_BYTES(words.list.items[1], "\0\"");
    CHECK_BYTES(words.list.items[2], "last");
    nm_words_free(&words);
}

TEST(a_bad_dictionary_line_is_skipped)
{
    struct nm_words words = { 0 };
    CHECK_OK(nm_words_parse(&words, "w", NM_SPAN("\"a\"\nSITE\n\"\n\"\\q\"\n\"b\""), &err));
    CHECK(words.list.count == 2);
    CHECK_BYTES(words.list.items[1], "b");
    CHECK_FAILS(nm_words_parse(&words, "w", NM_SPAN("\xff\xfe\"\0"), &err), "UTF-16");
    nm_words_free(&words);
}

static void (*const changes[])(struct nm_bytes_edit *) = {
    nm_bytes_flip,     nm_bytes_arithmetic, nm_bytes_interesting, nm_bytes_dictionary,
    nm_bytes_havoc,    nm_bytes_splice,     nm_bytes_troublesome, nm_bytes_text_number,
    nm_bytes_long_run, nm_bytes_token,
};

TEST(every_change_mostly_changes_and_stays_within_the_limit)
{
    enum { ROUNDS = 200 };
    static uint8_t largest[NM_MAX_VALUE_SIZE];
    const struct nm_span starts[] = { NM_SPAN(""), NM_SPAN("a"), NM_SPAN("CHMOD 644 dir/file"),
                                      nm_span_of(largest, sizeof largest) };
    struct nm_words words[NM_WORD_SOURCES] = { 0 };
    nm_words_add(&words[NM_WORDS_BINARY], NM_SPAN("word"));
    struct nm_buffer value = { 0 };
    struct nm_rng rng = { 1 };
    struct nm_bytes_edit edit = { &value, &rng, words, NM_SPAN("donor") };
    for (size_t change = 0; change < NM_COUNT(changes); change++) {
        size_t changed = 0;
        for (size_t round = 0; round < ROUNDS; round++) {
            struct nm_span start = starts[round % NM_COUNT(starts)];
            nm_buffer_replace(&value, 0, SIZE_MAX, start);
            changes[change](&edit);
            CHECK(value.size <= NM_MAX_VALUE_SIZE);
            changed += !nm_span_equal(nm_buffer_span(&value), start);
        }
        CHECK(changed > ROUNDS / 2);
    }
    nm_buffer_free(&value);
    nm_words_free(&words[NM_WORDS_BINARY]);
}

TEST(a_value_can_be_repeated_into_itself)
{
    struct nm_buffer value = { 0 };
    struct nm_bytes_edit edit = { .value = &value };
    nm_buffer_add_text(&value, "<ab>");
    nm_bytes_repeat(&edit, 1, nm_span_slice(nm_buffer_span(&value), 1, 2), 3);
    CHECK_BYTES(nm_buffer_span(&value), "<abababab>");
    nm_bytes_put(&edit, 1, 8, nm_span_slice(nm_buffer_span(&value), 8, 2));
    CHECK_BYTES(nm_buffer_span(&value), "<b>>");
    nm_buffer_free(&value);
}

RUN_TESTS(CASE(a_dictionary_reads_as_people_save_it), CASE(a_bad_dictionary_line_is_skipped),
          CASE(every_change_mostly_changes_and_stays_within_the_limit),
          CASE(a_value_can_be_repeated_into_itself))
