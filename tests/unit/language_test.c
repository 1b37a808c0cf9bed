#include "crypto/hooks.h"
#include "message/eval.h"
#include "message/integer.h"
#include "message/stored_step.h"
#include "message/verify.h"
#include "mutate/fields.h"
#include "unit/check.h"
#include "unit/described.h"

#include <time.h>
#include <unistd.h>

#define P "protocol p over tcp "

/* The default message `m` has these bytes, and they parse back into it without a flaw. */
#define CHECK_SENDS(text, bytes) check_sends(P text, NM_SPAN(bytes), __LINE__)

static void check_sends(const char *text, struct nm_span bytes, int line)
{
    struct described d;
    described_open(&d, text);
    check_bytes(described_send(&d, "m"), bytes, __FILE__, line);
    CHECK(d.session.events.count == 1);
    const struct nm_node *root = d.session.events.items[0]->root;
    CHECK(!root->flawed && !d.session.events.items[0]->incomplete);
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        CHECK(node->agreement != NM_DISAGREES);
    described_close(&d);
}

static enum nm_status load(const char *text, struct nm_error *err)
{
    const struct nm_compile_options options = { .hooks = nm_hook_families,
                                                .verify = nm_protocol_verify };
    char *path = nm_format("%s/test.nm", scratch_folder());
    struct nm_protocol *protocol = NULL;
    enum nm_status status = nm_file_write(path, nm_span_of_text(text), err);
    if (status == NM_OK)
        status = nm_protocol_load(path, &options, &protocol, err);
    nm_protocol_free(protocol);
    free(path);
    return status;
}

static struct nm_step stored_and_restored(struct described *d, const struct nm_step *step)
{
    struct nm_stored_step stored = nm_step_store(&d->arena, step);
    return nm_step_restore(&d->arena, d->protocol, &stored);
}

TEST(integers_have_the_bytes_of_their_standards)
{
    CHECK_SENDS("message m { i8 = -1  i16le = -2  i4 = -8  u4 = 1  signed decimal(2) = -7 \";\" }",
                "\xff\xfe\xff\x81-07;");
    CHECK_SENDS("message m { zigzag = -2  base128 = 840  ber_length = 435  ber_length = 38 }",
                "\x03\x86\x48\x82\x01\xb3\x26");
    CHECK_SENDS("message m { prefixed(5, 0x20) = 1337  prefixed(7, 0x80) = 2  prefixed(4) = 15 }",
                "\x3f\x9a\x0a\x82\x0f\x00");
    CHECK_SENDS("message m { signed varint = -1 }", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    CHECK_FAILS(load(P "message m { i8 = 128 }", &err), "from -128 to 127");
    CHECK_FAILS(load(P "message m { u64 = -1 }", &err), "from 0 to");
}

TEST(every_integer_reads_back_as_it_was_written)
{
    struct described d;
    described_open(&d, P
                   "message m { i8 i24le i64 zigzag base128 ber_length prefixed(3, 8) prefixed(8) "
                   "signed varint signed decimal signed bytes }");
    struct nm_rng rng = { 1 };
    const struct nm_types *types = &d.protocol->messages[0].type->children;
    for (size_t i = 0; i < 20000; i++) {
        const struct nm_type *type = types->items[i % types->count];
        uint64_t number = nm_rng_next(&rng) >> nm_rng_below(&rng, 64), back = 0;
        number = nm_type_wrap(type, nm_rng_one_in(&rng, 2) ? ~number : number);
        CHECK(nm_integer_decode(type, nm_integer_encode(&d.arena, type, number), &back));
        CHECK(back == number);
    }
    described_close(&d);
}

TEST(offsets_padding_digests_and_the_time_are_derived)
{
    CHECK_SENDS("message m { at: u8 := offset(b)  a: { \"xy\" b: u8 = 7 } }", "\x03xy\x07");
    CHECK_SENDS("message m { n: u8 := size(v)  v: bytes = \"abcde\"  bytes := zeroes(-size(v) % 4) "
                " bytes(1) = \"z\"  u8 = 9  \"!\" }",
                "\x05"
                "abcde\0\0\0z\x09!");
    /* RFC 4231, case 2, and FIPS 180's "abc". */
    CHECK_SENDS(
        "message m { text := hex(slice(hmac_sha256(\"Jefe\", \"what do ya want \", \"for "
        "nothing?\"), 0, 4)) \" \" "
        "text := slice(sha512_hex(\"abc\"), 0, 8) \" \" text := xor(unhex(\"4142\"), \" \") eol }",
        "5bdcc146 ddaf35a1 ab\r\n");
    struct described d;
    described_open(&d, P "message m { decimal := time() }");
    uint64_t before = (uint64_t)time(NULL), sent = 0;
    CHECK(nm_span_to_number(described_send(&d, "m"), 10, &sent));
    CHECK(sent >= before && sent <= (uint64_t)time(NULL) + 1);
    described_close(&d);
}

TEST(a_size_that_does_not_fit_takes_the_longer_form_or_is_refused)
{
    struct described d;
    described_open(&d, P "message m { one of { { u1 key = 0  n: u7 key = 0..125 := size(v) }, { "
                         "x\"7e\" n: u8 := size(v) }, "
                         "{ x\"7f\" n: u16 := size(v) } }  v: bytes = repeat(\"A\", 126) }");
    CHECK_BYTES(nm_span_slice(described_send(&d, "m"), 0, 3), "\x7e\x7e"
                                                              "A");
    struct nm_step step = described_step(&d, "m");
    nm_node_set_bytes(&d.arena, described_field(step.root, "v"),
                      nm_span_of(NM_NEW(&d.arena, char, 300), 300));
    CHECK_BYTES(nm_span_slice(nm_session_send(&d.session, &step, true).bytes, 0, 3),
                "\x7f\x01\x2c");
    described_close(&d);
    CHECK_FAILS(
        load(P "message m { n: u8 := size(v)  v: bytes = \"a\" | repeat(\"A\", 300) }", &err),
        "size(v) is 300, which the field 'n' cannot hold");
    CHECK_FAILS(load(P "message m { n: bytes(1) := size(v)  v: bytes = zeroes(256) }", &err),
                "cannot hold");
    CHECK_OK(load(P "message m { n: u8 := size(v) & 255  v: bytes = zeroes(256) }", &err));
}

TEST(a_choice_follows_an_expression_or_an_earlier_message)
{
    CHECK_SENDS("message m { f: u8 = 6  by f & 1 { 1: \"odd\", 0: { n: u8 := size(v)  v: bytes = "
                "\"ev\" } } }",
                "\x06\x02"
                "ev");
    struct described d;
    described_open(&d, P "message hello { \"H\" level: u8 = 4 } "
                         "message m { \"M\" n: u8 := size(rest)  extra: by sent(hello).level { 5: "
                         "p: u8 = 1, other: {} }  v: bytes = \"v\" }");
    struct nm_step step = described_step(&d, "m"), hello = described_step(&d, "hello");
    nm_node_set_number(&d.arena, described_field(step.root, "p"), 9);
    step = stored_and_restored(&d, &step);
    described_send(&d, "hello");
    CHECK_BYTES(nm_session_send(&d.session, &step, true).bytes, "M\x01v");
    CHECK(nm_node_find(d.session.progress.latest->root, "p") == NULL);

    struct nm_step pinned = nm_step_clone(&d.arena, &step);
    nm_node_pin(described_field(pinned.root, "extra"), NM_PIN_VALUE, 0);
    pinned = stored_and_restored(&d, &pinned);
    CHECK_BYTES(nm_session_send(&d.session, &pinned, true).bytes, "M\x02\x09v");

    nm_node_set_number(&d.arena, described_field(hello.root, "level"), 5);
    nm_session_send(&d.session, &hello, true);
    CHECK_BYTES(nm_session_send(&d.session, &step, true).bytes, "M\x02\x09v");
    CHECK(described_field(d.session.progress.latest->root, "p")->number == 9);
    described_close(&d);
}

TEST(transforms_encode_their_content)
{
    CHECK_SENDS(
        "message m { a: quoted = \"x\\\"\\\\\" \" \" json_quoted = \"\\n\" b: text := a eol }",
        "\"x\\\"\\\\\" \"\\u000a\"x\"\\\r\n");
    CHECK_SENDS(
        "message m { hex of { u8 := size(rest) \"AB\" } \" \" percent of text = \"a b\" eol }",
        "024142 a%20b\r\n");
    /* RFC 6455 5.7. */
    CHECK_SENDS("message m { x\"81\" u1 = 1 u7 := size(data)  mask: u32 = 0x37fa213d  data: "
                "xor(mask) of text = \"Hello\" }",
                "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
}

TEST(compressed_content_has_fields_and_keys_and_keeps_a_foreign_encoding)
{
    struct described d;
    described_open(&d, P "message a { deflate of { u8 key = 1  v: bytes = \"aaaa\" } } "
                         "message b { deflate of { u8 key = 2  v: bytes } } message z { zlib of "
                         "bytes = \"z\" gzip of bytes = \"g\" }");
    static const char stored_block[] = "\x01\x03\x00\xfc\xff\x02hi";
    nm_session_feed(&d.session, NM_CLIENT, nm_span_slice(NM_SPAN(stored_block), 0, 6));
    const struct nm_event *event = described_feed(&d, NM_CLIENT, NM_SPAN("hi"));
    CHECK(strcmp(event->message->name, "b") == 0 && d.session.events.count == 1);
    CHECK_BYTES(described_field(event->root, "v")->bytes, "hi");
    CHECK_BYTES(nm_node_bytes(&d.arena, nm_node_copy(&d.arena, event->root)), stored_block);
    CHECK(described_send(&d, "z").bytes[0] == 0x78 && !d.session.progress.latest->root->flawed);
    described_close(&d);
}

TEST(a_key_from_a_reply_is_applied_to_a_stored_message)
{
    struct described d;
    described_open(&d, P "message m { n: u8 := size(v)  v: xor(reply.k) of { \"a\" t: u8 := "
                         "reply.k } } reply { k: u8 } { greets }");
    struct nm_step step = described_step(&d, "m");
    step = stored_and_restored(&d, &step);
    described_feed(&d, NM_SERVER, NM_SPAN("\x20"));
    CHECK_BYTES(nm_session_send(&d.session, &step, true).bytes, "\x02"
                                                                "A\0");
    CHECK(!d.session.progress.latest->root->flawed);
    described_close(&d);
}

TEST(a_pause_marks_where_to_wait)
{
    struct described d;
    described_open(&d, P
                   "type literal = { \"{\" decimal := size(v) \"}\" eol pause v: bytes = \"abc\" } "
                   "message m { \"L \" literal \" \" literal eol }");
    struct nm_step step = described_step(&d, "m");
    struct nm_encoded wire = nm_session_send(&d.session, &step, true);
    CHECK(wire.pauses.count == 2 && wire.pauses.items[0] == 7 && wire.pauses.items[1] == 16);
    CHECK(d.session.events.count == 1 && !d.session.progress.latest->root->flawed);
    described_close(&d);
}

TEST(a_descriptions_own_names_come_before_the_newer_words)
{
    CHECK_SENDS("type pause = \"p\" type quoted = \"q\" type json = \"j\" type i8 = \"i\" type "
                "first = \"f\" param value = \"v\" "
                "message lua { \"L\" } message m { pause quoted json i8 first text := value \";\" "
                "ber_null }",
                "pqjifv;\x05\x00");
}

TEST(recursive_types_have_fields_to_their_depth)
{
    struct described d;
    described_open(&d, P "type group = { \"(\" list of term separated by \" \" \")\" } "
                         "type term depth 3 = one of { atom: text of \"a-z\" = \"x\", group, both: "
                         "{ \"&\" term \",\" term } } "
                         "message m { term eol }");
    const struct nm_event *event = described_feed(&d, NM_CLIENT, NM_SPAN("(a (b))\n"));
    CHECK(!event->root->flawed);
    CHECK_BYTES(described_field(event->root, "group.group.atom")->bytes, "b");
    CHECK(nm_node_find(described_feed(&d, NM_CLIENT, NM_SPAN("(((c)))\n"))->root, "atom") == NULL);
    described_close(&d);
    CHECK_FAILS(load(P "type t = { list of t } message m { t }", &err), "depth 8");
    CHECK_OK(load(P "type t depth 40 = one of { { \"&\" t t t }, \"x\" } message m { t }", &err));
}

TEST(the_library_has_ber_json_and_protobuf)
{
    CHECK_SENDS(
        "message m = ber_sequence { value: { ber_integer { value = -129 }  ber_oid { value = "
        "oid(\"1.2.840.113549\") } "
        "ber_sequence { tag = 0xa0  value = [ber_null, ber_octets { value = \"hi\" }] } } }",
        "\x30\x14\x02\x02\xff\x7f\x06\x06\x2a\x86\x48\x86\xf7\x0d\xa0\x06\x05\x00\x04\x02hi");
    struct described d;
    described_open(&d, P "message j { \"J\" json eol } message p { \"P\" u8 := size(rest) protobuf "
                         "} message b { \"B\" ber }");
    const struct nm_node *root =
        described_feed(&d, NM_CLIENT,
                       NM_SPAN("J{ \"a\": [1.5e3, true ,{}, []],\"\\ud83d\\ude00\" :\"]\" }\n"))
            ->root;
    CHECK(!root->flawed && nm_node_count(described_field(root, "items")) == 4);
    CHECK_BYTES(nm_value_of(&d.arena,
                            described_field(described_field(root, "members")->first->next, "name"))
                    .bytes,
                "\xf0\x9f\x98\x80");
    root = described_feed(&d, NM_CLIENT, NM_SPAN("P\x0c\x1a\x03\x08\x96\x01\x12\x02go\x80\x01\x00"))
               ->root;
    CHECK(!root->flawed && described_field(root, "nested.integer")->number == 150);
    CHECK_BYTES(described_field(root, "data")->bytes, "go");
    root = described_feed(&d, NM_CLIENT, NM_SPAN("B\xbf\x81\x00\x81\x03\x02\x01\xfe"))->root;
    CHECK(!root->flawed && described_field(root, "ber_integer.value")->number == (uint64_t)-2);
    described_close(&d);
}

/* How many sequences, sets or constructed elements lie one inside the other; 0 if a length is
 * wrong. */
static size_t ber_depth(struct nm_span bytes)
{
    const struct nm_type length = { .encoding = NM_BER_LENGTH };
    size_t depth = 0;
    for (uint64_t size = 0; bytes.size > 0 && (bytes.bytes[0] & 0x20) != 0; depth++) {
        size_t width = nm_integer_width(&length, nm_span_slice(bytes, 1, SIZE_MAX));
        if (!nm_integer_decode(&length, nm_span_slice(bytes, 1, width), &size) ||
            size != bytes.size - 1 - width)
            return 0;
        bytes = nm_span_slice(bytes, 1 + width, SIZE_MAX);
    }
    return depth;
}

TEST(nesting_goes_far_past_the_stated_depth_with_every_length_right)
{
    struct described d;
    described_open(&d, P "message m = ber");
    struct nm_rng rng = { 3 };
    struct nm_mutator mutator = { .protocol = d.protocol, .rng = &rng };
    size_t deepest = 0;
    for (size_t i = 0; i < 400 && deepest < 10000; i++) {
        nm_arena_reset(&d.arena);
        struct nm_mutation mutation = { &mutator, &d.arena, { .protocol = d.protocol } };
        nm_case_insert(&d.arena, &mutation.test, 0, described_step(&d, "m"));
        if (!nm_mutate_nesting(&mutation, NULL))
            continue;
        struct nm_step step = stored_and_restored(&d, &mutation.test.steps.items[0]);
        nm_session_reset(&d.session, 0);
        size_t depth = ber_depth(nm_session_send(&d.session, &step, true).bytes);
        CHECK(depth > 0);
        deepest = NM_MAX(deepest, depth);
    }
    CHECK(deepest >= 10000);
    described_close(&d);
}

TEST(a_file_is_read_only_from_beside_the_description_and_stays_in_its_source)
{
    const char *folder = scratch_folder();
    struct nm_arena arena = { 0 };
    const char *path = nm_arena_format(&arena, "%s/p.nm", folder);
    CHECK_OK(nm_file_write(nm_arena_format(&arena, "%s/a b.der", folder), NM_SPAN("\0\"\n"), &err));
    CHECK(symlink("a b.der", nm_arena_format(&arena, "%s/link", folder)) == 0);
    struct nm_compile_options options = { 0 };
    struct nm_protocol *protocol = NULL;
    const struct nm_span text = NM_SPAN(P "message m { file: bytes = file(\"a b.der\") + \"!\" }");
    CHECK_OK(nm_protocol_compile(path, text, &options, &protocol, &err));
    check_sends((const char *)protocol->source.bytes, NM_SPAN("\0\"\n!"), __LINE__);
    nm_protocol_free(protocol);
    static const char *const refused[] = { "link",    "../x",         "/etc/hostname",
                                           ".hidden", "a/../a b.der", "absent",
                                           "" };
    for (size_t i = 0; i < NM_COUNT(refused); i++) {
        const char *reading = nm_arena_format(&arena, P "const c = file(\"%s\")", refused[i]);
        CHECK_FAILS(nm_protocol_compile(path, nm_span_of_text(reading), &options, &protocol, &err),
                    "read");
    }
    options.no_files = true;
    CHECK_FAILS(nm_protocol_compile(path, text, &options, &protocol, &err), "may not read files");
    nm_arena_free(&arena);
}

TEST(lua_computes_fields_and_encodings)
{
    CHECK_SENDS("lua { -- a } in a comment\n function sum(n, s) local t = { '}', [[}]] } return n "
                "+ #s + #sha256(s) end "
                "function back(s, k) return s:reverse() .. k end function forth(s, k) return "
                "s:sub(1, -2):reverse() end "
                "function twice(n) return n * 2 end } "
                "message m { d: u8 := twice(c)  c: u8 := sum(k, z)  k: u8 = 1  u8 := size(z)  z: "
                "coded(back, forth, k) of { \"ab\" u8 := twice(k) } }",
                "\x4a\x25\x01\x04\x02"
                "ba1");
    CHECK_FAILS(load(P "lua { function a(s) return s .. 'x' end function b(s) return s end } "
                       "message m { coded(a, b) of bytes }",
                     &err),
                "does not give back");
    CHECK_FAILS(load(P "\nlua {\n function ( }", &err), "test.nm:3:");
}

TEST(lua_is_stopped_at_its_budget_and_at_the_machine)
{
    static const char *const bodies[][2] = {
        { "while true do end", "does it loop?" },
        { "local t = {} while true do t[#t + 1] = ('x'):rep(1 << 20) end", "64 MB" },
        { "local s = 'x' while true do s = s .. s end", "64 MB" },
        { "return (''):rep(1 << 60)", "64 MB" },
        { "local function g() return 1 + g() end return g()", "failed" },
        { "return ('a'):rep(5000):find('a*a*a*a*a*b')", "too long" },
        { "local t = {} for i = 50, 0, -1 do t[1 << i] = 1 end t[3] = 1 while true do "
          "table.insert(t, 1, 1) end",
          "failed" },
        { "return io.open('x')", "'io' is not available" },
        { "return os.getenv('HOME')", "'os' is not available" },
        { "return _G['req' .. 'uire']('io')", "'require' is not available" },
        { "while true do pcall(f) end", "'pcall' is not available" },
        { "return load('return 1')()", "'load' is not available" },
        { "return {}", "must return" },
    };
    for (size_t i = 0; i < NM_COUNT(bodies); i++) {
        char *text =
            nm_format(P "lua { function f() %s end } message m { u8 := f() }", bodies[i][0]);
        CHECK_FAILS(load(text, &err), bodies[i][1]);
        free(text);
    }
    CHECK_FAILS(load(P "lua { dofile('x') }", &err), "'dofile' is not available");
}

RUN_TESTS(CASE(integers_have_the_bytes_of_their_standards),
          CASE(every_integer_reads_back_as_it_was_written),
          CASE(offsets_padding_digests_and_the_time_are_derived),
          CASE(a_size_that_does_not_fit_takes_the_longer_form_or_is_refused),
          CASE(a_choice_follows_an_expression_or_an_earlier_message),
          CASE(transforms_encode_their_content),
          CASE(compressed_content_has_fields_and_keys_and_keeps_a_foreign_encoding),
          CASE(a_key_from_a_reply_is_applied_to_a_stored_message),
          CASE(a_pause_marks_where_to_wait),
          CASE(a_descriptions_own_names_come_before_the_newer_words),
          CASE(recursive_types_have_fields_to_their_depth),
          CASE(the_library_has_ber_json_and_protobuf),
          CASE(nesting_goes_far_past_the_stated_depth_with_every_length_right),
          CASE(a_file_is_read_only_from_beside_the_description_and_stays_in_its_source),
          CASE(lua_computes_fields_and_encodings),
          CASE(lua_is_stopped_at_its_budget_and_at_the_machine))
