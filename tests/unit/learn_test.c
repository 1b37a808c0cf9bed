#include "crypto/hooks.h"
#include "formats/playback.h"
#include "learn/builtin_match.h"
#include "learn/learn.h"
#include "learn/length_prefix.h"
#include "protocol/compile.h"
#include "unit/check.h"

static struct nm_arena arena;
static struct nm_evidence evidence;
static struct nm_protocol *protocol;
static struct nm_session session;
static struct nm_buffer doubts;

#define TALK(...)                                                                                  \
    talk((const struct nm_span[]){ __VA_ARGS__ },                                                  \
         sizeof((const struct nm_span[]){ __VA_ARGS__ }) / sizeof(struct nm_span))
#define S NM_SPAN_INIT

/* Requests and replies in turn. */
static struct nm_recording talk(const struct nm_span *turns, size_t count)
{
    struct nm_recording recording = { 0 };
    for (size_t i = 0; i < count; i++)
        nm_recording_add(&recording, &arena, i % 2 ? NM_FROM_SERVER : NM_FROM_CLIENT, turns[i]);
    return recording;
}

static void given(struct nm_recording input)
{
    evidence = (struct nm_evidence){ 0 };
    NM_ARENA_PUSH(&arena, evidence.inputs, input);
}

static void replayed(struct nm_recording replay)
{
    NM_ARENA_PUSH(&arena, evidence.replays, (struct nm_replay){ 0, replay });
}

static void learn(void)
{
    if (protocol != NULL)
        nm_session_free(&session);
    nm_protocol_free(protocol);
    protocol = NULL;
    struct nm_buffer text = { 0 };
    struct nm_compile_options options = { .hooks = nm_hook_families };
    nm_buffer_clear(&doubts);
    CHECK_OK(nm_learn(&evidence, &text, &doubts, &err));
    CHECK_OK(nm_protocol_compile("learned", nm_buffer_span(&text), &options, &protocol, &err));
    nm_buffer_free(&text);
    nm_session_init(&session, protocol, 0);
}

static struct nm_case first_input(void)
{
    nm_play_recording(&session, evidence.inputs.items);
    struct nm_case test = nm_session_to_case(&arena, &session);
    nm_session_reset(&session, 0);
    return test;
}

/* What the input's second request becomes when a server answers its first so. */
static struct nm_span second_request_after(struct nm_span reply)
{
    learn();
    struct nm_case test = first_input();
    CHECK(test.steps.count >= 2);
    nm_session_send(&session, &test.steps.items[0], false);
    nm_session_feed(&session, NM_SERVER, reply);
    return nm_session_send(&session, &test.steps.items[1], true).bytes;
}

static uint32_t class_of(struct nm_span request, struct nm_span reply)
{
    struct nm_recording recording = talk((struct nm_span[]){ request, reply }, 2);
    nm_play_recording(&session, &recording);
    return session.events.items[session.events.count - 1]->class_id;
}

TEST(a_random_word_that_comes_back_is_a_token)
{
    given(
        TALK(S("OPEN a\r\n"), S("OK handle=f3a9c2e1\r\n"), S("READ f3a9c2e1 10\r\n"), S("OK\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK handle=77b0\r\n")), "READ 77b0 10\r\n");
}

TEST(a_word_that_the_client_sent_first_is_an_echo)
{
    given(TALK(S("OPEN f3a9c2e1\r\n"), S("OK f3a9c2e1\r\n"), S("READ f3a9c2e1\r\n"), S("OK\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK 77b0\r\n")), "READ f3a9c2e1\r\n");
}

TEST(the_live_server_overrules_looks_both_ways)
{
    given(TALK(S("OPEN a\r\n"), S("OK 7 f3a9c2e1\r\n"), S("READ 7 f3a9c2e1\r\n"), S("OK\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("OK 8 f3a9c2e1\r\n"), S("READ\r\n"), S("ERR\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK 12 00000000\r\n")), "READ 12 f3a9c2e1\r\n");
}

TEST(a_seed_without_replies_gets_its_text_token_from_replays)
{
    given(TALK(S("OPEN a\r\nREAD f3a9c2e1\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK 0badcafe\r\n")), "READ f3a9c2e1\r\n");
    replayed(TALK(S("OPEN a\r\n"), S("OK 11aa22bb\r\n"), S("READ\r\n"), S("ERR\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("OK 9c8d7e6f\r\n"), S("READ\r\n"), S("ERR\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK 0badcafe\r\n")), "READ 0badcafe\r\n");
}

TEST(a_seed_that_gives_an_address_to_call_gets_a_second_connection)
{
    given(TALK(S("CALL 127,0,0,1,152,193\r\nFETCH a\r\nBYE\r\n")));
    learn();
    struct nm_case test = first_input();
    CHECK(test.steps.items[0].message->channel == NM_CHANNEL_ACCEPTS);
    CHECK(test.steps.items[1].message->channel == NM_CHANNEL_USES);
    CHECK(test.steps.items[2].message->channel == NM_CHANNEL_NONE);
    CHECK(protocol->unknown->channel == NM_CHANNEL_USES);
}

TEST(a_stale_token_goes_by_its_label_before_its_looks)
{
    given(TALK(S("OPEN a\r\nREAD ticket=f3a9c2e1\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("OK at=20261225 ticket=11aa22bb\r\n"), S("READ\r\n"),
                  S("ERR\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("OK at=20261226 ticket=9c8d7e6f\r\n"), S("READ\r\n"),
                  S("ERR\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("OK at=20270101 ticket=0badcafe\r\n")),
                "READ ticket=0badcafe\r\n");
}

TEST(a_seed_without_replies_gets_its_binary_token_from_replays)
{
    given(TALK(S("MG\1\0\3bob"
                 "MG\4\0\x08\x91\xe4\x3c\xd7note"
                 "MG\x09\0\4\x91\xe4\x3c\xd7")));
    replayed(TALK(S("1"), S("MG\x81\0\4\xa1\xb2\xc3\xd4"), S("2"), S("MG\xff\0\0")));
    replayed(TALK(S("1"), S("MG\x81\0\4\x5e\x6f\x70\x81"), S("2"), S("MG\xff\0\0")));
    CHECK_BYTES(second_request_after(NM_SPAN("MG\x81\0\4WXYZ")), "MG\4\0\x08WXYZnote");
}

TEST(a_stale_token_that_does_not_look_random_is_known_by_the_size_before_it)
{
    given(TALK(S("MG\1\0\x0a\1\1\1\1\1\1\1\1\1\0"
                 "MG\2\0\x12\1\1\1\1\1\1\1\1\1\x08\1\1\1\1\1\1\1\1"
                 "MG\x09\0\0")));
    replayed(TALK(S("1"), S("MG\x81\0\x09\x08\xa1\xb2\xc3\xd4\xe5\xf6\x97\x88"), S("2"),
                  S("MG\xff\0\0")));
    replayed(TALK(S("1"), S("MG\x81\0\x09\x08\x5e\x6f\x70\x81\x92\xa3\xb4\xc5"), S("2"),
                  S("MG\xff\0\0")));
    CHECK_BYTES(second_request_after(NM_SPAN("MG\x81\0\x09\x08STUVWXYZ")),
                "MG\2\0\x12\1\1\1\1\1\1\1\1\1\x08STUVWXYZ");
}

TEST(a_session_number_that_the_server_counts_up_is_a_token)
{
    given(TALK(S("\1\0\3bob"), S("\x81\0\4\0\0\0\x2a"), S("\4\0\6\0\0\0\x2ahi"), S("\x84\0\0")));
    replayed(TALK(S("1"), S("\x81\0\4\0\0\0\1"), S("2"), S("\xff\0\0")));
    CHECK_BYTES(second_request_after(NM_SPAN("\x81\0\4\0\0\1\7")), "\4\0\6\0\0\1\7hi");
}

/* The recorded server was slow, so its nonce came after the client's own. */
TEST(a_nonce_that_the_live_server_sends_sooner_is_no_token)
{
    given(TALK(S("\1\0\3bob"), S(""), S("\2\0\x08\x91\xe4\x3c\xd7\xa8\x5f\xb6\xc9"),
               S("\x82\0\x08\x11\x22\x33\x44\x55\x66\x77\x88"), S("\3\0\1k"), S("\x83\0\0")));
    replayed(TALK(S("1"), S("\x82\0\x08\xa1\xb2\xc3\xd4\xe5\xf6\x97\x18"), S("2"), S(""), S("3"),
                  S("\x83\0\0")));
    replayed(TALK(S("1"), S("\x82\0\x08\x5e\x6f\x70\x81\x92\xa3\xb4\xc5"), S("2"), S(""), S("3"),
                  S("\x83\0\0")));
    CHECK_BYTES(second_request_after(NM_SPAN("\x82\0\x08STUVWXYZ")),
                "\2\0\x08\x91\xe4\x3c\xd7\xa8\x5f\xb6\xc9");
    CHECK(first_input().steps.items[1].message->silent);
}

TEST(a_word_that_the_live_server_sends_sooner_is_no_token)
{
    given(TALK(S("OPEN a\r\n"), S(""), S("NONCE f3a9c2e1\r\n"), S("NONCE 77b0d4c3\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("NONCE 11aa22bb\r\n"), S("NONCE\r\n")));
    replayed(TALK(S("OPEN a\r\n"), S("NONCE 9c8d7e6f\r\n"), S("NONCE\r\n")));
    CHECK_BYTES(second_request_after(NM_SPAN("NONCE 0badcafe\r\n")), "NONCE f3a9c2e1\r\n");
}

TEST(silence_that_the_capture_shows_is_expected)
{
    given(TALK(S("SET a\r\n"), S(""), S("GET a\r\n"), S("OK 1\r\n"), S("ONE\r\nTWO\r\n"),
               S("OK\r\nOK\r\n"), S("BYE\r\n")));
    learn();
    CHECK(nm_protocol_message(protocol, "set")->silent);
    CHECK(nm_protocol_message(protocol, "bye")->silent);
    CHECK(!nm_protocol_message(protocol, "get")->silent);
    CHECK(!nm_protocol_message(protocol, "one")->silent);
}

TEST(a_counter_goes_on_counting_when_a_message_is_dropped)
{
    given(TALK(S("\0\7\0\2\3a"), S("\0\7\0\1\3"), S("\0\x08\0\4\6abc"), S("\0\x08\0\1\6"),
               S("\0\x09\0\3\3ab"), S("\0\x09\0\1\3")));
    learn();
    struct nm_case test = first_input();
    nm_case_remove(&test, 1);
    struct nm_recording sent = nm_record_case(&session, &test, &arena);
    CHECK_BYTES(sent.chunks.items[1].bytes, "\0\x08\0\3\3ab");
}

TEST(a_binary_class_ignores_ids_and_lengths_but_not_the_status)
{
    struct nm_span request = NM_SPAN("\0\x09\xc1\x77hello!!");
    given(TALK(S("\0\7\x5a\x91hello"), S("\0\6\x5a\x91\x80\0hi"), S("\0\5\xe3\x2cyou"),
               S("\0\x08\xe3\x2c\x80\0hey!")));
    learn();
    uint32_t usual = class_of(request, NM_SPAN("\0\6\xc1\x77\x80\0hi"));
    assert_int_equal(usual, class_of(request, NM_SPAN("\0\x09\x12\x34\x80\0other")));
    assert_int_not_equal(usual, class_of(request, NM_SPAN("\0\6\xc1\x77\x80\3hi")));
}

TEST(a_binary_class_ignores_flags_that_are_copied_from_the_request)
{
    given(TALK(S("\0\7\x5a\x91\1\0zzc"), S("\0\6\x5a\x91\x81\0hi"), S("\0\6\xe3\x2c\1\0zz"),
               S("\0\x08\xe3\x2c\x81\0hey!")));
    learn();
    struct nm_span flagged = NM_SPAN("\0\5\xc1\x77\x28\x10z");
    uint32_t usual = class_of(NM_SPAN("\0\5\xc1\x77\1\0z"), NM_SPAN("\0\4\xc1\x77\x81\0"));
    assert_int_equal(usual, class_of(flagged, NM_SPAN("\0\4\xc1\x77\xa8\x10")));
    assert_int_not_equal(usual, class_of(flagged, NM_SPAN("\0\4\xc1\x77\xa8\x14")));
}

TEST(a_text_class_ignores_the_tag_that_the_request_chose)
{
    given(TALK(S("a1 LOGIN bob\r\n"), S("a1 OK in\r\n"), S("a2 LIST\r\n"), S("a2 OK 12:30\r\n")));
    learn();
    struct nm_span request = NM_SPAN("zz LIST\r\n");
    uint32_t usual = class_of(request, NM_SPAN("zz OK 12:31\r\n"));
    assert_int_equal(usual, class_of(request, NM_SPAN("other OK\r\n")));
    assert_int_not_equal(usual, class_of(request, NM_SPAN("zz NO\r\n")));
}

static enum nm_verdict verdict_of(struct nm_span request, struct nm_span reply)
{
    class_of(request, reply);
    return session.events.items[session.events.count - 1]->verdict;
}

static void broken(struct nm_span request, struct nm_span reply)
{
    NM_ARENA_PUSH(&arena, evidence.probes, (struct nm_broken_exchange){ request, reply });
}

TEST(an_echoed_id_is_no_class_where_all_requests_have_one_type)
{
    struct nm_recording recording = TALK(S("\x40\1\x7d\x34\xb1"
                                           "a"),
                                         S("\x60\x45\x7d\x34\xff"
                                           "1"),
                                         S("\x40\1\x7d\x35\xb2"
                                           "bc"),
                                         S("\x60\x45\x7d\x35\xff"
                                           "22"),
                                         S("\x40\1\x7d\x36\xb1"
                                           "a"),
                                         S("\x60\x45\x7d\x36\xff"
                                           "3"));
    recording.transport = NM_UDP;
    given(recording);
    learn();
    struct nm_span request = NM_SPAN("\x40\1\x11\x99\xb1z");
    CHECK(verdict_of(request, NM_SPAN("\x60\x45\x11\x99\xffx")) == NM_VERDICT_ACCEPT);
    CHECK(verdict_of(request, NM_SPAN("\x60\x84\x11\x99")) == NM_VERDICT_REJECT);
}

TEST(a_tagged_line_gives_the_class_whatever_comes_before_it)
{
    given(TALK(S("X1 SELECT in\r\n"), S("* 3 EXISTS\r\n* OK seen\r\nX1 OK done\r\n"),
               S("X2 CLOSE\r\n"), S("* BYE\r\nX2 OK done\r\n")));
    learn();
    struct nm_span request = NM_SPAN("Q7 SELECT x\r\n");
    CHECK(verdict_of(request, NM_SPAN("* OK so far\r\nQ7 NO gone\r\n")) == NM_VERDICT_REJECT);
    CHECK(session.events.items[1]->interim);
    CHECK(verdict_of(request, NM_SPAN("* NO matter\r\nQ7 OK\r\n")) == NM_VERDICT_ACCEPT);
}

TEST(a_body_that_the_client_waited_to_send_is_part_of_its_message)
{
    given(TALK(S("X1 APPEND in {9}\r\n"), S("+ go on\r\n"), S("a: b\r\n\r\nc\r\n"),
               S("X1 OK kept\r\n"), S("X2 FETCH 10\r\n"), S("X2 OK\r\n"), S("X3 CLOSE\r\n"),
               S("X3 OK\r\n")));
    learn();
    struct nm_case test = first_input();
    assert_int_equal(test.steps.count, 3);
    assert_int_equal(nm_session_send(&session, &test.steps.items[0], false).pauses.count, 1);
    nm_session_feed(&session, NM_SERVER, NM_SPAN("+ ready\r\n"));
    CHECK(session.events.items[1]->interim);
}

TEST(messages_that_were_written_with_a_signature_are_parted_from_it)
{
    given(TALK(S("HI\1THERE\0\0\5\1\x81\2\3\4\5\0\0\2\2\x86\7"), S("\0\0\1\4\xf0"),
               S("\0\0\3\1\x91\2\3"), S("\0\0\2\4\xf0\1"), S("\0\0\1\7\x90"), S("\0\0\0\4")));
    learn();
    struct nm_case test = first_input();
    assert_int_equal(test.steps.count, 5);
    CHECK_BYTES(nm_node_bytes(&arena, test.steps.items[0].root), "HI\1THERE");
}

TEST(a_reply_that_came_late_in_the_capture_is_not_missed)
{
    given(TALK(S("GET a\r\n"), S("OK wait\r\n"), S("ACK\r\n"), S("OK here it is\r\n")));
    replayed(TALK(S("GET a\r\n"), S("OK wait\r\nOK here it is\r\n"), S("ACK\r\n")));
    learn();
    CHECK(nm_protocol_message(protocol, "ack")->silent);
    evidence.replays.count = 0;
    replayed(TALK(S("GET a\r\n"), S("OK wait\r\n"), S("ACK\r\n")));
    learn();
    CHECK(!nm_protocol_message(protocol, "ack")->silent);
}

TEST(a_password_that_the_user_gives_is_not_copied_from_the_capture)
{
    given(TALK(S(""), S("220 hi\r\n"), S("USER bob\r\n"), S("331 go\r\n"), S("PASS hunter2\r\n"),
               S("230 in\r\n")));
    const char *setting = "password=hunter2";
    struct nm_buffer text = { 0 };
    assert_string_equal(
        nm_match_builtin(&evidence.inputs, (struct nm_names){ &setting, 1 }, NULL, &text), "ftp");
    CHECK(strstr(nm_buffer_text(&text), "bob") != NULL &&
          strstr(nm_buffer_text(&text), "hunter2") == NULL);
    nm_buffer_free(&text);
}

TEST(broken_messages_show_which_word_is_the_status)
{
    given(TALK(S("GET a\n"), S("RESULT from node fine 1\n"), S("PUT b\n"),
               S("RESULT from node fine 2\n")));
    broken(NM_SPAN("ZZZ a\n"), NM_SPAN("RESULT from node unknown 3\n"));
    broken(NM_SPAN("GET Z\n"), NM_SPAN("RESULT from node missing 4\n"));
    learn();
    CHECK(verdict_of(NM_SPAN("GET c\n"), NM_SPAN("RESULT from node fine 9\n")) ==
          NM_VERDICT_ACCEPT);
    CHECK(verdict_of(NM_SPAN("GET c\n"), NM_SPAN("RESULT from node missing 9\n")) ==
          NM_VERDICT_REJECT);
}

TEST(a_reply_that_ends_every_turn_does_not_hide_a_refusal)
{
    given(TALK(S("Q\0\0\0\7one"), S("C\0\0\0\6okZ\0\0\0\5I"), S("P\0\0\0\x09three"),
               S("T\0\0\0\x08nameC\0\0\0\7yesZ\0\0\0\5I"),
               S("Q\0\0\0\x08"
                 "four"),
               S("C\0\0\0\6okZ\0\0\0\5I")));
    learn();
    struct nm_span request = NM_SPAN("Q\0\0\0\5x");
    CHECK(verdict_of(request, NM_SPAN("E\0\0\0\6noZ\0\0\0\5I")) == NM_VERDICT_REJECT);
    CHECK(verdict_of(request, NM_SPAN("C\0\0\0\6okZ\0\0\0\5I")) == NM_VERDICT_ACCEPT);
}

/* What the input's first request becomes when the leaf that holds `old` is given other bytes. */
static struct nm_span first_request_with(struct nm_span old, struct nm_span new)
{
    learn();
    struct nm_case test = first_input();
    struct nm_node *root = test.steps.items[0].root;
    struct nm_node *node = root;
    while (node != NULL && !(nm_node_is_leaf(node) && nm_span_equal(node->bytes, old)))
        node = nm_node_walk(root, node);
    CHECK(node != NULL);
    nm_node_set_bytes(&arena, node, new);
    return nm_session_send(&session, &test.steps.items[0], true).bytes;
}

TEST(every_length_around_a_nested_item_follows_it)
{
    given(TALK(S("\1\0\x18\x10\0\3abc\x20\0\x0f\x31\0\4name\x32\0\5value"), S("\x81\0\0"),
               S("\2\0\2\7\7"), S("\x82\0\0")));
    CHECK_BYTES(first_request_with(NM_SPAN("name"), NM_SPAN("n")),
                "\1\0\x15\x10\0\3abc\x20\0\x0c\x31\0\1n\x32\0\5value");
}

TEST(asn1_is_learned_as_a_tree_and_classed_by_its_status)
{
    given(TALK(S("\x30\x0d\2\1\1\x60\x08\2\1\3\4\3bob"), S("\x30\x08\2\1\1\x61\3\x0a\1\0")));
    CHECK_BYTES(first_request_with(NM_SPAN("bob"), NM_SPAN("alice")),
                "\x30\x0f\2\1\1\x60\x0a\2\1\3\4\5alice");
    struct nm_span request = evidence.inputs.items[0].chunks.items[0].bytes;
    CHECK(verdict_of(request, NM_SPAN("\x30\x09\2\2\1\7\x61\3\x0a\1\0")) == NM_VERDICT_ACCEPT);
    CHECK(verdict_of(request, NM_SPAN("\x30\x08\2\1\1\x61\3\x0a\1\x31")) == NM_VERDICT_REJECT);
}

TEST(blanks_around_a_length_are_allowed)
{
    given(TALK(S("PUT a X/1\r\nSize:    5 \r\n\r\nhello"), S("X/1 200 OK\r\n\r\n")));
    CHECK_BYTES(first_request_with(NM_SPAN("hello"), NM_SPAN("hi")),
                "PUT a X/1\r\nSize:    2 \r\n\r\nhi");
    struct nm_recording other =
        TALK(S("PUT b X/1\r\nSize:2\r\n\r\nhiPUT c X/1\r\nSize: 1\r\n\r\nx"));
    nm_play_recording(&session, &other);
    assert_int_equal(session.events.count, 2);
    CHECK(!session.events.items[0]->root->flawed && !session.events.items[1]->root->flawed);
}

TEST(a_missing_framing_is_said_to_be_doubtful)
{
    given(TALK(S("\x91\xe4\x3c\xd7\1"), S("\xff"), S("\xa8\x5f\xb6\xc9\xf0\xee\2"), S("\xff")));
    learn();
    CHECK(strstr(nm_buffer_text(&doubts), "No length field was found") != NULL);
}

TEST(with_nothing_from_a_client_there_is_nothing_to_learn)
{
    given(TALK(S(""), S("220 hello\r\n")));
    struct nm_buffer text = { 0 };
    CHECK_FAILS(nm_learn(&evidence, &text, &doubts, &err), "nothing to learn from");
}

static struct nm_length_prefix random_prefix(struct nm_rng *rng)
{
    static const size_t widths[] = { 1, 2, 3, 4, 8 };
    const struct nm_number_form *form =
        nm_number_form(widths[nm_rng_below(rng, NM_COUNT(widths))], nm_rng_one_in(rng, 2));
    size_t offset = nm_rng_below(rng, 13);
    const int bases[] = { 0, -(int)(offset + form->width), (int)nm_rng_between(rng, 1, 8) };
    return (struct nm_length_prefix){ form, offset, bases[nm_rng_below(rng, NM_COUNT(bases))] };
}

static struct nm_span random_message(struct nm_rng *rng, const struct nm_length_prefix *prefix)
{
    uint8_t noise[200];
    nm_rng_fill(rng, noise, sizeof noise);
    size_t rest = nm_rng_between(rng, 8, 150);
    struct nm_buffer message = { 0 };
    nm_buffer_add(&message, nm_span_of(noise + 180, prefix->offset));
    (prefix->form->little_endian ? nm_buffer_add_little_endian : nm_buffer_add_big_endian)(
        &message, prefix->form->width, (uint64_t)((int)rest - prefix->uncounted));
    nm_buffer_add(&message, nm_span_of(noise, rest));
    struct nm_span bytes = nm_arena_copy(&arena, nm_buffer_span(&message));
    nm_buffer_free(&message);
    return bytes;
}

TEST(any_length_prefix_learned_from_five_messages_splits_others)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct nm_rng rng = { seed };
        struct nm_length_prefix prefix = random_prefix(&rng);
        struct nm_recording recording = { 0 };
        for (size_t i = 0; i < 5; i++) {
            nm_recording_add(&recording, &arena, NM_FROM_CLIENT, random_message(&rng, &prefix));
            nm_recording_add(&recording, &arena, NM_FROM_SERVER, NM_SPAN("k"));
        }
        given(recording);
        learn();
        struct nm_span one = random_message(&rng, &prefix);
        struct nm_buffer joined = { 0 };
        nm_buffer_add(&joined, one);
        nm_buffer_add(&joined, random_message(&rng, &prefix));
        nm_session_feed(&session, NM_CLIENT, nm_buffer_span(&joined));
        nm_buffer_free(&joined);
        assert_int_equal(session.events.count, 2);
        assert_int_equal(session.events.items[0]->wire.size, one.size);
    }
}

RUN_TESTS(CASE(a_random_word_that_comes_back_is_a_token),
          CASE(a_word_that_the_client_sent_first_is_an_echo),
          CASE(the_live_server_overrules_looks_both_ways),
          CASE(a_seed_without_replies_gets_its_text_token_from_replays),
          CASE(a_seed_that_gives_an_address_to_call_gets_a_second_connection),
          CASE(a_stale_token_goes_by_its_label_before_its_looks),
          CASE(a_seed_without_replies_gets_its_binary_token_from_replays),
          CASE(a_stale_token_that_does_not_look_random_is_known_by_the_size_before_it),
          CASE(a_session_number_that_the_server_counts_up_is_a_token),
          CASE(a_nonce_that_the_live_server_sends_sooner_is_no_token),
          CASE(a_word_that_the_live_server_sends_sooner_is_no_token),
          CASE(silence_that_the_capture_shows_is_expected),
          CASE(a_counter_goes_on_counting_when_a_message_is_dropped),
          CASE(a_binary_class_ignores_ids_and_lengths_but_not_the_status),
          CASE(a_binary_class_ignores_flags_that_are_copied_from_the_request),
          CASE(a_text_class_ignores_the_tag_that_the_request_chose),
          CASE(an_echoed_id_is_no_class_where_all_requests_have_one_type),
          CASE(a_tagged_line_gives_the_class_whatever_comes_before_it),
          CASE(a_body_that_the_client_waited_to_send_is_part_of_its_message),
          CASE(messages_that_were_written_with_a_signature_are_parted_from_it),
          CASE(a_reply_that_came_late_in_the_capture_is_not_missed),
          CASE(a_password_that_the_user_gives_is_not_copied_from_the_capture),
          CASE(broken_messages_show_which_word_is_the_status),
          CASE(a_reply_that_ends_every_turn_does_not_hide_a_refusal),
          CASE(every_length_around_a_nested_item_follows_it),
          CASE(asn1_is_learned_as_a_tree_and_classed_by_its_status),
          CASE(blanks_around_a_length_are_allowed), CASE(a_missing_framing_is_said_to_be_doubtful),
          CASE(with_nothing_from_a_client_there_is_nothing_to_learn),
          CASE(any_length_prefix_learned_from_five_messages_splits_others))
