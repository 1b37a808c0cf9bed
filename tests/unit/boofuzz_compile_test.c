/* Imported descriptions must compile, and send what boofuzz would. */
#include "crypto/hooks.h"
#include "formats/boofuzz/boofuzz.h"
#include "message/case.h"
#include "protocol/compile.h"
#include "rules/valid.h"
#include "unit/check.h"

#define OPENING "from boofuzz import *\ns_initialize('m')\n"

static void expect_first_message(struct nm_span script, struct nm_span wanted)
{
    struct nm_arena arena = { 0 };
    struct nm_import import;
    struct nm_protocol *protocol;
    CHECK_OK(
        nm_boofuzz_import(&(struct nm_script){ "s.py", script }, 1, "t", &arena, &import, &err));
    CHECK_OK(nm_protocol_compile("t.nm", import.description,
                                 &(struct nm_compile_options){ nm_hook_families }, &protocol,
                                 &err));
    struct nm_step step = nm_step_build(&arena, &protocol->messages[0], NULL);
    check_bytes(nm_node_bytes(&arena, nm_step_settle(&arena, &step)), wanted, __FILE__, __LINE__);
    struct nm_composer composer;
    nm_composer_init(&composer, protocol);
    nm_composer_begin(&composer, &arena, NULL);
    CHECK(nm_compose_message(&composer, &protocol->messages[protocol->message_count - 1]));
    nm_composer_free(&composer);
    nm_protocol_free(protocol);
    nm_arena_free(&arena);
}

#define EXPECT(script, bytes) expect_first_message(NM_SPAN(OPENING script), NM_SPAN(bytes))

TEST(integers_have_boofuzz_s_widths_and_byte_orders)
{
    EXPECT("s_word(0x102); s_dword(-2, endian='>'); s_bits(0x1fff, 12); s_bits(1, 40)",
           "\x02\x01\xff\xff\xff\xfe\xff\x0f\x01\0\0\0\0");
    EXPECT("s_byte(255, output_format='ascii', signed=True); s_int(42, output_format='ascii')",
           "-142");
}

TEST(strings_are_encoded_and_padded)
{
    EXPECT("s_string('a\\xe9', size=3); s_string('b', encoding='utf-16-be'); s_binary('0x43 44')",
           "a?\0\0bCD");
    EXPECT("s_group('type', ['A', 'B'], 'B'); s_delim(); s_float(1.25, '05.2f'); s_static('')",
           "B 1.25");
}

TEST(sizes_checksums_and_mirrors_are_derived)
{
    EXPECT("s_size('b', offset=-1, length=2, endian='>')\nwith s_block('b'):\n "
           "s_string('123456789', name='s')\ns_checksum('b'); s_mirror('s')",
           "\0\x08"
           "123456789\x26\x39\xf4\xcb"
           "123456789");
}

TEST(repeats_conditions_and_alignment_keep_their_defaults)
{
    EXPECT("s_byte(1, name='n')\nwith s_block('b'):\n s_static('x')\ns_repeat('b')\n"
           "with s_block(dep='n', dep_value=2):\n s_static('no')\nwith s_aligned(4, b'-'):\n "
           "s_static('y')",
           "\x01xy---");
}

TEST(spfuzz_dependencies_compile)
{
    EXPECT(
        "s_string('0', name='n'); s_delim(); s_string('abc', name='file')\ns_initialize('next')\n"
        "s_string('x', name='file'); s_delim(); s_string('1', name='n'); s_delim(); s_string('0', "
        "name='id')\n"
        "s.connect(s_get('m'), s_get('next'))\ninDep(len, m, n, file)\noutDep(copy, m, file, next, "
        "file)\n"
        "outDep(inc, m, n, next, n)\nresDep(token, next, id, m, 'id=')",
        "3 abc");
}

#define SIZED(arguments)                                                                           \
    "s_size('b', length=1, " arguments ")\nwith s_block('b'):\n s_string('hello')"

TEST(simple_math_is_carried_over)
{
    EXPECT(SIZED("math=lambda n: n + 3"), "\x08hello");
    EXPECT(SIZED("offset=1, math=lambda n: 2 * n - 1"), "\x0bhello");
    EXPECT(SIZED("math=lambda n: (n + 3) // 4 * 4"), "\x08hello");
    EXPECT("def words(n):\n return n >> 1\n" SIZED("inclusive=True, math=words"), "\x03hello");
}

TEST(strings_that_nothing_ends_still_make_a_valid_session)
{
    EXPECT("s_bytes(b'\\xaa\\xbb', fuzzable=False)\n" SIZED(""), "\xaa\xbb\x05hello");
    EXPECT("s_string('one\\r\\n'); s_string('two')\n" SIZED("output_format='ascii'"),
           "one\r\ntwo5hello");
    EXPECT("s_string('a'); s_word(7); s_string('b')\ns_initialize('n'); s_string('c')\n"
           "x.connect(s_get('m'), s_get('n'))",
           "a\7\0b");
}

RUN_TESTS(CASE(simple_math_is_carried_over),
          CASE(strings_that_nothing_ends_still_make_a_valid_session),
          CASE(integers_have_boofuzz_s_widths_and_byte_orders),
          CASE(strings_are_encoded_and_padded), CASE(sizes_checksums_and_mirrors_are_derived),
          CASE(repeats_conditions_and_alignment_keep_their_defaults),
          CASE(spfuzz_dependencies_compile))
