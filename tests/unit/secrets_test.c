#include "crypto/hooks.h"
#include "message/case_file.h"
#include "message/mask.h"
#include "message/secrets.h"
#include "mutate/mutate.h"
#include "unit/check.h"
#include "unit/described.h"

#define SECRET "Tr0mb4Lp-Xq7"

static const char description[] =
    "protocol vault over tcp\n"
    "param user = \"guest\"\n"
    "param pin = 7\n"
    "param password = \"stand\" secret\n"
    "message plain { command \"PASS\" \" \" word: text = password eol }\n"
    "message sized { \"\\x01\" size: u8 := size(word) word: bytes = password  code: u16 = pin }\n"
    "message basic { command \"BASIC\" \" \" base64 of { text = user \":\" bytes = password } eol "
    "}\n"
    "message whole { command \"WHOLE\" \" \" text = base64(user + password) eol }\n"
    "message proof { command \"PROOF\" \" \" text := md5_hex(user + password) eol }\n";

static void open_with(struct described *d, const char *text, const char *setting,
                      const struct nm_names *stored)
{
    struct nm_compile_options options = { nm_hook_families,
                                          { &setting, 1 },
                                          .stored_settings = stored };
    *d = (struct described){ 0 };
    CHECK_OK(nm_protocol_compile("vault", nm_span_of_text(text), &options, &d->protocol, &err));
    nm_session_init(&d->session, d->protocol, 0);
}

static struct nm_span text_of(struct described *d, const struct nm_case *test)
{
    struct nm_buffer text = { 0 };
    nm_case_write(test, NULL, &text);
    struct nm_span copy = nm_arena_copy(&d->arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    return copy;
}

static struct nm_case case_from(struct described *d, struct nm_span text)
{
    struct nm_case test;
    CHECK_OK(nm_case_read(&d->arena, d->protocol, "case", text, &test, &err));
    return test;
}

static struct nm_span sent(struct described *d, const struct nm_case *test)
{
    nm_session_reset(&d->session, 0);
    return nm_arena_copy(&d->arena,
                         nm_session_send(&d->session, &test->steps.items[0], true).bytes);
}

static struct nm_case case_of(struct described *d, const char *message)
{
    struct nm_case test = { d->protocol };
    nm_case_insert(&d->arena, &test, 0, described_step(d, message));
    return test;
}

static void check_same(struct nm_span a, struct nm_span b)
{
    assert_int_equal(a.size, b.size);
    assert_true(nm_span_equal(a, b));
}

TEST(a_stored_case_sends_whichever_secret_it_is_given_and_holds_none)
{
    struct described d, other;
    open_with(&d, description, "password=" SECRET, NULL);
    open_with(&other, description, "password=k", NULL);
    check_same(described_send(&d, "sized"), NM_SPAN("\x01\x0c" SECRET "\x00\x07"));
    check_same(described_send(&other, "basic"), NM_SPAN("BASIC Z3Vlc3Q6aw==\r\n"));
    check_same(described_send(&other, "whole"), NM_SPAN("WHOLE Z3Vlc3Rr\r\n"));
    for (size_t i = 0; i < d.protocol->message_count; i++) {
        struct nm_case test = case_of(&d, d.protocol->messages[i].name);
        struct nm_case fresh = case_of(&other, d.protocol->messages[i].name);
        struct nm_span text = text_of(&d, &test);
        check_same(text, text_of(&other, &fresh));
        struct nm_case read = case_from(&other, text);
        check_same(sent(&other, &read), sent(&other, &fresh));
        assert_false(nm_span_equal(sent(&d, &test), sent(&other, &fresh)));

        /* As a capture gives it. */
        sent(&d, &test);
        struct nm_case captured = nm_session_to_case(&d.arena, &d.session);
        check_same(text_of(&d, &captured), text);
    }
    described_close(&d);
    described_close(&other);
}

static const struct nm_case *no_donor(void *context, const struct nm_message *message, size_t *step)
{
    (void)context, (void)message;
    *step = 0;
    return NULL;
}

TEST(no_mutation_stores_a_piece_of_the_secret_or_changes_by_being_stored)
{
    struct described d;
    open_with(&d, description, "password=" SECRET, NULL);
    struct nm_rng rng = { 1 };
    const double shares[] = { 1, 1, 1, 1, 1, 0 };
    struct nm_mutator mutator = { d.protocol, &rng, shares, no_donor };
    nm_mutator_init(&mutator);
    size_t with_secret = 0;
    for (size_t i = 0; i < 4000; i++) {
        nm_arena_reset(&d.arena);
        struct nm_mutation mutation = { &mutator, &d.arena,
                                        case_of(&d, d.protocol->messages[i % 5].name) };
        if (!nm_mutate(&mutation, nm_strategy_at(nm_rng_below(&rng, nm_strategy_count()))) ||
            mutation.test.steps.count == 0)
            continue;
        struct nm_span text = text_of(&d, &mutation.test), bytes = sent(&d, &mutation.test);
        assert_false(nm_word_is_secret(d.protocol, text));
        struct nm_case read = case_from(&d, text);
        check_same(sent(&d, &read), bytes);
        bool is_whole = nm_span_find(bytes, NM_SPAN(SECRET)) != NM_NOT_FOUND;
        assert_true(is_whole || (nm_span_find(bytes, NM_SPAN("Tr0m")) == NM_NOT_FOUND &&
                                 nm_span_find(bytes, NM_SPAN("-Xq7")) == NM_NOT_FOUND));
        with_secret += is_whole;
    }
    assert_true(with_secret > 100);
    nm_mutator_free(&mutator);
    described_close(&d);
}

TEST(a_changed_param_reaches_every_field_that_is_made_from_it)
{
    static const char *const changes[] = { "user=someone", "pin=513", "password=other" };
    struct described old, now;
    open_with(&old, description, "user=bob", NULL);
    for (size_t change = 0; change < NM_COUNT(changes); change++) {
        open_with(&now, description, changes[change],
                  &(struct nm_names){ (const char *[]){ "user=bob" }, 1 });
        for (size_t i = 0; i < old.protocol->message_count; i++) {
            struct nm_case test = case_of(&old, old.protocol->messages[i].name);
            struct nm_case read = case_from(&now, text_of(&old, &test));
            struct nm_case fresh = case_of(&now, old.protocol->messages[i].name);
            check_same(sent(&now, &read), sent(&now, &fresh));
        }
        described_close(&now);
    }
    described_close(&old);
}

TEST(a_secret_stays_one_under_extend_and_works_where_no_stand_in_fits)
{
    struct described d;
    open_with(&d,
              "extend ftp\nparam password = \"mine\"\n"
              "message login { command \"L\" both: { text \":\" text } = \"a:\" + password eol }",
              "password=" SECRET, NULL);
    assert_true(nm_protocol_param(d.protocol, "password")->secret);
    check_same(described_send(&d, "login"), NM_SPAN("La:" SECRET "\r\n"));
    described_close(&d);
}

TEST(a_value_is_masked_in_any_case_encoding_or_long_piece)
{
    static const char *const rows[][2] = {
        { "a " SECRET " b", "a <password> b" },        { "TR0MB4LP-XQ7?", "<password>?" },
        { "cut: Tr0mb4Lp-", "cut: <password>" },       { "Tr0mb", "Tr0mb" },
        { "5472306D62344C702D587137", "<password>" },  { "VHIwbWI0THAtWHE3", "<password>" },
        { "OlRyMG1iNExwLVhxNw==", "Ol<password>w==" },
    };
    struct described d;
    open_with(&d, description, "password=" SECRET, NULL);
    for (size_t i = 0; i < NM_COUNT(rows); i++)
        assert_string_equal(nm_mask_text(d.protocol, rows[i][0], &d.arena), rows[i][1]);
    described_close(&d);
}

TEST(a_short_secret_is_masked_in_its_field_even_where_the_message_is_not_recognised)
{
    struct described d;
    open_with(&d, description, "password=k", NULL);
    struct nm_step step = described_step(&d, "basic");
    nm_node_set_bytes(&d.arena, step.root->first, NM_SPAN("kBASIC"));
    struct nm_encoded wire = nm_session_send(&d.session, &step, true);
    struct nm_buffer text = { 0 };
    nm_mask_event(d.protocol, d.session.events.items[0], wire.tree, 0, &text);
    assert_string_equal(nm_buffer_text(&text), "kBASIC <password>\r\n");
    nm_buffer_clear(&text);
    nm_mask_event(d.protocol, described_feed(&d, NM_CLIENT, NM_SPAN("PASS captured\r\n")), NULL, 0,
                  &text);
    assert_string_equal(nm_buffer_text(&text), "PASS <another password, of 8 bytes>\r\n");
    nm_buffer_free(&text);
    described_close(&d);
}

RUN_TESTS(CASE(a_stored_case_sends_whichever_secret_it_is_given_and_holds_none),
          CASE(no_mutation_stores_a_piece_of_the_secret_or_changes_by_being_stored),
          CASE(a_changed_param_reaches_every_field_that_is_made_from_it),
          CASE(a_secret_stays_one_under_extend_and_works_where_no_stand_in_fits),
          CASE(a_value_is_masked_in_any_case_encoding_or_long_piece),
          CASE(a_short_secret_is_masked_in_its_field_even_where_the_message_is_not_recognised))
