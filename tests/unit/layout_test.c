#include "message/parse.h"
#include "protocol/builtin.h"
#include "unit/check.h"
#include "unit/described.h"

#define PAYLOADS                                                                                   \
    "{ first: u8 := kind(all) else 0  all: list of { next: u8 := kind(following) else 0 "          \
    "  n: u8 := size(this)  by kind { 1: a: u8 = 9, 2: b: bytes = \"bb\", other: bytes } } = [b, " \
    "a] }"

static const struct {
    const char *layout;
    struct nm_span bytes;
} layouts[] = {
    { "{ u8 = 1  u16 = 2  u24le = 3  varint = 321 }", NM_SPAN_INIT("\x01\0\x02\x03\0\0\xc1\x02") },
    { "{ u1 = 1  u3 = 2  u8 = 0xff  u4 = 1 }", NM_SPAN_INIT("\xaf\xf1") },
    { "{ decimal(3) = 7  \" \"  hex = 255  eol }", NM_SPAN_INIT("007 ff\r\n") },
    { "{ u8 := size(b) / 2 + 1  b: bytes = \"abcd\"  u8 = 5 }", NM_SPAN_INIT("\003abcd\x05") },
    { "{ u8 := size(rest) - 1  bytes = \"abc\" }", NM_SPAN_INIT("\002abc") },
    { "{ decimal := size(this)  \":\"  bytes = \"12345678\" }", NM_SPAN_INIT("11:12345678") },
    { "{ u8 := size(a .. b)  a: u8  b: bytes = \"xy\"  \"y\" }", NM_SPAN_INIT("\x03\0xyy") },
    { "{ u8 := count(l)  l: list of u8 = [4, 5]  u8 = 6 }", NM_SPAN_INIT("\x02\x04\x05\x06") },
    { "{ list of text separated by \",\" = [\"a\", \"\", \"c\"]  eol }", NM_SPAN_INIT("a,,c\r\n") },
    { "{ t: u8  v: by t { 1: a: u8, 2: b: u16 = 3 } = b }", NM_SPAN_INIT("\x02\0\x03") },
    { "{ t: u1 = 0  u7  v: by t { 1: u8, 0: { u8 := size(d)  d: bytes = \"x\" } } }",
      NM_SPAN_INIT("\0\x01x") },
    { PAYLOADS, NM_SPAN_INIT("\x02\x01\004bb\0\x03\x09") },
    { "{ base64 of { text = \"a\"  \":\"  text = \"bc\" }  eol }", NM_SPAN_INIT("YTpiYw==\r\n") },
    { "{ text = \"a\"  usually { \" \"  word \"LAST\" }  optional \"!\"  eol }",
      NM_SPAN_INIT("a LAST\r\n") },
    { "{ bytes until line \".\\r\\n\" = \"a.\\r\\n\"  \".\\r\\n\" }", NM_SPAN_INIT("a.\r\n.\r\n") },
    { "{ a: text = \"k\"  \"=\"  text := a + \"-\" + size(a)  eol }", NM_SPAN_INIT("k=k-1\r\n") },
    { "{ d: bytes(9) = \"123456789\"  u32 := crc32(d)  u32 := crc32c(d)  u32 := adler32(d) }",
      NM_SPAN_INIT("123456789\xcb\xf4\x39\x26\xe3\x06\x92\x83\x09\x1e\x01\xde") },
    { "{ d: bytes(9) = \"123456789\"  u16le := crc16_modbus(d)  u16 := crc16_ccitt(d) "
      "  u16 := crc16_xmodem(d)  u8 := sum8(d)  u8 := xor8(d) }",
      NM_SPAN_INIT("123456789\x37\x4b\x29\xb1\x31\xc3\xdd\x31") },
    { "{ u16 := internet(this)  bytes(8) = x\"0001 f203 f4f5 f6f7\" }",
      NM_SPAN_INIT("\x22\x0d\0\x01\xf2\x03\xf4\xf5\xf6\xf7") },
    { "{ text(32) := md5_hex(\"abc\") }", NM_SPAN_INIT("900150983cd24fb0d6963f7d28e17f72") },
    { "{ u8 := sum8(inner)  inner: { d: u8 = 2  u8 := sum8(d) } }", NM_SPAN_INIT("\x04\x02\x02") },
};

static void open_layout(struct described *d, const char *layout)
{
    char *text = nm_format("protocol p over tcp message m = %s", layout);
    described_open(d, text);
    free(text);
}

static bool is_clean(const struct nm_event *event)
{
    CHECK(event->root != NULL);
    for (const struct nm_node *node = event->root; node != NULL;
         node = nm_node_walk(event->root, node))
        if (node->agreement == NM_DISAGREES)
            return false;
    return !event->root->flawed && !event->incomplete;
}

TEST(each_layout_gives_its_bytes_and_splits_a_stream_of_them_byte_by_byte)
{
    for (size_t i = 0; i < NM_COUNT(layouts); i++) {
        struct described d;
        struct nm_span bytes = layouts[i].bytes;
        open_layout(&d, layouts[i].layout);
        check_bytes(described_send(&d, "m"), bytes, layouts[i].layout, 0);
        nm_session_reset(&d.session, 1);
        for (int copy = 0; copy < 2; copy++)
            for (size_t at = 0; at < bytes.size; at++)
                nm_session_feed(&d.session, NM_CLIENT, nm_span_slice(bytes, at, 1));
        if (d.session.events.count != 2 || !is_clean(d.session.events.items[1]))
            fail_msg("%zu messages from %s", d.session.events.count, layouts[i].layout);
        described_close(&d);
    }
}

#define MAIL                                                                                       \
    "{ command \"MAIL\"  from: \" FROM:\" nocase  \"<\"  local: text  \"@\"  host: text  close: "  \
    "\">\"  eol }"

TEST(a_missing_literal_leaves_the_other_fields_in_place)
{
    struct described d;
    open_layout(&d, MAIL);
    const struct nm_node *root = described_feed(&d, NM_CLIENT, NM_SPAN("mail TO:<a@b\nMAIL"))->root;
    CHECK_BYTES(root->bytes, "mail TO:<a@b\n");
    CHECK(described_field(root, "from")->missing && described_field(root, "close")->missing);
    CHECK_BYTES(described_field(root, "local")->bytes, "a");
    CHECK_BYTES(described_field(root, "host")->bytes, "b");
    CHECK(nm_node_is_stray(described_field(root, "from")->next));
    described_close(&d);
}

TEST(a_command_is_a_whole_word)
{
    struct described d;
    open_layout(&d, MAIL);
    CHECK(described_feed(&d, NM_CLIENT, NM_SPAN("MAILS FROM:<a@b>\r\n"))->message ==
          d.protocol->unknown);
    described_close(&d);
}

TEST(a_chain_keeps_the_kind_of_a_payload_that_it_does_not_know)
{
    struct described d;
    open_layout(&d, PAYLOADS);
    CHECK(is_clean(described_feed(&d, NM_CLIENT, NM_SPAN("\x01\x63\x03\x09\0\x03z"))));
    struct nm_case test = nm_session_to_case(&d.arena, &d.session);
    nm_node_remove(described_field(test.steps.items[0].root, "all")->first);
    CHECK_BYTES(nm_session_send(&d.session, &test.steps.items[0], true).bytes, "\x63\0\x03z");
    described_close(&d);
}

TEST(a_wrong_size_in_a_datagram_is_the_only_thing_wrong)
{
    struct described d;
    described_open(&d, "protocol p over udp message m { n: u8 := size(message)  tail: bytes(3) }");
    const struct nm_node *root = described_feed(&d, NM_CLIENT, NM_SPAN("\002abc"))->root;
    CHECK(!root->flawed && described_field(root, "n")->agreement == NM_DISAGREES);
    described_close(&d);
}

TEST(keys_then_fields_then_the_state_tell_messages_apart)
{
    struct described d;
    described_open(&d, "protocol p over udp "
                       "type packet = { id: u8  type: u8 key  optional extra: \"x\" } "
                       "message a = packet { type = 1 } message b = packet { type = 1 } "
                       "message c with extra = packet { type = 1 } message d = packet { type = 2 } "
                       "states { s -> t on a  t on b }");
    const char *const sent[] = { "i\x01", "i\x01", "i\x01x", "i\x02", "i\x03" };
    const char *const names[] = { "a", "b", "c", "d", "unknown" };
    for (size_t i = 0; i < NM_COUNT(sent); i++)
        assert_string_equal(described_feed(&d, NM_CLIENT, nm_span_of_text(sent[i]))->message->name,
                            names[i]);
    described_close(&d);
}

TEST(a_list_too_long_for_a_tree_keeps_its_bytes)
{
    struct described d;
    open_layout(&d, "list of u8");
    struct nm_span bytes = nm_span_of(NM_NEW(&d.arena, uint8_t, 100000), 100000);
    const struct nm_node *root = described_feed(&d, NM_CLIENT, bytes)->root;
    CHECK(root->bytes.size == bytes.size && nm_node_count(root) <= NM_MAX_NODES);
    described_close(&d);
}

static size_t state_allowing(const struct nm_protocol *protocol, const struct nm_message *message)
{
    size_t state = 0;
    while (nm_protocol_next(protocol, state, message) == NM_NO_STATE)
        state++;
    return state;
}

static struct nm_span damaged(struct nm_arena *arena, struct nm_span bytes, struct nm_rng *rng)
{
    uint8_t *copy = (uint8_t *)nm_arena_copy(arena, bytes).bytes;
    for (size_t n = nm_rng_between(rng, 1, 3); n > 0; n--)
        copy[nm_rng_below(rng, bytes.size)] =
            nm_rng_one_in(rng, 2) ? (uint8_t)nm_rng_next(rng) : '\n';
    return nm_span_of(copy, nm_rng_one_in(rng, 3) ? nm_rng_below(rng, bytes.size) : bytes.size);
}

static void check_round_trips(struct described *d, const struct nm_message *message,
                              struct nm_rng *rng)
{
    struct nm_step step = nm_step_build(&d->arena, message, rng);
    struct nm_span bytes = nm_node_bytes(&d->arena, nm_step_settle(&d->arena, &step));
    struct nm_parsed parsed =
        nm_parse_message(&d->arena, d->protocol, state_allowing(d->protocol, message), message,
                         bytes, d->protocol->transport == NM_UDP);
    if (parsed.message != message || parsed.starved || parsed.root->bytes.size != bytes.size)
        fail_msg("%s %s came back as %s: %.*s", d->protocol->name, message->name,
                 parsed.message->name, (int)bytes.size, (const char *)bytes.bytes);

    /* A copy has no bytes in its containers, so it is written leaf by leaf. */
    bytes = damaged(&d->arena, bytes, rng);
    parsed = nm_parse(&d->arena, message->type, bytes, true);
    check_bytes(nm_node_bytes(&d->arena, nm_node_copy(&d->arena, parsed.root)), bytes,
                message->name, 0);
}

TEST(built_in_messages_are_recognised_and_damaged_ones_keep_their_bytes)
{
    struct nm_rng rng = { 1 };
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++) {
        struct described d;
        described_open(&d, builtin->name);
        for (size_t i = 0; i < d.protocol->message_count * 40; i++) {
            check_round_trips(&d, &d.protocol->messages[i % d.protocol->message_count], &rng);
            nm_arena_reset(&d.arena);
        }
        described_close(&d);
    }
}

RUN_TESTS(CASE(each_layout_gives_its_bytes_and_splits_a_stream_of_them_byte_by_byte),
          CASE(a_missing_literal_leaves_the_other_fields_in_place), CASE(a_command_is_a_whole_word),
          CASE(a_chain_keeps_the_kind_of_a_payload_that_it_does_not_know),
          CASE(a_wrong_size_in_a_datagram_is_the_only_thing_wrong),
          CASE(keys_then_fields_then_the_state_tell_messages_apart),
          CASE(a_list_too_long_for_a_tree_keeps_its_bytes),
          CASE(built_in_messages_are_recognised_and_damaged_ones_keep_their_bytes))
