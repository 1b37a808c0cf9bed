/* Sessions that the RFCs allow, however unusual, and servers that keep to them. All are written
 * from the RFCs: the generator and the judge could share a mistake. */
#include "check.h"
#include "judging.h"

#include <stdio.h>

static void check_valid(const char *protocol, const char *const *sessions, size_t count)
{
    struct judging judging;
    judging_open(&judging, protocol);
    for (size_t i = 0; i < count; i++) {
        judging_talk(&judging, nm_span_of_text(sessions[i]));
        const char *violated = judging_ids(&judging, NM_RULE_VIOLATED);
        if (*violated != '\0')
            fail_msg("%s\nviolates %s", sessions[i], violated);
        if (nm_judge_wrong_replies(&judging.judge)->count > 0)
            fail_msg("%s\nhas a wrong reply", sessions[i]);
    }
    judging_close(&judging);
}

struct example {
    const char *conversation, *expected;
};

static void check_violations(const char *protocol, const struct example *examples, size_t count)
{
    struct judging judging;
    judging_open(&judging, protocol);
    for (size_t i = 0; i < count; i++) {
        judging_talk(&judging, nm_span_of_text(examples[i].conversation));
        const char *violated = judging_ids(&judging, NM_RULE_VIOLATED);
        if (strcmp(violated, examples[i].expected) != 0)
            fail_msg("%s\nviolates \"%s\"", examples[i].conversation, violated);
    }
    judging_close(&judging);
}

#define GREETING "<220 hi\r\n|"
#define ASK(command, code) command "\r\n|<" #code " x\r\n|"
#define LOGIN "USER a\r\nPASS b\r\n"
#define LOGGED_IN GREETING ASK("USER a", 331) ASK("PASS b", 230)

TEST(valid_ftp_sessions_break_no_rule)
{
    static const char *const sessions[] = {
        "USER guest\r\nTYPE I\r\nRETR a\r\n",
        "ACCT early\r\nUSER a\r\nACCT b\r\nMKD c\r\n",
        GREETING ASK("USER a", 230) ASK("DELE b", 250),
        GREETING ASK("USER a", 332) ASK("ACCT b", 230) ASK("DELE c", 250),
        "AUTH KERBEROS_V4\r\nADAT YQ==\r\nENC YQ==\r\nCONF YQ==\r\nmic YQ==\r\nPROT P\r\nLIST\r\n",
        "USER j\xc3\xb6rg\r\nPASS b\r\nSITE CHMOD 644 \xc3\xa9\r\n",
        LOGIN "RETR \xe4\xf6\r\nRETR a\xff\xff\r\nMDTM  \r\nSIZE \tb\r\nMODE Z\r\n",
        LOGIN "LPSV\r\nXCRC a\r\nHASH a\r\n\xff\xf4\xff\xf2STAT\r\n",
        /* After a refusal, a client goes on as if it had not asked. */
        LOGGED_IN ASK("RNFR a", 550) ASK("CWD b", 250),
        LOGGED_IN ASK("REST 5", 502) ASK("TYPE I", 200),
        LOGGED_IN ASK("EPSV ALL", 500) ASK("PORT 127,0,0,1,8,8", 200),
        LOGGED_IN ASK("USER c", 530) ASK("CWD b", 250),
        GREETING ASK("USER a", 331) ASK("PASS b", 530) ASK("HOST a.example", 220),
    };
    check_valid("ftp", sessions, NM_COUNT(sessions));
}

#define HELLO "EHLO a.example\r\n"
#define GREETED GREETING ASK("EHLO a", 250)
#define DELIVER                                                                                    \
    ASK("MAIL FROM:<a@b>", 250) ASK("RCPT TO:<c@d>", 250) ASK("DATA", 354) ASK("x\r\n.", 250)
#define UMLAUTS "\xc3\xa4\xc3\xb6\xc3\xbc\xc3\xa4\xc3\xb6\xc3\xbc\xc3\xa4\xc3\xb6\xc3\xbc"

TEST(valid_smtp_sessions_break_no_rule)
{
    static const char *const sessions[] = {
        HELLO "AUTH PLAIN\r\n*\r\nAUTH LOGIN\r\nYQ==\r\n*\r\nAUTH LOGIN YQ==\r\n*\r\nRSET\r\n",
        HELLO "AUTH DIGEST-MD5\r\nYQ==\r\n\r\nMAIL FROM:<a@b>\r\n",
        HELLO "AUTH GSSAPI YQ==\r\nYg==\r\nYw==\r\n*\r\nQUIT\r\n",
        HELLO "MAIL FROM:<\"\xc3\xa9 a\"@" UMLAUTS UMLAUTS UMLAUTS UMLAUTS ".example> smtputf8\r\n"
              "RCPT TO:<\xe7\x94\xa8@\xe4\xbe\x8b.example> ORCPT=utf-8;\xe7\x94\xa8+1@b\r\n",
        "VRFY \xc3\xa9 SMTPUTF8\r\nEHLO a\r\nXCLIENT ADDR=192.0.2.1\r\nTURN\r\n",
        HELLO "MAIL FROM:<a@b>\r\nRCPT TO:<c@d>\r\nBURL imap://a/b LAST\r\nMAIL FROM:<a@b>\r\n",
        GREETED ASK("MAIL FROM:<a@b>", 550) DELIVER,
        GREETED ASK("MAIL FROM:<a@b>", 530) ASK("AUTH LOGIN", 334) ASK("YQ==", 334) ASK("Yg==", 235)
            DELIVER,
        GREETED ASK("AUTH NTLM", 334) ASK("YQ==", 334) ASK("Yg==", 535)
            ASK("AUTH PLAIN AGEAYg==", 235),
        GREETED ASK("STARTTLS", 454) DELIVER,
    };
    check_valid("smtp", sessions, NM_COUNT(sessions));
}

#define REQUEST(verb, number, headers)                                                             \
    verb " rtsp://a.example/b RTSP/1.0\r\nCSeq: " #number "\r\n" headers "\r\n"
#define SESSION "Session: 0123456789\r\n"
#define FOUR(text) text text text text
#define PACKET "$\x01\x01\x01" FOUR(FOUR(FOUR("rtcp"))) "."
#define UDP "Transport: RTP/AVP;unicast;client_port=8000-8001\r\n"
#define ANSWER(number, headers) "|<RTSP/1.0 200 OK\r\nCSeq: " #number "\r\n" headers "\r\n|"

TEST(valid_rtsp_sessions_break_no_rule)
{
    static const char *const sessions[] = {
        REQUEST("PLAY", 7, ""),
        REQUEST("PAUSE", 7, SESSION) REQUEST("RECORD", 8, SESSION) REQUEST("TEARDOWN", 9, SESSION),
        REQUEST("SETUP", 1, UDP) ANSWER(1, "") REQUEST("PLAY", 2, "") ANSWER(2, ""),
        REQUEST("SETUP", 1, UDP) ANSWER(1, SESSION) REQUEST("SETUP", 2, UDP)
            ANSWER(2, "Session: abcdefghij\r\n") REQUEST("PLAY", 3, SESSION),
        REQUEST("SETUP", 1, UDP) REQUEST("SETUP", 2, SESSION UDP) REQUEST("PLAY", 3, SESSION)
            REQUEST("PAUSE", 4, SESSION) REQUEST("PAUSE", 5, SESSION)
                REQUEST("TEARDOWN", 6, SESSION) PACKET,
        REQUEST("SETUP", 1, UDP)
            REQUEST("PLAY", 2, SESSION "Range: npt=1-2, npt=5- ; time=19970123T143720Z\r\n")
                REQUEST("PAUSE", 3, SESSION "Range: smpte=0:10:20\r\n")
                    REQUEST("PAUSE", 4, SESSION),
        REQUEST("SETUP", 1, UDP) REQUEST("PLAY", 2, SESSION "Range: npt=0-1\r\n")
            REQUEST("RECORD", 3, SESSION),
        REQUEST(
            "SETUP", 1,
            "transport: rtp/avp/tcp ; interleaved=0-1 ,, RTP/AVP;ttl=5 ;mode=\"PLAY, RECORD\",\r\n"
            "\tRTP/AVP;unicast\r\n"),
        REQUEST("DESCRIBE", 1,
                "Accept:\r\n application/sdp\r\nAccept-Encoding:\r\nAccept-Language: , da ; q = "
                "0.5 \r\n"
                "User-Agent: a/1(b (c) \xc3\xa9)\r\nVia: 1.0 a_b (c), RTSP/1.0 d:554\r\n"
                "Date: 23 Jan 1997 15:35:06 GMT\r\nBandwidth: 4000 \r\n"),
        REQUEST("DESCRIBE", 1,
                "Authorization: Digest username=\"a\", Realm=\"b\",\r\n nonce=\"c\", uri=/b,\r\n"
                " response=\"0123456789abcdef0123456789abcdef\"\r\n"),
        "OPTIONS rtsp://a.example.:/b[1]^\xc3\xa9 RTSP/1.0\r\nCSeq:1 \r\nContent-Length: 0 "
        "\r\n\r\n",
        REQUEST("OPTIONS", 1, "") REQUEST("FLUSH", 2, "") REQUEST("OPTIONS", 3, ""),
    };
    check_valid("rtsp", sessions, NM_COUNT(sessions));
}

TEST(their_nearest_wrong_neighbours_still_break_one)
{
    static const struct example ftp[] = {
        { GREETING ASK("USER a", 331) "CWD b\r\n", "files-need-login" },
        { "MIC YQ==\r\n", "security-after-auth" },
        { LOGIN "RETR a\xff\r\n", "pathname-encoding" },
        { LOGGED_IN ASK("RNFR a", 350) "CWD b\r\n", "rnfr-then-rnto" },
        { LOGGED_IN ASK("CWD a", 550) "RNFR a\r\nCWD b\r\n", "rnfr-then-rnto" },
    };
    static const struct example smtp[] = {
        { HELLO "YQ==\r\n", "known-command" },
        { HELLO "AUTH PLAIN\r\nYQ==\r\nNOOP\r\nYQ==\r\n", "known-command" },
        { "EHLO \xc3\xa9\r\n", "hello-is-ascii" },
        { HELLO "MAIL FROM:<\xc3\xa9@b>\r\n", "utf8-sender" },
        { HELLO "MAIL FROM:<\xe9@b> SMTPUTF8\r\n", "local-part-syntax" },
        { HELLO "MAIL FROM:<a@b>\r\nRCPT TO:<a@\xc3\xa9>\r\n", "utf8-recipient" },
        { GREETED ASK("MAIL FROM:<a@b>", 550) ASK("MAIL FROM:<a@b>", 250) "MAIL FROM:<a@b>\r\n",
          "one-transaction" },
    };
    static const struct example rtsp[] = {
        { REQUEST("RECORD", 1, ""), "needs-setup" },
        { REQUEST("SETUP", 1, UDP) REQUEST("PAUSE", 2, SESSION), "pause-while-active" },
        { REQUEST("SETUP", 1, UDP) ANSWER(1, SESSION) REQUEST("PLAY", 2, ""), "session-present" },
        { REQUEST("PLAY", 1, "Range: npt=37\r\n"), "npt-range" },
        { REQUEST("PLAY", 1, "Range: npt=1-2,npt=x\r\n"), "npt-range" },
        { REQUEST("SETUP", 1, "Transport: RTP/AVP;mode=PLAY, RTP\r\n"), "transport-id" },
        { REQUEST("SETUP", 1, "Transport: RTP/AVP;ttl=256\r\n"), "transport-ttl" },
    };
    check_violations("ftp", ftp, NM_COUNT(ftp));
    check_violations("smtp", smtp, NM_COUNT(smtp));
    check_violations("rtsp", rtsp, NM_COUNT(rtsp));
}

static void check_order(const char *protocol, const char *const *names, size_t count)
{
    struct judging judging;
    struct nm_arena arena = { 0 };
    judging_open(&judging, protocol);
    struct nm_case test = { .protocol = judging.protocol };
    for (size_t i = 0; i < count; i++)
        nm_case_insert(
            &arena, &test, SIZE_MAX,
            nm_step_build(&arena, nm_protocol_message(judging.protocol, names[i]), NULL));
    judging_send(&judging, &test);
    assert_string_equal(judging_ids(&judging, NM_RULE_VIOLATED), "");
    nm_arena_free(&arena);
    judging_close(&judging);
}

TEST(an_initiator_may_start_again_and_run_two_quick_modes_at_once)
{
    static const char *const again[] = { "main_1",  "main_3",  "main_1",  "main_3", "main_5",
                                         "quick_1", "quick_1", "quick_3", "quick_3" };
    static const char *const otherwise[] = { "main_1", "aggressive_1", "aggressive_3", "quick_1" };
    check_order("ikev1", again, NM_COUNT(again));
    check_order("ikev1", otherwise, NM_COUNT(otherwise));
}

static const char *acceptance(const char *description, const char *conversation)
{
    static char id[64];
    struct judging judging;
    judging_open(&judging, description);
    judging_talk(&judging, nm_span_of_text(conversation));
    const struct nm_acceptance *found = nm_judge_accepted(&judging.judge);
    snprintf(id, sizeof id, "%s", found != NULL ? found->rule->id : "");
    judging_close(&judging);
    return id;
}

TEST(a_server_that_may_accept_is_no_finding)
{
    assert_string_equal(acceptance("ftp", GREETING ASK("SMNT /", 202)), "");
    assert_string_equal(acceptance("ftp", "<230 in already\r\n|" ASK("CWD a", 250)), "");
    assert_string_equal(acceptance("ftp", LOGGED_IN ASK("EPSV ALL", 202) ASK("PASV", 227)), "");
    assert_string_equal(acceptance("ftp", LOGGED_IN ASK("EPSV ALL", 200) ASK("PASV", 227)),
                        "only-epsv-after-all");
    assert_string_equal(acceptance("rtsp", REQUEST("PLAY", 1, SESSION) ANSWER(1, SESSION)), "");
}

TEST(a_rule_that_wants_a_reply_does_not_silence_the_oracle_for_another)
{
    static const char till[] = "protocol till over tcp 1\n"
                               "reply numbered_lines { greets  accept 2yz  reject 5yz }\n"
                               "message open { command \"OPEN\" eol }\n"
                               "message pay { command \"PAY\" \" \" ticket: text = \"t\"\n"
                               "    := between(reply(open).text, \"<\", \">\") eol }\n"
                               "rule opened \"-\" when pay: seen(open) must reject\n";
    assert_string_equal(acceptance(till, GREETING ASK("PAY t", 200)), "opened");
}

RUN_TESTS(CASE(valid_ftp_sessions_break_no_rule), CASE(valid_smtp_sessions_break_no_rule),
          CASE(valid_rtsp_sessions_break_no_rule),
          CASE(their_nearest_wrong_neighbours_still_break_one),
          CASE(an_initiator_may_start_again_and_run_two_quick_modes_at_once),
          CASE(a_server_that_may_accept_is_no_finding),
          CASE(a_rule_that_wants_a_reply_does_not_silence_the_oracle_for_another))
