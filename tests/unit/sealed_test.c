/* What SSH, DTLS and IKEv2 need of the language and of their layers, with no server. */
#include "check.h"
#include "judging.h"

static size_t size_sent(struct judging *judging, const char *name)
{
    struct nm_session *session = &judging->session;
    struct nm_step step =
        nm_step_build(&session->arena, nm_protocol_message(judging->protocol, name), NULL);
    return nm_session_send(session, &step, true).bytes.size;
}

TEST(a_message_with_a_condition_is_left_out_only_where_a_server_did_not_ask)
{
    struct judging judging;
    judging_open(&judging, "protocol p over udp\n"
                           "message hello { \"h\" }\n"
                           "message again if reply.token { \"a\" }\n"
                           "type answer = one of { token: \"t\", bytes }\n"
                           "reply answer {}");
    judging_talk(&judging, NM_SPAN("h"));
    assert_int_equal(size_sent(&judging, "again"), 1);
    judging_talk(&judging, NM_SPAN("h|<t"));
    assert_int_equal(size_sent(&judging, "again"), 1);
    judging_talk(&judging, NM_SPAN("h|<x"));
    assert_int_equal(size_sent(&judging, "again"), 0);
    assert_int_equal(judging.session.events.count, 2);
    judging_close(&judging);
}

TEST(padding_at_the_end_of_a_record_bounds_the_fields_before_it)
{
    struct judging judging;
    judging_open(&judging, "protocol p over tcp\n"
                           "message m { all: u8 := size(rest)  n: u8 := size(padding)\n"
                           "            body: bytes  padding: bytes sized }");
    judging_talk(&judging, NM_SPAN("\x06\x02zyx..\x02\x09."));
    const struct nm_event *const *events = judging.session.events.items;
    assert_int_equal(judging.session.events.count, 2);
    check_bytes(nm_node_find(events[0]->root, "body")->bytes, NM_SPAN("zyx"), __FILE__, __LINE__);
    CHECK(!events[0]->root->flawed && events[1]->root->flawed);
    judging_close(&judging);
}

TEST(fragments_are_joined_wherever_the_cut_was_and_a_second_copy_is_dropped)
{
    enum { HEADERS_SIZE = 25 };
    struct judging sender, reader;
    judging_open(&sender, "dtls");
    judging_open(&reader, "dtls");
    struct nm_arena arena = { 0 };
    struct nm_step step =
        nm_step_build(&arena, nm_protocol_message(sender.protocol, "client_hello"), NULL);
    step.delivery = NM_DELIVER_SPLIT;
    for (step.split_at = HEADERS_SIZE + 1; step.split_at < HEADERS_SIZE + 60; step.split_at++) {
        nm_session_reset(&sender.session, 1);
        nm_session_reset(&reader.session, 1);
        struct nm_encoded wire = nm_session_send(&sender.session, &step, true);
        CHECK(wire.bytes.size >= wire.plain.size + HEADERS_SIZE);
        nm_session_feed(&reader.session, NM_CLIENT, wire.bytes);
        nm_session_feed(&reader.session, NM_CLIENT, wire.bytes);
        assert_int_equal(reader.session.events.count, 1);
        check_bytes(nm_node_find(reader.session.events.items[0]->root, "fragment")->bytes,
                    nm_span_slice(wire.plain, 13, SIZE_MAX), __FILE__, __LINE__);
    }
    nm_arena_free(&arena);
    judging_close(&reader);
    judging_close(&sender);
}

TEST(an_ssh_packet_of_absurd_length_is_not_waited_for)
{
    struct judging judging;
    judging_open(&judging, "ssh");
    nm_session_feed(&judging.session, NM_SERVER, NM_SPAN("a notice\r\nSSH-2.0-x\r\n\x7f\0\0\0."));
    assert_int_equal(judging.session.events.count, 3);
    CHECK(judging.session.events.items[2]->opaque);
    judging_close(&judging);
}

RUN_TESTS(CASE(a_message_with_a_condition_is_left_out_only_where_a_server_did_not_ask),
          CASE(padding_at_the_end_of_a_record_bounds_the_fields_before_it),
          CASE(fragments_are_joined_wherever_the_cut_was_and_a_second_copy_is_dropped),
          CASE(an_ssh_packet_of_absurd_length_is_not_waited_for))
