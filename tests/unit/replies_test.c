#include "unit/check.h"
#include "unit/described.h"

static const char web[] =
    "protocol p over tcp "
    "message get { command \"GET\" eol } message head { command \"HEAD\" eol } "
    "message upgrade { command \"UP\" eol } message ping { x\"89\" } "
    "type full = { status: decimal(3) \" \" n: decimal := size(body) eol body: bytes sized } "
    "type bare = { status: decimal(3) \" \" text eol } "
    "type frame = { opcode: u8 } "
    "reply full { class status accept 1yz 2yz reject 4yz interim 1yz } "
    "reply to head bare "
    "reply to get | head in start { accept 401 } "
    "reply to upgrade { accept 101 } "
    "reply to * in framed frame { class opcode reject 8 } "
    "states { start -> asked on get | head  asked -> framed on upgrade  framed on ping }";

TEST(a_class_is_expected_at_one_step_and_a_refusal_at_another)
{
    struct described d;
    described_open(&d, web);
    described_send(&d, "head");
    const struct nm_event *reply = described_feed(&d, NM_SERVER, NM_SPAN("401 5\r\n"));
    CHECK(reply->from == NM_SERVER && reply->verdict == NM_VERDICT_ACCEPT);
    described_send(&d, "get");
    reply = described_feed(&d, NM_SERVER, NM_SPAN("401 2\r\nno"));
    CHECK(reply->verdict == NM_VERDICT_REJECT && !reply->root->flawed);
    described_close(&d);
}

TEST(the_layout_of_replies_follows_the_state_that_the_server_is_in)
{
    struct described d;
    described_open(&d, web);
    described_send(&d, "get");
    described_feed(&d, NM_SERVER, NM_SPAN("200 0\r\n"));
    described_send(&d, "upgrade");
    const struct nm_event *reply = described_feed(&d, NM_SERVER, NM_SPAN("101 0\r\n\xc8"));
    CHECK(!reply->previous->interim && reply->class_id == 200);
    CHECK(reply->verdict == NM_VERDICT_UNKNOWN);
    described_send(&d, "ping");
    CHECK(described_feed(&d, NM_SERVER, NM_SPAN("\x08"))->verdict == NM_VERDICT_REJECT);
    described_close(&d);
}

TEST(an_escaped_character_in_a_pattern_stands_for_itself)
{
    struct described d;
    described_open(&d, "protocol p over tcp message m { \"m\" eol } "
                       "reply { tag: text \" \" word_: text eol } "
                       "{ class tag, word_ accept \"*/OK\" ignore \"\\x2a/*\" }");
    described_send(&d, "m");
    CHECK(described_feed(&d, NM_SERVER, NM_SPAN("* OK\r\n"))->from == NM_CLIENT);
    CHECK(described_feed(&d, NM_SERVER, NM_SPAN("a OK\r\n"))->verdict == NM_VERDICT_ACCEPT);
    described_close(&d);
}

RUN_TESTS(CASE(a_class_is_expected_at_one_step_and_a_refusal_at_another),
          CASE(the_layout_of_replies_follows_the_state_that_the_server_is_in),
          CASE(an_escaped_character_in_a_pattern_stands_for_itself))
