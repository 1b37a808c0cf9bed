#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/rng.h"
#include "base/text.h"
#include "unit/check.h"

TEST(refused_read_leaves_the_cursor_in_place)
{
    struct nm_cursor cursor = { NM_SPAN("QUIT"), 1 };
    struct nm_span span;
    CHECK(!nm_cursor_take(&cursor, 4, &span));
    CHECK(!nm_cursor_take(&cursor, SIZE_MAX, &span));
    CHECK(nm_cursor_take(&cursor, 3, &span));
    CHECK_BYTES(span, "UIT");
}

TEST(a_saved_line_may_end_with_a_cr_alone)
{
    struct nm_cursor cursor = nm_cursor_over(NM_SPAN("a\r\rb\r\nc\nd\r"));
    struct nm_buffer joined = { 0 };
    for (struct nm_span line; nm_cursor_saved_line(&cursor, &line);) {
        nm_buffer_add(&joined, line);
        nm_buffer_add_byte(&joined, '|');
    }
    CHECK_BYTES(nm_buffer_span(&joined), "a||b|c|d|");
    nm_buffer_free(&joined);
}

TEST(lines_end_with_lf_crlf_or_nothing)
{
    struct nm_cursor cursor = nm_cursor_over(NM_SPAN("a\r\n\nb"));
    const char *expected[] = { "a", "", "b" };
    struct nm_span line;
    for (size_t i = 0; i < NM_COUNT(expected); i++)
        CHECK(nm_cursor_line(&cursor, &line) && nm_span_equal(line, nm_span_of_text(expected[i])));
    CHECK(!nm_cursor_line(&cursor, &line));
}

TEST(numbers_stop_at_64_bits)
{
    uint64_t number;
    CHECK(nm_span_to_number(NM_SPAN("18446744073709551615"), 10, &number) && number == UINT64_MAX);
    CHECK(!nm_span_to_number(NM_SPAN("18446744073709551616"), 10, &number));
    CHECK(!nm_span_to_number(NM_SPAN("1a"), 10, &number));
    CHECK(!nm_span_to_number(NM_SPAN(""), 10, &number));
}

TEST(escaped_bytes_are_printable_and_come_back)
{
    struct nm_rng rng = { 1 };
    struct nm_buffer text = { 0 }, back = { 0 };
    for (size_t round = 0; round < 200; round++) {
        uint8_t bytes[64];
        nm_rng_fill(&rng, bytes, sizeof bytes);
        text.size = back.size = 0;
        nm_text_escape(&text, nm_span_of(bytes, sizeof bytes));
        for (size_t i = 0; i < text.size; i++)
            assert_in_range(text.bytes[i], ' ', '~');
        size_t bad_at;
        CHECK(nm_text_unescape(&back, nm_buffer_span(&text), &bad_at));
        CHECK(nm_span_equal(nm_buffer_span(&back), nm_span_of(bytes, sizeof bytes)));
    }
    nm_buffer_free(&text);
    nm_buffer_free(&back);
}

TEST(no_control_code_reaches_a_terminal)
{
    struct nm_buffer text = { 0 };
    nm_text_printable(&text, NM_SPAN("\x1b[2J \xc2\x9b \xc3\xa9 \xc0\x80\r\n"));
    CHECK_BYTES(nm_buffer_span(&text), "\\x1b[2J \\xc2\\x9b \xc3\xa9 \\xc0\\x80\\r\n");
    nm_buffer_clear(&text);
    nm_text_printable(&text, nm_span_of((const uint8_t[]){ 0xe2, 0x80, 0xae }, 3));
    CHECK_BYTES(nm_buffer_span(&text), "\\xe2\\x80\\xae");
    nm_buffer_free(&text);
}

TEST(suggestions_are_near_or_absent)
{
    struct nm_suggestion near = { .typed = "fzuz" }, far = { .typed = "launch" };
    const char *names[] = { "gen", "fuzz", "plan" };
    for (size_t i = 0; i < NM_COUNT(names); i++) {
        nm_suggestion_offer(&near, names[i]);
        nm_suggestion_offer(&far, names[i]);
    }
    assert_string_equal(near.best, "fuzz");
    assert_null(far.best);
}

TEST(a_reset_arena_hands_out_the_same_memory_zeroed)
{
    struct nm_arena arena = { 0 };
    uint8_t *last[2];
    for (size_t round = 0; round < 2; round++) {
        nm_arena_reset(&arena);
        for (size_t size = 1; size < 100000; size *= 3) {
            last[round] = nm_arena_alloc(&arena, size, 1);
            CHECK(last[round][size - 1] == 0);
            memset(last[round], 1, size);
        }
    }
    assert_ptr_equal(last[0], last[1]);
    nm_arena_free(&arena);
}

TEST(a_map_keeps_every_key_as_it_grows)
{
    struct nm_map map = { 0 };
    for (uint64_t key = 0; key < 1000; key++)
        *nm_map_at(&map, key << 32) = key;
    for (uint64_t key = 0; key < 1000; key++)
        assert_int_equal(*nm_map_at(&map, key << 32), key);
    CHECK(map.count == 1000 && nm_map_find(&map, 1) == NULL && !nm_map_add(&map, 0));
    nm_map_free(&map);
}

TEST(a_weight_of_zero_is_never_drawn)
{
    struct nm_rng rng = { 1 };
    const double weights[] = { 0, 1, 0, 3, 0 };
    size_t drawn[NM_COUNT(weights)] = { 0 };
    for (size_t i = 0; i < 4000; i++)
        drawn[nm_rng_weighted(&rng, weights, NM_COUNT(weights))]++;
    assert_int_equal(drawn[1] + drawn[3], 4000);
    assert_in_range(drawn[3], 2850, 3150);
    assert_int_equal(nm_rng_weighted(&rng, weights, 1), 1);
}

TEST(a_file_is_read_up_to_its_limit_and_no_further)
{
    char *path = nm_format("%s/a file", scratch_folder());
    struct nm_buffer content = { 0 };
    CHECK_OK(nm_file_write(path, NM_SPAN("12345"), &err));
    CHECK_OK(nm_file_read(path, 5, &content, &err));
    CHECK_BYTES(nm_buffer_span(&content), "12345");
    CHECK_FAILS(nm_file_read(path, 4, &content, &err), "limit of 4 bytes");
    CHECK_FAILS(nm_file_read("/dev/zero", 4, &content, &err), "limit of 4 bytes");
    nm_buffer_free(&content);
    free(path);
}

RUN_TESTS(CASE(refused_read_leaves_the_cursor_in_place), CASE(lines_end_with_lf_crlf_or_nothing),
          CASE(a_saved_line_may_end_with_a_cr_alone), CASE(numbers_stop_at_64_bits),
          CASE(escaped_bytes_are_printable_and_come_back), CASE(no_control_code_reaches_a_terminal),
          CASE(suggestions_are_near_or_absent),
          CASE(a_reset_arena_hands_out_the_same_memory_zeroed),
          CASE(a_map_keeps_every_key_as_it_grows), CASE(a_weight_of_zero_is_never_drawn),
          CASE(a_file_is_read_up_to_its_limit_and_no_further))
