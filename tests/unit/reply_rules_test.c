#include "check.h"
#include "judging.h"

#include "protocol/compile.h"

struct example {
    const char *conversation, *expected;
};

static void check_replies(const char *description, const struct example *examples, size_t count)
{
    struct judging judging;
    struct nm_buffer ids = { 0 };
    judging_open(&judging, description);
    for (size_t i = 0; i < count; i++) {
        judging_talk(&judging, nm_span_of_text(examples[i].conversation));
        const struct nm_wrong_replies *wrong = nm_judge_wrong_replies(&judging.judge);
        nm_buffer_clear(&ids);
        for (size_t at = 0; at < wrong->count; at++)
            nm_buffer_printf(&ids, "%s%s", at > 0 ? " " : "", wrong->items[at].rule->id);
        if (strcmp(nm_buffer_text(&ids), examples[i].expected) != 0)
            fail_msg("%s\ngives \"%s\"", examples[i].conversation, nm_buffer_text(&ids));
    }
    nm_buffer_free(&ids);
    judging_close(&judging);
}

#define STORE                                                                                      \
    "protocol store over tcp 1\n"                                                                  \
    "type line = { code: decimal  list of { \" \" item: text of \"a-z0-9\" }  eol }\n"             \
    "reply line { greets  class code  accept 2yz  reject 5yz  interim 1yz }\n"                     \
    "message open { command \"OPEN\" eol }\n"                                                      \
    "message get { command \"GET\" \" \" tag: decimal = 1 eol }\n"                                 \
    "states { shut | opened -> opened on open  shut | opened on get }\n"

static const char store[] = STORE
    "rule small \"-\" tag <= 9\n"
    "rule echoed \"-\" answering get if reply.code == 200: has(reply.item) and reply.item == tag\n"
    "rule short \"-\" answering open for reply.item: size(this) <= 3\n"
    "rule not-yet \"-\" answering get if state in {shut}: reply.code != 201\n"
    "rule same \"-\" answering get if reply.code == 202: reply.item == reply(open).item\n"
    "rule coded \"-\" answering *: reply.code in 100..599 always\n";

#define HI "<200\r\n|"

TEST(a_reply_is_judged_against_its_message_the_state_and_earlier_replies)
{
    static const struct example examples[] = {
        { HI "GET 1\r\n|<200 1\r\n|GET 2\r\n|<200 2\r\n", "" },
        { HI "GET 1\r\n|<200 1\r\n|GET 2\r\n|<200 1\r\n", "echoed" },
        { HI "GET 1\r\n|<200 1\r\n|GET 1\r\n|<200\r\n", "echoed" },
        { HI "OPEN\r\n|<200 a bbbb c\r\n", "short" },
        { HI "OPEN\r\n|<100 long\r\n200\r\n", "short" },
        { HI "OPEN\r\n|<200\r\n|GET 1\r\n|<201\r\n", "" },
        { HI "OPEN\r\n|<500\r\n|GET 1\r\n|<201\r\n", "not-yet" },
        { HI "OPEN\r\n|<200 a\r\n|GET 1\r\n|<202 a\r\n|GET 1\r\n|<202 b\r\n", "same" },
        { HI "OPEN\r\n|<200 long\r\n|OPEN\r\n|<200 long\r\n|GET 1\r\n|<200 2\r\n", "short echoed" },
    };
    check_replies(store, examples, NM_COUNT(examples));
}

TEST(only_a_rule_that_says_always_is_judged_once_a_message_was_wrong)
{
    static const struct example examples[] = {
        { HI "GET 10\r\n|<200 1\r\n", "" },
        { HI "GET 10\r\n|<500\r\n|GET 1\r\n|<200 2\r\n", "" },
        { HI "GET 10\r\n|<999\r\n", "coded" },
        { HI "WHAT\r\n|<999\r\n", "coded" },
        { HI "GET 10\r\n|<200 10\r\n|GET 1\r\n|<999\r\n", "" },
    };
    check_replies(store, examples, NM_COUNT(examples));
}

TEST(a_reply_that_may_be_part_of_one_or_answer_another_message_is_not_judged)
{
    static const struct example examples[] = {
        { HI "GET 12\r\n|<99", "" },
        { HI "GET 1\r\n|<200", "" },
        { HI "GET 1\r\nGET 2\r\n|<200 2\r\n200 1\r\n", "" },
        { HI "GET 1\r\n|GET 2\r\n|<200 2\r\n", "" },
        { HI "GET 1\r\n|<200 7\r\n200 1\r\n", "" },
        { HI "GET 1|<999\r\n", "" },
        { "GET 1\r\n|<200\r\n", "" },
        { "<100\r\n|GET 1\r\n|<200\r\n", "" },
    };
    check_replies(store, examples, NM_COUNT(examples));
}

#define GREETING "<220 hi\r\n|"
#define ASK(command, reply) command "\r\n|<" reply "\r\n|"
#define LOGIN GREETING ASK("USER a", "331 a") ASK("PASS b", "230 a")
#define HELLO GREETING ASK("EHLO a", "250-a\r\n250-\r\n250 b")
#define MAIL HELLO ASK("MAIL FROM:<a@b>", "250") ASK("RCPT TO:<c@d>", "251 a")
#define FIFTY "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define FIVE_HUNDRED FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY
#define REQUEST(verb, headers) verb " rtsp://a/b RTSP/1.0\r\nCSeq: 5\r\n" headers "\r\n|<"
#define SETUP REQUEST("SETUP", "Transport: RTP/AVP\r\n") "RTSP/1.0 200 OK\r\nCSeq: 5\r\n"

TEST(the_built_in_descriptions_catch_wrong_replies_and_pass_unusual_ones)
{
    static const struct example ftp[] = {
        { LOGIN ASK("PASV", "227 =127,0,0,1,200,255") ASK("EPSV", "229 Go (!!!5!)")
              ASK("PWD", "257 \"/a\"\"b\"") ASK("SIZE a", "213 0")
                  ASK("MDTM a", "213 20240229123000.5") ASK("STAT", "211-a\r\n b\r\n211 c"),
          "" },
        { LOGIN ASK("PASV", "227 (127,0,0,1,200,256)"), "passive-reply" },
        { LOGIN ASK("EPSV", "229 (5)"), "extended-passive-reply" },
        { LOGIN ASK("PWD", "257 /"), "folder-reply" },
        { LOGIN ASK("SIZE a", "213 -1"), "size-reply" },
        { LOGIN ASK("MDTM a", "213 191240229123000"), "time-reply" },
        { LOGIN ASK("RNFR a", "250 a"), "pending-reply" },
        { LOGIN ASK("NOOP", "OK"), "reply-code" },
        { LOGIN "NOOP\r\n|<200 a\n", "reply-line-end" },
        { LOGIN ASK("X\ra", "500 X\nwhat"), "" },
    };
    static const struct example smtp[] = {
        { MAIL ASK("DATA", "354") ASK(".", "250 " FIVE_HUNDRED "aaaaaa") ASK("QUIT", "221"), "" },
        { HELLO ASK("AUTH CRAM-MD5 YQ==", "334 ") ASK("NOOP", "235 a"), "" },
        { HELLO ASK("VRFY " FIVE_HUNDRED, "252 " FIVE_HUNDRED FIFTY), "" },
        { HELLO ASK("NOOP", "250 " FIVE_HUNDRED "aaaaaaa"), "reply-line-size" },
        { HELLO ASK("NOOP", "150 a"), "reply-code" },
        { HELLO ASK("HELP", "214-a\r\nb\r\n214 c"), "reply-lines" },
        { MAIL ASK("DATA", "250 a"), "data-reply" },
        { HELLO ASK("RSET", "220 a"), "done-reply" },
        { HELLO ASK("QUIT", "250 a"), "quit-reply" },
        { HELLO ASK("AUTH LOGIN", "334 YQ==") ASK("*", "235 a"), "cancel-reply" },
    };
    static const struct example rtsp[] = {
        { REQUEST("OPTIONS", "") "RTSP/1.0 200 OK\r\ncseq:05 \r\n\r\n", "" },
        { REQUEST("OPTIONS", "") "RTSP/1.0 400 Bad\r\n\r\n", "" },
        { REQUEST("OPTIONS", "") "ANNOUNCE rtsp://a/b RTSP/1.0\r\nCSeq: 1\r\n\r\n", "" },
        { SETUP "Transport: RTP/AVP;mode=\"PLAY,RECORD\"\r\n\r\n", "" },
        { SETUP "Transport: RTP/AVP,RTP/AVP/TCP\r\n\r\n", "one-transport-chosen" },
        { REQUEST("OPTIONS", "") "RTSP/1.0 200 OK\r\nCSeq: 4\r\n\r\n", "cseq-echoed" },
        { REQUEST("OPTIONS", "") "RTSP/1.0 404 No\r\n\r\n", "cseq-echoed" },
        { REQUEST("OPTIONS", "") "HTTP/1.0 200 OK\r\nCSeq: 5\r\n\r\n", "status-line" },
        { REQUEST("DESCRIBE", "") "RTSP/1.0 200 OK\r\nCSeq: 5\r\nContent-Length: 1\r\n\r\nv",
          "description-has-type" },
    };
    check_replies("ftp", ftp, NM_COUNT(ftp));
    check_replies("smtp", smtp, NM_COUNT(smtp));
    check_replies("rtsp", rtsp, NM_COUNT(rtsp));
}

/* Sends the message, and answers with what `answer` makes of its bytes. */
static const char *verdict_on(struct judging *judging, const char *message,
                              void (*answer)(struct nm_span sent, int fault, struct nm_buffer *out),
                              int fault)
{
    struct nm_arena arena = { 0 };
    struct nm_buffer reply = { 0 };
    struct nm_step step =
        nm_step_build(&arena, nm_protocol_message(judging->protocol, message), NULL);
    nm_session_reset(&judging->session, 1);
    nm_judge_reset(&judging->judge);
    answer(nm_session_send(&judging->session, &step, true).bytes, fault, &reply);
    nm_session_feed(&judging->session, NM_SERVER, nm_buffer_span(&reply));
    nm_judge_until(&judging->judge, &judging->session, SIZE_MAX);
    nm_buffer_free(&reply);
    nm_arena_free(&arena);
    const struct nm_wrong_replies *wrong = nm_judge_wrong_replies(&judging->judge);
    return wrong->count > 0 ? wrong->items[wrong->count - 1].rule->id : "";
}

/* `fault` is the offset of a byte to change, or 0. */
static void server_hello(struct nm_span sent, int fault, struct nm_buffer *out)
{
    nm_buffer_add(out, NM_SPAN("\x16\x03\x03\x00\x2a\x02\x00\x00\x26\x03\x03"));
    nm_buffer_add(out, nm_span_slice(sent, 11, 32));
    nm_buffer_add(out, NM_SPAN("\x00\xc0\x2f\x00"));
    out->bytes[fault] += fault > 0;
}

/* The offer itself, which has two transforms. */
static void ike_answer(struct nm_span sent, int fault, struct nm_buffer *out)
{
    nm_buffer_add(out, sent);
    out->bytes[fault] += 1;
}

TEST(a_handshake_is_answered_from_what_it_offered)
{
    struct judging judging;
    judging_open(&judging, "tls");
    assert_string_equal(verdict_on(&judging, "client_hello", server_hello, 0), "");
    assert_string_equal(verdict_on(&judging, "client_hello", server_hello, 10), "version-offered");
    assert_string_equal(verdict_on(&judging, "client_hello", server_hello, 45), "suite-offered");
    assert_string_equal(verdict_on(&judging, "client_hello", server_hello, 46),
                        "compression-offered");
    judging_close(&judging);
    judging_open(&judging, "ikev1");
    assert_string_equal(verdict_on(&judging, "main_1", ike_answer, 8), "one-transform-chosen");
    assert_string_equal(verdict_on(&judging, "main_1", ike_answer, 0), "");
    judging_close(&judging);
}

static void check_refused(const char *text, const char *words)
{
    const struct nm_compile_options options = { 0 };
    struct nm_protocol *protocol = NULL;
    CHECK_FAILS(nm_protocol_compile("test.nm", nm_span_of_text(text), &options, &protocol, &err),
                words);
}

TEST(a_rule_on_replies_that_could_not_work_is_refused)
{
    check_refused(STORE "rule a \"-\" answering get: tag == 1", "must read the reply");
    check_refused(STORE "rule a \"-\" answering get: reply.cod == 1", "did you mean 'code'");
    check_refused(STORE "rule a \"-\" answering open: reply.code == tag", "no field 'tag'");
    check_refused(STORE "rule a \"-\" answering get for reply.item: this == tag", "in a reply");
    check_refused(STORE "rule a \"-\" answering get for reply.item | tag: this == 1",
                  "not of both");
    check_refused(STORE "rule a \"-\" answering get for reply.item: derived", "'derived'");
    check_refused(STORE "rule a \"-\" answering get: reply.code == 1 must reject", "'always'");
}

RUN_TESTS(CASE(a_reply_is_judged_against_its_message_the_state_and_earlier_replies),
          CASE(only_a_rule_that_says_always_is_judged_once_a_message_was_wrong),
          CASE(a_reply_that_may_be_part_of_one_or_answer_another_message_is_not_judged),
          CASE(the_built_in_descriptions_catch_wrong_replies_and_pass_unusual_ones),
          CASE(a_handshake_is_answered_from_what_it_offered),
          CASE(a_rule_on_replies_that_could_not_work_is_refused))
