#include "check.h"
#include "judging.h"

#include <stdio.h>

struct example {
    const char *conversation, *expected;
};

static void check_violations(const char *description, const struct example *examples, size_t count)
{
    struct judging judging;
    judging_open(&judging, description);
    for (size_t i = 0; i < count; i++) {
        judging_talk(&judging, nm_span_of_text(examples[i].conversation));
        const char *violated = judging_ids(&judging, NM_RULE_VIOLATED);
        if (strcmp(violated, examples[i].expected) != 0 || judging.judge.obscured)
            fail_msg("%s\nviolates \"%s\"%s", examples[i].conversation, violated,
                     judging.judge.obscured ? ", and is obscured" : "");
    }
    judging_close(&judging);
}

#define HELLO "EHLO a.example\r\n"
#define MAIL HELLO "MAIL FROM:<a@b>\r\n"
#define RCPT MAIL "RCPT TO:<c@d>\r\n"
#define TEN "aaaaaaaaaa"
#define SIXTY TEN TEN TEN TEN TEN TEN

/* Written from the RFCs, not generated: the generator and the judge could share a mistake. */
TEST(smtp_sessions_break_the_rules_that_the_rfcs_say)
{
    static const struct example examples[] = {
        { "ehlo [192.0.2.1]\r\nmail from:<> size=5 BODY=8bitmime\r\nrcpt to:<postmaster>\r\n"
          "RCPT TO:<@a,@b.c:\"x y\"@[IPv6:::1]> "
          "NOTIFY=NEVER\r\nDATA\r\n\xe9\r\n..\r\n.\r\nQUIT\r\n",
          "" },
        { "NOOP\r\nRSET\r\nVRFY <a@b>\r\nHELP\r\nHELO a\r\nMAIL FROM:<" SIXTY "aaaa@b>\r\n", "" },
        { HELLO "AUTH LOGIN\r\nZnV6eg==\r\nZnV6eg==\r\nMAIL FROM:<a@b>\r\n", "" },
        { RCPT "BDAT 6\r\nQUIT\r\nBDAT 0 LAST\r\nMAIL FROM:<a@b>\r\n", "" },
        { RCPT "DATA\r\nQUIT\r\nRCPT\r\n.\r\n", "" },
        { "HELO\r\n", "hello-names-client" },
        { "HELO a\n", "line-end" },
        { "HELO a", "line-end" },
        { "HELO  a\r\n", "one-space" },
        { "HELO a_b\r\n", "domain-syntax" },
        { "HELO " SIXTY "aaaa\r\n", "label-size" },
        { "EHLO [1.2.3.256]\r\n", "ipv4-literal" },
        { "HELLO a\r\n", "known-command" },
        { "RSET now\r\n", "nothing-surplus" },
        { "MAIL FROM:<a@b>\r\n", "hello-first" },
        { HELLO "MAIL FROM: <a@b>\r\n", "no-space-after-colon" },
        { HELLO "MAIL FROM:a@b\r\n", "path-brackets" },
        { HELLO "MAIL FROM:<a>\r\n", "mailbox-has-domain" },
        { HELLO "MAIL FROM:<a..b@c>\r\n", "local-part-syntax" },
        { HELLO "MAIL FROM:<" SIXTY "aaaaa@b>\r\n", "local-part-size" },
        { HELLO "MAIL FROM:<a@b> SIZE=big\r\n", "size-value" },
        { "HELO a\r\nMAIL FROM:<a@b> SIZE=1\r\n", "parameters-need-ehlo" },
        { HELLO "RCPT TO:<a@b>\r\n", "rcpt-after-mail" },
        { MAIL "MAIL FROM:<a@b>\r\n", "one-transaction" },
        { MAIL "RCPT TO:<>\r\n", "recipient-not-null" },
        { MAIL "DATA\r\n", "content-after-rcpt" },
        { RCPT "DATA\r\na\nb\r\n.\r\n", "text-line-end" },
        { RCPT "DATA\r\n\xe9\r\n.\r\n", "seven-bit-content" },
        { "QUIT\r\nNOOP\r\n", "nothing-after-quit" },
        { "RCPT TO:<a b@c>\n", "line-end local-part-syntax rcpt-after-mail" },
        /* The state moves whatever the replies are, so a refusal causes no second violation. */
        { "<220 a\r\n|" HELLO "|<250 a\r\n|MAIL FROM:<a@b_>\r\n|<501 a\r\n|RCPT TO:<c@d>\r\n",
          "domain-syntax" },
    };
    check_violations("smtp", examples, NM_COUNT(examples));
}

#define LOGIN "USER a\r\nPASS b\r\n"

TEST(ftp_sessions_break_the_rules_that_the_rfcs_say)
{
    static const struct example examples[] = {
        { "FEAT\r\nuser a\r\npass b c\r\ntype a n\r\nTYPE L 8\r\nmode s\r\nLIST\r\nNLST -l\r\n"
          "EPRT !2!::1!5282!\r\nREST 10\r\nRETR caf\xc3\xa9 x\r\nRNFR a\r\nRNTO b\r\nQUIT\r\n",
          "" },
        { "RETR a\r\n", "files-need-login" },
        { "PASV\r\n", "settings-need-login" },
        { "USER a\r\n|<331 a\r\n|PASV\r\n", "settings-need-login" },
        { "PASS a\r\n", "pass-after-user" },
        { "USER\r\n", "string-present" },
        { LOGIN "CWD\r\n", "pathname-present" },
        { LOGIN "CWD\ta\r\n", "separator" },
        { LOGIN "PWD x\r\n", "nothing-surplus" },
        { LOGIN "TYPE X\r\n", "type-code" },
        { LOGIN "TYPE L\r\n", "local-byte-size" },
        { LOGIN "PORT 1,2,3,4,5\r\n", "port-six-numbers" },
        { LOGIN "PORT 1,2,3,256,5,6\r\n", "port-number-range" },
        { LOGIN "PORT 1,2,3,4,0,25\r\n", "unprivileged-port" },
        { LOGIN "EPRT !1!::1!5282!\r\n", "eprt-ipv4-address" },
        { LOGIN "EPSV ALL\r\nPASV\r\n", "only-epsv-after-all" },
        { LOGIN "RNTO a\r\n", "rnto-after-rnfr" },
        { LOGIN "RNFR a\r\nNOOP\r\n", "rnfr-then-rnto" },
        { LOGIN "REST x\r\n", "stream-marker" },
    };
    check_violations("ftp", examples, NM_COUNT(examples));
}

static const char shop[] = "protocol shop over tcp 1\n"
                           "reply numbered_lines { accept 2yz reject 5yz }\n"
                           "message open { command \"OPEN\" eol }\n"
                           "message buy { command \"BUY\" \" \" amount: decimal = 1 optional { \" "
                           "\" note: text = \"x\" } eol }\n"
                           "rule few \"-\" when buy: amount <= 9\n"
                           "rule short \"-\" for note: size(this) <= 3\n"
                           "rule opened \"-\" when buy if seen(open): accepted(open)\n";

TEST(a_rule_holds_or_is_vacuous_violated_or_blocked)
{
    struct judging judging;
    judging_open(&judging, shop);
    judging_talk(&judging, NM_SPAN("BUY 9\r\n"));
    assert_string_equal(judging_ids(&judging, ~0U), "few");
    assert_string_equal(judging_ids(&judging, NM_RULE_HELD), "few");

    judging_talk(&judging, NM_SPAN("BUY many long\r\n"));
    assert_string_equal(judging_ids(&judging, NM_RULE_BLOCKED), "few");
    CHECK(judging.judge.obscured && nm_judge_sole_violation(&judging.judge) == NULL);
    judging_close(&judging);
}

TEST(a_want_of_replies_blocks_a_live_rule_but_does_not_obscure_the_test)
{
    struct judging judging;
    judging_open(&judging, shop);
    judging_talk(&judging, NM_SPAN("OPEN\r\nBUY 10\r\n"));
    assert_string_equal(judging_ids(&judging, NM_RULE_BLOCKED), "opened");
    CHECK(nm_judge_sole_violation(&judging.judge) == &judging.protocol->rules[0]);

    judging_talk(&judging, NM_SPAN("OPEN\r\n|<500 no\r\n|BUY 1\r\n"));
    assert_string_equal(judging_ids(&judging, NM_RULE_VIOLATED), "opened");
    judging_close(&judging);
}

TEST(a_branch_judges_as_the_whole_session_would)
{
    struct judging saved, whole;
    struct nm_session session;
    struct nm_judge judge;
    judging_open(&saved, "smtp");
    judging_open(&whole, "smtp");
    judging_talk(&saved, NM_SPAN("HELO a_b\r\n"));
    judging_talk(&whole, NM_SPAN("HELO a_b\r\nMAIL FROM:<a@b> SIZE=1\r\n"));
    nm_session_init(&session, saved.protocol, 1);
    nm_judge_init(&judge, saved.protocol);

    static const char *const endings[] = { "QUIT x\r\n", "MAIL FROM:<a@b> SIZE=1\r\n" };
    for (size_t i = 0; i < NM_COUNT(endings); i++) {
        nm_session_branch(&session, &saved.session);
        nm_judge_branch(&judge, &saved.judge);
        nm_session_feed(&session, NM_CLIENT, nm_span_of_text(endings[i]));
        nm_session_flush(&session);
        nm_judge_until(&judge, &session, SIZE_MAX);
    }
    CHECK(judge.violated.count == 2);
    assert_memory_equal(judge.outcomes, whole.judge.outcomes, whole.protocol->rule_count);
    nm_judge_free(&judge);
    nm_session_free(&session);
    judging_close(&saved);
    judging_close(&whole);
}

static void check_acceptances(const char *protocol, const struct example *examples, size_t count)
{
    struct judging judging;
    judging_open(&judging, protocol);
    for (size_t i = 0; i < count; i++) {
        char conversation[512];
        snprintf(conversation, sizeof conversation, "<220 hi\r\n|%s", examples[i].conversation);
        judging_talk(&judging, nm_span_of_text(conversation));
        const struct nm_acceptance *found = nm_judge_accepted(&judging.judge);
        if (strcmp(found == NULL ? "" : found->rule->id, examples[i].expected) != 0)
            fail_msg("%s\ngives \"%s\"", conversation, found == NULL ? "" : found->rule->id);
    }
    judging_close(&judging);
}

#define ASK(command, code) command "\r\n|<" #code " x\r\n|"

TEST(a_server_that_obeys_what_it_must_reject_is_caught)
{
    static const struct example ftp[] = {
        { ASK("DELE a", 250), "files-need-login" },
        { ASK("USER a", 331) ASK("MKD a", 257), "files-need-login" },
        { ASK("USER a", 331) ASK("PASS wrong", 530) ASK("DELE a", 250), "files-need-login" },
    };
    static const struct example smtp[] = {
        { ASK("HELO a", 250) ASK("RCPT TO:<a@b>", 250), "rcpt-after-mail" },
        { ASK("HELO a", 250) ASK("MAIL FROM:<a@b>", 550) ASK("RCPT TO:<a@b>", 250),
          "rcpt-after-mail" },
    };
    check_acceptances("ftp", ftp, NM_COUNT(ftp));
    check_acceptances("smtp", smtp, NM_COUNT(smtp));
}

TEST(no_alarm_is_raised_where_the_server_may_be_right)
{
    static const struct example ftp[] = {
        { ASK("DELE a", 530), "" },
        { ASK("USER a", 331) ASK("PASS b", 230) ASK("DELE a", 250), "" },
        { ASK("USER a", 230) ASK("DELE a", 250), "" },
        { ASK("USER a", 331) ASK("PASS b", 230) ASK("USER c", 331) ASK("DELE a", 250), "" },
        { ASK(" USER a", 331) ASK(" PASS b", 230) ASK("DELE a", 250), "" },
        { "DELE a\r\nNOOP\r\n|<200 x\r\n530 x\r\n", "" },
        { "DELE a\r\n|<200 late\r\n530 x\r\n", "" },
        { ASK("PASV", 227), "" },
    };
    static const struct example smtp[] = {
        { ASK("MAIL FROM:<a@b>", 250) ASK("RCPT TO:<a@b>", 250), "" },
        { "BDAT 5 LAST\r\nNOOP |<500 x\r\n|" ASK("RCPT TO:<a@b>", 250), "" },
        { ASK("EHLO a", 250) ASK("MAIL FROM:<a@b>", 250) ASK("EHLO a", 501)
              ASK("RCPT TO:<a@b>", 250),
          "" },
        { ASK("EHLO a", 250) ASK("AUTH PLAIN AGEAYg==", 535) ASK("AUTH PLAIN AGEAYg==", 235), "" },
    };
    check_acceptances("ftp", ftp, NM_COUNT(ftp));
    check_acceptances("smtp", smtp, NM_COUNT(smtp));
}

#define TOO_MANY_COILS "\0\2\0\0\0\6\1\1\0\0\7\321|<\0\2\0\0\0\4\1\1\1\0"
#define REFUSED "|<\0\1\0\0\0\3\1\205\2|"

TEST(the_rest_of_a_refused_binary_message_may_start_the_next)
{
    struct judging judging;
    judging_open(&judging, "modbus");
    judging_talk(&judging, NM_SPAN("\0\1\0\0\0\6\1\5\377\373\377\0" REFUSED TOO_MANY_COILS));
    CHECK(nm_judge_accepted(&judging.judge) != NULL);
    judging_talk(&judging, NM_SPAN("\0\1\0\0\0\7\1\5\377\373\377\0_" REFUSED TOO_MANY_COILS));
    CHECK(nm_judge_accepted(&judging.judge) == NULL);
    judging_close(&judging);
}

TEST(a_violation_lands_only_where_the_server_is_in_the_models_state)
{
    struct judging judging;
    judging_open(&judging, "ftp");
    judging_talk(&judging,
                 NM_SPAN("<220 hi\r\n|" ASK("USER a", 331) ASK("PASS b", 230) "TYPE X\r\n"));
    assert_string_equal(judging_ids(&judging, NM_RULE_LANDED), "type-code");
    judging_talk(&judging,
                 NM_SPAN("<220 hi\r\n|" ASK("USER a", 331) ASK("PASS b", 530) "TYPE X\r\n"));
    assert_string_equal(judging_ids(&judging, NM_RULE_VIOLATED), "type-code");
    assert_string_equal(judging_ids(&judging, NM_RULE_LANDED), "");
    judging_close(&judging);
}

RUN_TESTS(CASE(smtp_sessions_break_the_rules_that_the_rfcs_say),
          CASE(ftp_sessions_break_the_rules_that_the_rfcs_say),
          CASE(a_rule_holds_or_is_vacuous_violated_or_blocked),
          CASE(a_want_of_replies_blocks_a_live_rule_but_does_not_obscure_the_test),
          CASE(a_branch_judges_as_the_whole_session_would),
          CASE(a_server_that_obeys_what_it_must_reject_is_caught),
          CASE(no_alarm_is_raised_where_the_server_may_be_right),
          CASE(the_rest_of_a_refused_binary_message_may_start_the_next),
          CASE(a_violation_lands_only_where_the_server_is_in_the_models_state))
