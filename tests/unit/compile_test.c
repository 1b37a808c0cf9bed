#include "base/cursor.h"
#include "crypto/hooks.h"
#include "unit/check.h"
#include "unit/described.h"

static enum nm_status compile(struct nm_span text, const struct nm_compile_options *options,
                              struct nm_error *err)
{
    struct nm_protocol *protocol = NULL;
    enum nm_status status = nm_protocol_compile("t.nm", text, options, &protocol, err);
    nm_protocol_free(protocol);
    return status;
}

static const struct nm_rule *rule_named(const struct nm_protocol *protocol, const char *id)
{
    for (size_t i = 0; i < protocol->rule_count; i++)
        if (strcmp(protocol->rules[i].id, id) == 0)
            return &protocol->rules[i];
    return NULL;
}

TEST(each_bad_description_gets_its_error)
{
    struct nm_buffer file = { 0 }, text = { 0 }, expected = { 0 };
    CHECK_OK(nm_file_read(NM_SOURCE_FOLDER "/tests/unit/data/bad_descriptions.txt", 1 << 20, &file,
                          &err));
    struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&file));
    size_t checked = 0, wrong = 0;
    for (struct nm_span line; nm_cursor_line(&cursor, &line);) {
        if (line.size == 0) {
            nm_buffer_clear(&text);
            nm_buffer_add_text(&text, "protocol p over tcp\n");
        } else if (line.bytes[0] != '!') {
            nm_buffer_printf(&text, "%.*s\n", (int)line.size, line.bytes);
        } else {
            struct nm_error err = { 0 };
            const struct nm_compile_options options = { .hooks = nm_hook_families };
            nm_buffer_clear(&expected);
            nm_buffer_printf(&expected, "t.nm:%.*s", (int)line.size - 2, line.bytes + 2);
            if (compile(nm_buffer_span(&text), &options, &err) != NM_BAD_INPUT ||
                !nm_span_starts_with(nm_span_of_text(err.text), nm_buffer_span(&expected))) {
                print_error("expected %s\n     got %s\n", nm_buffer_text(&expected), err.text);
                wrong++;
            }
            checked++;
        }
    }
    CHECK(checked > 40 && wrong == 0);
    nm_buffer_free(&file);
    nm_buffer_free(&text);
    nm_buffer_free(&expected);
}

TEST(an_error_shows_the_line_and_a_caret)
{
    CHECK_FAILS(compile(NM_SPAN("protocol p over tcp\r\n\tmessage a { oops }\r\n"), NULL, &err),
                "\n    \tmessage a { oops }\n    \t            ^");
}

TEST(deep_nesting_is_refused)
{
    static const char *const shapes[][3] = {
        { "message a ", "{", "}" },           { "message a = ", "list of ", "" },
        { "message a = ", "optional ", "" },  { "message a = u8 := ", "- ", "" },
        { "message a = u8 := ", "1 + ", "" }, { "message a = u8 rule r \"s\" ", "not ", "" },
    };
    for (size_t i = 0; i < NM_COUNT(shapes); i++) {
        struct nm_buffer text = { 0 };
        nm_buffer_printf(&text, "protocol p over tcp %s", shapes[i][0]);
        for (size_t part = 1; part <= 2; part++)
            for (size_t n = 0; n < 20000; n++)
                nm_buffer_add_text(&text, shapes[i][part]);
        CHECK_FAILS(compile(nm_buffer_span(&text), NULL, &err), i < 3 ? "too deeply" : "at most");
        nm_buffer_free(&text);
    }
}

TEST(settings_change_params_and_are_checked)
{
    struct nm_span text = NM_SPAN("protocol p over tcp param user = \"u\" param n = 1 "
                                  "message a { text = user + n  eol }");
    const char *settings[] = { "user=first", "n=0x10", "user=a=b" };
    struct nm_compile_options options = { .settings = { settings, 3 } };
    struct described d = { 0 };
    CHECK_OK(nm_protocol_compile("t.nm", text, &options, &d.protocol, &err));
    nm_session_init(&d.session, d.protocol, 1);
    CHECK_BYTES(described_send(&d, "a"), "a=b16\r\n");
    described_close(&d);

    settings[0] = "usr=x";
    CHECK_FAILS(compile(text, &options, &err),
                "--set usr: there is no such param; the description has user, n");
    options.ignore_unknown_settings = true;
    CHECK_OK(compile(text, &options, &err));
    settings[1] = "n=ten";
    CHECK_FAILS(compile(text, &options, &err), "--set n: 'ten' is not a number");
}

TEST(only_and_skip_choose_the_messages)
{
    const char *only[] = { "USER", "pass", "quit" }, *skip[] = { "quit" };
    struct nm_compile_options options = { .hooks = nm_hook_families,
                                          .only = { only, 3 },
                                          .skip = { skip, 1 } };
    struct nm_protocol *protocol = NULL;
    CHECK_OK(nm_protocol_load("ftp", &options, &protocol, &err));
    size_t enabled = 0;
    for (size_t i = 0; i < protocol->message_count; i++)
        enabled += protocol->messages[i].enabled;
    CHECK(enabled == 2 && nm_protocol_message(protocol, "user")->enabled);
    nm_protocol_free(protocol);
    skip[0] = "quitt";
    CHECK_FAILS(nm_protocol_load("ftp", &options, &protocol, &err), "did you mean 'quit'?");
    CHECK_FAILS(nm_protocol_load("smpt", NULL, &protocol, &err), "did you mean 'smtp'?");
}

static void check_extended(const char *text)
{
    struct described d;
    described_open(&d, text);
    CHECK(d.protocol->message_count == 3 && nm_protocol_message(d.protocol, "gone") == NULL);
    CHECK(rule_named(d.protocol, "on-gone") == NULL && rule_named(d.protocol, "short") != NULL);
    CHECK_BYTES(described_send(&d, "hello"), "HELLO new\r\n");
    CHECK_BYTES(described_send(&d, "added"), "ADD\r\n");
    CHECK(d.session.state == 1 && d.session.events.items[1]->allowed);
    described_close(&d);
}

TEST(an_extension_overrides_adds_and_removes_and_its_source_stands_alone)
{
    char *base = nm_format("%s/base file.nm", scratch_folder());
    CHECK_OK(
        nm_file_write(base,
                      NM_SPAN("\xef\xbb\xbfprotocol p over tcp type who = text = \"old\"\r\n"
                              "message hello { command \"HELLO\" \" \" who eol }\r\n"
                              "message gone { command \"GONE\" why: text eol }\r\n"
                              "message bye { command \"BYE\" eol }\r\n"
                              "states { a -> b on hello  b on gone | bye }\r\n"
                              "rule short \"s\" size(who) < 9  rule on-gone \"s\" size(why) < 9"),
                      &err));
    char *text = nm_format("extend \"%s\" type who = text = \"new\" remove message gone "
                           "message added { command \"ADD\" eol }",
                           base);
    check_extended(text);
    CHECK_FAILS(
        compile(nm_span_of_text(text), &(struct nm_compile_options){ .no_files = true }, &err),
        "may not read files");

    struct described d;
    described_open(&d, text);
    CHECK_OK(nm_file_write(base, NM_SPAN("extend \"base file.nm\""), &err));
    check_extended((const char *)d.protocol->source.bytes);
    CHECK_FAILS(compile(nm_span_of_text(text), NULL, &err), "is there a circle?");
    described_close(&d);
    free(text);
    free(base);
}

TEST(wildcards_give_way_and_leave_out_final_and_captive_states)
{
    struct described d;
    described_open(&d, "protocol p over tcp message go { \"g\" } message stop { \"s\" } "
                       "message body { text eol } message free { \"f\" } "
                       "states { a -> b on go  b -> body on go  body -> a on body  b -> a on stop "
                       "* -> end on stop  captive body  final end }");
    const size_t none = NM_NO_STATE;
    const size_t expected[4][4] = {
        { 1, 3, none, 0 }, { 2, 0, none, 1 }, { none, none, 0, none }, { none, none, none, none }
    };
    for (size_t i = 0; i < 4; i++)
        assert_memory_equal(d.protocol->states[i].next, expected[i], sizeof expected[i]);
    CHECK(d.protocol->messages[2].captive && !d.protocol->messages[0].captive);
    described_close(&d);
}

#define IMPLICIT                                                                                   \
    "protocol p over tcp type item = { n: u8 := size(v)  v: bytes }"                               \
    "message a { \"a\" item  nonce: bytes(4) := random(4) }"                                       \
    "message b { \"b\" item  token: text := reply.text  free: u8 := 1 unchecked }"                 \
    "states { s -> t on a  t on a | b }"

TEST(derived_fields_and_states_give_rules)
{
    struct described d;
    described_open(&d, IMPLICIT);
    CHECK(d.protocol->rule_count == 3);
    CHECK(!rule_named(d.protocol, "item-n")->live && rule_named(d.protocol, "b-token")->live);
    CHECK(rule_named(d.protocol, "b-order")->origin == NM_RULE_FROM_STATES);
    described_close(&d);
}

TEST(written_rules_replace_the_implicit_ones_that_they_cover)
{
    struct described d;
    described_open(&d, IMPLICIT "rule sizes \"s\" when a for item.n: derived implied by b-token "
                                "rule order \"s\" when b: state in {t} must reject");
    const struct nm_rule *left = rule_named(d.protocol, "item-n");
    CHECK(left != NULL && !left->messages[0] && left->messages[1]);
    CHECK(rule_named(d.protocol, "b-order") == NULL &&
          rule_named(d.protocol, "order")->must_reject);
    CHECK(rule_named(d.protocol, "sizes")->implied_by.items[0] ==
          rule_named(d.protocol, "b-token"));
    described_close(&d);
}

TEST(rules_on_sealed_messages_are_live_unless_the_layer_works_offline)
{
    for (int offline = 0; offline <= 1; offline++) {
        struct described d;
        char *text = nm_format("protocol p over tcp layer tls %s message a sealed { x: u8  y: u8 } "
                               "message b { y: u8 } rule x \"s\" x < 9 rule y \"s\" y < 9",
                               offline ? "offline" : "");
        described_open(&d, text);
        CHECK(d.protocol->rules[0].live == !offline && !d.protocol->rules[1].live);
        described_close(&d);
        free(text);
    }
}

TEST(keywords_are_not_reserved)
{
    struct described d;
    described_open(&d, "protocol p over tcp message list { type: u8 = 7  length: u8  size: u8 } "
                       "message type { command \"T\" port: decimal = 1  eol } "
                       "rule r \"s\" when list: type == 7 and length in {0} rule q \"s\" type < 9");
    CHECK_BYTES(described_send(&d, "list"), "\x07\0\0");
    CHECK(d.protocol->rule_count == 2);
    described_close(&d);
}

RUN_TESTS(CASE(each_bad_description_gets_its_error), CASE(an_error_shows_the_line_and_a_caret),
          CASE(deep_nesting_is_refused), CASE(settings_change_params_and_are_checked),
          CASE(only_and_skip_choose_the_messages),
          CASE(an_extension_overrides_adds_and_removes_and_its_source_stands_alone),
          CASE(wildcards_give_way_and_leave_out_final_and_captive_states),
          CASE(derived_fields_and_states_give_rules),
          CASE(written_rules_replace_the_implicit_ones_that_they_cover),
          CASE(rules_on_sealed_messages_are_live_unless_the_layer_works_offline),
          CASE(keywords_are_not_reserved))
