/* Dropped arguments, and sizes at the limits of their fields and transports. */
#include "described.h"
#include "mutate/limits.h"
#include "unit/check.h"

typedef bool change(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);

static struct described d;

/* The message "m" as it would be sent, or NULL past the end of the list. */
static struct nm_node *changed(change *make, const char *field, size_t nth)
{
    struct nm_step step = described_step(&d, "m");
    struct nm_limit_edit edit = { d.protocol, &step, &d.arena, NM_LARGEST_FILLING };
    return make(&edit, described_field(step.root, field), nth) ? nm_step_settle(&d.arena, &step)
                                                               : NULL;
}

static struct nm_span sent(change *make, const char *field, size_t nth)
{
    const struct nm_node *root = changed(make, field, nth);
    CHECK(root != NULL);
    return nm_node_bytes(&d.arena, root);
}

TEST(each_argument_is_dropped_with_its_separator)
{
    described_open(&d, "protocol p over tcp 1\n"
                       "message m { command \"MOVE\" \" \" a: text = \"x\" \" \" "
                       "b: text = \"one two three\" eol }\n");
    CHECK_BYTES(sent(nm_drop_argument, "a", 0), "MOVE one two three\r\n");
    CHECK(changed(nm_drop_argument, "a", 1) == NULL);
    CHECK_BYTES(sent(nm_drop_argument, "b", 0), "MOVE x\r\n");
    CHECK_BYTES(sent(nm_drop_argument, "b", 1), "MOVE x one two\r\n");
    CHECK_BYTES(sent(nm_drop_argument, "b", 2), "MOVE x one three\r\n");
    CHECK_BYTES(sent(nm_drop_argument, "b", 3), "MOVE x two three\r\n");
    CHECK(changed(nm_drop_argument, "b", 4) == NULL);
    described_close(&d);
}

TEST(a_datagram_is_filled_exactly_though_its_own_size_grows)
{
    described_open(&d,
                   "protocol p over udp 1\n"
                   "message m { op: u8 command = 1  n: varint := size(v)  v: bytes = \"x\" }\n");
    CHECK(sent(nm_fill_to_limit, "v", 0).size == 65507);
    for (size_t nth = 0; changed(nm_fill_to_limit, "v", nth) != NULL; nth++)
        CHECK(sent(nm_fill_to_limit, "v", nth).size <= 65507);
    described_close(&d);
}

TEST(each_size_field_around_a_value_reaches_its_largest)
{
    described_open(&d, "protocol p over tcp 1\n"
                       "message m { op: u8 command = 1  outer: u16 := size(body)\n"
                       "  body: { inner: varint := size(v)  v: bytes = \"x\" }\n"
                       "  other: u8 := size(w)  w: bytes = \"y\" }\n");
    const struct nm_node *root = changed(nm_fill_to_limit, "v", 0);
    CHECK(described_field(root, "outer")->number == 65535);
    CHECK(nm_node_size(described_field(root, "body")) == 65535);
    static const size_t sizes[] = { 127, 128, 16383, 16384, 2097151, 2097152 };
    for (size_t i = 0; i < NM_COUNT(sizes); i++)
        CHECK(described_field(changed(nm_fill_to_limit, "v", i + 1), "v")->bytes.size == sizes[i]);
    CHECK(changed(nm_fill_to_limit, "v", NM_COUNT(sizes) + 1) == NULL);
    CHECK(described_field(changed(nm_fill_to_limit, "w", 0), "w")->bytes.size == 255);
    described_close(&d);
}

TEST(a_varint_takes_every_length)
{
    described_open(&d, "protocol p over tcp 1\n"
                       "message m { n: varint := size(v)  v: bytes = \"xyz\" }\n");
    for (size_t nth = 0; nth < 10; nth++)
        CHECK(sent(nm_stretch_varint, "n", nth).size == nth + 2 + 3);
    CHECK_BYTES(sent(nm_stretch_varint, "n", 1), "\x83\x80\x00xyz");
    CHECK_BYTES(sent(nm_stretch_varint, "n", 13), "\x80\x80\x01xyz");
    CHECK_BYTES(sent(nm_stretch_varint, "n", 16), "\xff\xff\xff\x7fxyz");
    CHECK(changed(nm_stretch_varint, "n", 30) == NULL);
    described_close(&d);
}

TEST(a_varint_may_be_in_an_alternative_that_is_not_sent)
{
    described_open(&d, "protocol p over tcp 1\n"
                       "message m { k: u8 := size(v)  v: bytes = \"x\"\n"
                       "            by k & 1 { 0: { u8  u8  n: varint }, 1: {} } }\n");
    CHECK_BYTES(sent(nm_stretch_varint, "n", 0), "\x01x");
    described_close(&d);
}

RUN_TESTS(CASE(each_argument_is_dropped_with_its_separator),
          CASE(a_datagram_is_filled_exactly_though_its_own_size_grows),
          CASE(each_size_field_around_a_value_reaches_its_largest),
          CASE(a_varint_takes_every_length),
          CASE(a_varint_may_be_in_an_alternative_that_is_not_sent))
