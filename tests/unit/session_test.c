#include "unit/check.h"
#include "unit/described.h"

static const char lines[] =
    "protocol p over tcp "
    "message login { command \"LOGIN\" eol } "
    "message use { command \"USE\" \" \" n: decimal = 5 := counter \" \" "
    "  token: text = \"none\" := between(reply(login).text, \"[\", \"]\") eol } "
    "message data { command \"DATA\" eol } "
    "message body { bytes until line \".\\r\\n\" = \"hi\\r\\n\" \".\\r\\n\" } "
    "message hint silent { command \"HINT\" eol } "
    "message pasv opens port (number(reply.text, -2) * 256 + number(reply.text, -1)) { command "
    "\"PASV\" eol } "
    "message stor transfers { command \"STOR\" eol file: bytes aside = \"content\" } "
    "message tls starts tls { command \"TLS\" eol } "
    "reply numbered_lines { accept 2yz 3yz reject 5yz interim 1yz ignore 600 } "
    "states { out -> in on login  in on use  in -> text on data  text -> in on body  captive text "
    "}";

TEST(tokens_and_counters_follow_the_conversation)
{
    struct described d;
    described_open(&d, lines);
    CHECK_BYTES(described_send(&d, "use"), "USE 5 none\r\n");
    described_send(&d, "login");
    described_feed(&d, NM_SERVER, NM_SPAN("200 [abc]\r\n"));
    CHECK_BYTES(described_send(&d, "use"), "USE 6 abc\r\n");
    described_feed(&d, NM_SERVER, NM_SPAN("200 [not a login]\r\n"));

    struct nm_step step = described_step(&d, "use");
    nm_node_pin(described_field(step.root, "n"), NM_PIN_DELTA, 10);
    nm_node_pin(described_field(step.root, "token"), NM_PIN_FLIP, 1);
    CHECK_BYTES(nm_session_send(&d.session, &step, false).bytes, "USE 17 acc\r\n");
    CHECK_BYTES(nm_node_bytes(&d.arena, step.root), "USE 5 none\r\n");
    CHECK_BYTES(described_send(&d, "use"), "USE 18 abc\r\n");
    described_close(&d);
}

TEST(branches_share_the_past_and_leave_it_alone)
{
    struct described d;
    struct nm_session branch;
    described_open(&d, lines);
    described_send(&d, "login");
    described_feed(&d, NM_SERVER, NM_SPAN("200 [abc]\r\n"));
    nm_session_init(&branch, d.protocol, 0);
    struct nm_step step = described_step(&d, "use");
    for (int i = 0; i < 3; i++) {
        nm_session_branch(&branch, &d.session);
        CHECK_BYTES(nm_session_send(&branch, &step, false).bytes, "USE 5 abc\r\n");
        CHECK(branch.events.count == 3 && branch.steps == 2 && d.session.events.count == 2);
    }
    nm_session_reset(&branch, 0);
    CHECK_BYTES(nm_session_send(&branch, &step, false).bytes, "USE 5 none\r\n");
    nm_session_free(&branch);
    described_close(&d);
}

TEST(replies_are_framed_and_matched_to_pipelined_messages)
{
    struct described d;
    described_open(&d, lines);
    CHECK(described_feed(&d, NM_SERVER, NM_SPAN("220 hello\r\n"))->request == NULL);
    described_feed(&d, NM_CLIENT, NM_SPAN("LOGIN\r\nHINT\r\nUSE 1 x\r\n"));
    described_feed(&d, NM_SERVER, NM_SPAN("150 wait\r\n600 news\r\n530-no\r\n200 inside\r\n53"));
    described_feed(&d, NM_SERVER, NM_SPAN("0 no\r\n299 fine\r\n"));
    const struct nm_event *const *replies = d.session.events.items + 4;
    CHECK(d.session.events.count == 7 && replies[0]->interim);
    CHECK(replies[1]->class_id == 530 && replies[1]->verdict == NM_VERDICT_REJECT);
    assert_string_equal(replies[1]->message->name, "login");
    assert_string_equal(replies[2]->message->name, "use");
    CHECK(replies[2]->request->allowed && replies[2]->server_state == 0);
    described_close(&d);
}

TEST(a_captive_state_reads_commands_as_its_body_unless_the_server_refused)
{
    struct described d;
    described_open(&d, lines);
    described_feed(&d, NM_CLIENT, NM_SPAN("LOGIN\r\n"));
    described_feed(&d, NM_SERVER, NM_SPAN("200 ok\r\n"));
    assert_string_equal(
        described_feed(&d, NM_CLIENT, NM_SPAN("DATA\r\nLOGIN\r\n.\r\n"))->message->name, "body");
    described_feed(&d, NM_SERVER, NM_SPAN("354 go\r\n250 ok\r\n"));
    described_feed(&d, NM_CLIENT, NM_SPAN("DATA\r\n"));
    described_feed(&d, NM_SERVER, NM_SPAN("554 no\r\n"));
    assert_string_equal(described_feed(&d, NM_CLIENT, NM_SPAN("LOGIN\r\n"))->message->name,
                        "login");
    described_close(&d);
}

TEST(a_long_message_in_small_pieces_is_complete_when_it_is_answered)
{
    struct described d;
    described_open(&d, lines);
    described_feed(&d, NM_CLIENT, NM_SPAN("LOGIN\r\nDATA\r\n"));
    for (int i = 0; i < 20000; i++)
        nm_session_feed(&d.session, NM_CLIENT, NM_SPAN("a line\r\n"));
    nm_session_feed(&d.session, NM_CLIENT, NM_SPAN(".\r\n"));
    const struct nm_event *body = described_feed(&d, NM_SERVER, NM_SPAN("250 ok\r\n"))->previous;
    CHECK(body->root->bytes.size == 160003 && !body->incomplete);
    described_close(&d);
}

TEST(steps_are_joined_and_split)
{
    struct described d;
    described_open(&d, lines);
    struct nm_step first = described_step(&d, "login"), second = described_step(&d, "hint");
    first.delivery = NM_DELIVER_JOINED;
    second.delivery = NM_DELIVER_SPLIT;
    second.split_at = 2;
    CHECK(nm_session_send(&d.session, &first, false).held);
    struct nm_encoded wire = nm_session_send(&d.session, &second, false);
    CHECK_BYTES(wire.bytes, "LOGIN\r\nHINT\r\n");
    CHECK(wire.split_at == 9 && !nm_session_send(&d.session, &first, true).held);
    described_close(&d);
}

TEST(a_message_after_an_unfinished_one_is_adrift)
{
    struct described d;
    described_open(&d, lines);
    struct nm_step step = described_step(&d, "login");
    nm_node_remove(described_field(step.root, "eol"));
    nm_session_send(&d.session, &step, false);
    described_send(&d, "login");
    CHECK(d.session.events.items[0]->incomplete && d.session.events.items[1]->adrift);
    described_close(&d);
}

TEST(a_second_connection_has_its_port_and_its_upload)
{
    struct described d;
    uint16_t port = 0;
    described_open(&d, lines);
    described_send(&d, "pasv");
    described_feed(&d, NM_SERVER, NM_SPAN("227 (127,0,0,1,4,1).\r\n"));
    CHECK(nm_session_port(&d.session, &port) && port == 1025);
    described_send(&d, "pasv");
    CHECK(!nm_session_port(&d.session, &port));
    struct nm_step step = described_step(&d, "stor");
    struct nm_encoded wire = nm_session_send(&d.session, &step, true);
    CHECK_BYTES(wire.bytes, "STOR\r\n");
    CHECK_BYTES(wire.upload, "content");
    described_close(&d);
}

TEST(a_recording_ends_where_tls_starts)
{
    struct described d;
    described_open(&d, lines);
    described_feed(&d, NM_CLIENT, NM_SPAN("TLS\r\n"));
    described_feed(&d, NM_CLIENT, NM_SPAN("\x16\x03\x01\n"));
    described_feed(&d, NM_SERVER, NM_SPAN("\x16\x03\x03\n"));
    CHECK(d.session.events.count == 1);
    described_close(&d);
}

TEST(a_recorded_token_is_live_only_where_it_agreed)
{
    struct described d;
    described_open(&d, lines);
    described_feed(&d, NM_CLIENT, NM_SPAN("LOGIN\r\n"));
    described_feed(&d, NM_SERVER, NM_SPAN("200 [old]\r\n"));
    described_feed(&d, NM_CLIENT, NM_SPAN("USE 1 old\r\nUSE 2 bad\r\n"));
    struct nm_case test = nm_session_to_case(&d.arena, &d.session);
    nm_session_reset(&d.session, 1);
    nm_session_send(&d.session, &test.steps.items[0], false);
    described_feed(&d, NM_SERVER, NM_SPAN("200 [fresh]\r\n"));
    CHECK_BYTES(nm_session_send(&d.session, &test.steps.items[1], false).bytes, "USE 1 fresh\r\n");
    CHECK_BYTES(nm_session_send(&d.session, &test.steps.items[2], true).bytes, "USE 2 bad\r\n");
    described_close(&d);
}

TEST(named_fields_give_a_reply_its_class)
{
    struct described d;
    described_open(&d, "protocol p over udp reply { id: u8  flags: u8  optional code: u8 } "
                       "{ class flags & 0x0f, code  accept \"1\"  reject \"2/*\" }");
    const struct nm_event *first = described_feed(&d, NM_SERVER, NM_SPAN("a\xf1"));
    CHECK(first->verdict == NM_VERDICT_ACCEPT);
    CHECK(described_feed(&d, NM_SERVER, NM_SPAN("b\x01"))->class_id == first->class_id);
    const struct nm_event *other = described_feed(&d, NM_SERVER, NM_SPAN("c\x02\x07"));
    assert_string_equal(other->class_name, "2/7");
    CHECK(other->verdict == NM_VERDICT_REJECT);
    described_close(&d);
}

TEST(rtsp_takes_its_track_and_session_from_replies)
{
    struct described d;
    described_open(&d, "rtsp");
    described_send(&d, "describe");
    described_feed(&d, NM_SERVER,
                   NM_SPAN("RTSP/1.0 200 OK\r\nContent-length: 38\r\n\r\n"
                           "a=control:*\r\nm=audio\r\na=control:left\r\n"));
    CHECK(nm_span_starts_with(described_send(&d, "setup"),
                              NM_SPAN("SETUP rtsp://127.0.0.1/test/left ")));
    const struct nm_event *reply = described_feed(
        &d, NM_SERVER,
        NM_SPAN("RTSP/1.0 200 OK\r\nSession: 0A1B2C3D;timeout=65\r\n\r\n$\0\0\x02\r\n"));
    CHECK(reply->class_id == 200);
    CHECK_BYTES(described_send(&d, "teardown"),
                "TEARDOWN rtsp://127.0.0.1/test RTSP/1.0\r\nCSeq: 3\r\nSession: 0A1B2C3D\r\n\r\n");
    described_close(&d);
}

RUN_TESTS(CASE(tokens_and_counters_follow_the_conversation),
          CASE(branches_share_the_past_and_leave_it_alone),
          CASE(replies_are_framed_and_matched_to_pipelined_messages),
          CASE(a_captive_state_reads_commands_as_its_body_unless_the_server_refused),
          CASE(a_long_message_in_small_pieces_is_complete_when_it_is_answered),
          CASE(steps_are_joined_and_split), CASE(a_message_after_an_unfinished_one_is_adrift),
          CASE(a_second_connection_has_its_port_and_its_upload),
          CASE(a_recording_ends_where_tls_starts),
          CASE(a_recorded_token_is_live_only_where_it_agreed),
          CASE(named_fields_give_a_reply_its_class),
          CASE(rtsp_takes_its_track_and_session_from_replies))
