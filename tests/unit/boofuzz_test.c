#include "formats/boofuzz/boofuzz.h"

#include "unit/check.h"

#include <stdio.h>

#define OPENING "from boofuzz import *\ns_initialize('m')\n"

static struct nm_arena arena;
static struct nm_import imported;

static enum nm_status import(const char *text, struct nm_error *err)
{
    nm_arena_reset(&arena);
    return nm_boofuzz_import(&(struct nm_script){ "s.py", nm_span_of_text(text) }, 1, "My test",
                             &arena, &imported, err);
}

static void expect(const char *words)
{
    if (nm_span_find(imported.description, nm_span_of_text(words)) == NM_NOT_FOUND)
        fail_msg("expected %s in:\n%s", words, (const char *)imported.description.bytes);
}

TEST(both_styles_give_the_same_readable_description)
{
    static const char *const scripts[] = {
        OPENING "s_string('GET', name='verb'); s_delim(' ')\nwith s_block('Body'):\n  s_word(7, "
                "endian='>', fuzzable=False)\ns_size('Body', length=1, "
                "inclusive=True)\ns_static('\\r\\n')\n",
        "\xef\xbb\xbfimport boofuzz as b\r\n\r\nr = b.Request('m', children=(b.String('verb', "
        "'GET'), b.Delim(),\r\n b.Block('Body', children=[b.Word(None, 7, endian=b.BIG_ENDIAN, "
        "fuzzable=False)]),\r\n b.Size(block_name='Body', length=1, inclusive=True), "
        "b.Static(default_value='\\r\\n')))",
    };
    for (size_t i = 0; i < NM_COUNT(scripts); i++) {
        CHECK_OK(import(scripts[i], &err));
        CHECK_BYTES(imported.description,
                    "protocol my_test over tcp\n\nmessage m {\n    verb: command \"GET\"\n    \" "
                    "\"\n    body: {\n        value: u16 fixed = 7\n    }\n    block_size: u8 := "
                    "size(body) + 1\n    eol fixed\n}\n");
    }
}

TEST(constant_expressions_have_python_s_values)
{
    static const char *const cases[][2] = {
        { "'a' \"b\" '''c'''", "abc" },
        { "b'\\x80\\101\\q' + br'\\n'", "\\x80A\\\\q\\\\n" },
        { "'\\x80'", "\\xc2\\x80" },
        { "2 * 'ab' + str(1 + 2 * 3 ** 2 - (8 >> 1))", "abab15" },
        { "'%s=%d%%' % ('n', -0x10)", "n=-16%" },
        { "'{}:{}'.format('a', len([1, 2])).encode()", "a:2" },
        { "struct.pack('<HB', 0b1, 0o10) + bytes([65])", "\\x01\\x00\\x08A" },
        { "bytes.fromhex('41 42')", "AB" },
        { "['x', 'y'][1]", "y" },
        { "'%x' % 31", "1f" },
        { "'{1}{{{0}'.format(1, 2)", "2{1" },
        { "'a'\xc2\xa0+\xc2\xa0'b'", "ab" },
    };
    for (size_t i = 0; i < NM_COUNT(cases); i++) {
        char script[200], wanted[80];
        snprintf(script, sizeof script, OPENING "v = %s\ns_bytes(v)", cases[i][0]);
        snprintf(wanted, sizeof wanted, "bytes = \"%s\"\n", cases[i][1]);
        CHECK_OK(import(script, &err));
        expect(wanted);
    }
}

TEST(functions_and_constant_loops_are_followed)
{
    CHECK_OK(import("import boofuzz\ndef one(name, n=5):\n s_initialize(name)\n s_byte(n)\n"
                    "def main(port):\n names = ['a']\n names.append('b')\n for name in names:\n  "
                    "one(name)\n one('c', n=6)\n",
                    &err));
    assert_int_equal(imported.message_count, 3);
    expect("message b {\n    value: u8 = 5");
    expect("message c {\n    value: u8 = 6");
    expect("s.py:8: this loop is written out");
}

TEST(what_is_lost_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        { "while more(): s_byte(1)", "loop is not followed" },
        { "for x in read(): s_byte(x)", "loop is not followed" },
        { "[s_byte(x) for x in y]", "comprehension" },
        { "if flag: s_byte(1)", "not constant" },
        { "s_string(time.ctime())", "`value` is not a constant" },
        { "s_string(f'{x}')", "`value` is not a constant" },
        { "s_block_start('b', encoder=zip)", "encoder" },
        { "s_size('n', math=lambda x: x * x)", "`math`" },
        { "s_size('nowhere')", "cannot follow nowhere" },
        { "s_checksum('n', algorithm=mine)", "algorithm" },
        { "s_lego('tag')", "s_lego" },
        { "x.connect(s_get('m'), callback=f)", "callback" },
        { "x.connect(s_get('other'))", "defines the request other" },
        { "inDep(odd, m, n, n)", "type is not known" },
    };
    for (size_t i = 0; i < NM_COUNT(cases); i++) {
        char script[200];
        snprintf(script, sizeof script, OPENING "s_byte(name='n')\n%s\n", cases[i][0]);
        CHECK_OK(import(script, &err));
        assert_int_equal(imported.losses.count, 1);
        assert_int_equal(imported.losses.items[0].line, 4);
        expect(cases[i][1]);
    }
}

TEST(a_value_that_skipped_code_changes_is_not_trusted)
{
    CHECK_OK(import(OPENING "v = 'a'\nwhile x:\n  v += 'b'\ns_static(v)", &err));
    expect("s.py:6: `value` is not a constant");
}

TEST(spfuzz_files_import_in_either_order_with_their_damage_and_dependencies)
{
    const struct nm_script files[] = {
        { "states", NM_SPAN("READ\t\n<pre>session.connect(s_get(\"OPEN\"),</"
                            "pre>\t<pre>s_get(\"READ\"))</pre>\n") },
        { "messages", NM_SPAN("s_initialize(\"OPEN\",weight=2)\ns_block_start(\"HEAD\")\ns_string('"
                              "OPEN', size=4 ,type='cmd')\ns delim(\ns block end()\n"
                              "s_string('3', name='n')\ns_string('abc`\n, name='file')\nend\n"
                              "s_initialize(\"READ\")\ns_string('x', name='file')\ns_string('0', "
                              "name='handle')\nend\n"
                              "inDep(len, OPEN, n, file)\noutDep('copy', 'OPEN', 'file', 'READ', "
                              "'file')\nresDep(token, READ, handle, text, \"id=\")\n") },
    };
    CHECK(nm_boofuzz_recognize(files[0].text) && nm_boofuzz_recognize(files[1].text));
    CHECK(!nm_boofuzz_recognize(NM_SPAN("USER anonymous\r\n")));
    CHECK_OK(nm_boofuzz_import(files, 2, "t", &arena, &imported, &err));
    expect("message open weight 2 {\n    head: {\n        string: command \"OPEN\"\n        \" "
           "\"\n    }");
    expect("n: decimal := size(file)\n    file: text = \"abc\"");
    expect(":= sent(open).file");
    expect(":= between(reply(open), \"id=\", \"\\r\\n\")");
    expect("start -> after_open on open\n    after_open -> after_read on read");
}

TEST(broken_and_runaway_scripts_are_refused_with_their_place)
{
    CHECK_FAILS(import("import x\n", &err), "no request is defined");
    CHECK_FAILS(import(OPENING "s_string('a)\n", &err), "s.py:3: this string is never closed");
    CHECK_FAILS(import(OPENING "s_string('a'\n\n", &err), "s.py:3: this bracket is never closed");
    CHECK_FAILS(import(OPENING "s_static('a' * 10 ** 12)", &err), "s.py:3: the script's loops");
    CHECK_FAILS(import(OPENING "r = range(4000)\nfor a in r:\n for b in r:\n  pass", &err),
                "expand too far");
    CHECK_FAILS(import(OPENING "b = s_block('b')\nb.push(b)", &err), "nest more than");
    char brackets[100] = { 0 };
    memset(brackets, '(', sizeof brackets - 1);
    CHECK_FAILS(import(brackets, &err), "s.py:1: brackets nest");
}

RUN_TESTS(CASE(both_styles_give_the_same_readable_description),
          CASE(constant_expressions_have_python_s_values),
          CASE(functions_and_constant_loops_are_followed),
          CASE(what_is_lost_is_named_with_its_line),
          CASE(a_value_that_skipped_code_changes_is_not_trusted),
          CASE(spfuzz_files_import_in_either_order_with_their_damage_and_dependencies),
          CASE(broken_and_runaway_scripts_are_refused_with_their_place))
