#include "message/case_file.h"
#include "protocol/builtin.h"
#include "unit/check.h"
#include "unit/described.h"

#define DESCRIPTION(use)                                                                           \
    "protocol p over tcp 7 message login { command \"LOGIN\" eol } "                               \
    "message stor transfers { command \"STOR\" eol  bytes aside } message use { " use " }"
#define USE                                                                                        \
    "n: decimal := size(verb .. token)  \" \"  verb: \"USE \"  token: text := reply(login)  eol"

/* Plays the case to a server that answers its first step with "T0". */
static struct nm_span played(struct described *d, struct nm_span text, struct nm_case *test)
{
    struct nm_buffer sent = { 0 };
    CHECK_OK(nm_case_read(&d->arena, d->protocol, "case", text, test, &err));
    for (size_t i = 0; i < test->steps.count; i++) {
        struct nm_encoded wire = nm_session_send(&d->session, &test->steps.items[i], false);
        nm_buffer_add(&sent, wire.bytes);
        nm_buffer_add(&sent, wire.upload);
        nm_session_feed(&d->session, NM_SERVER, i == 0 ? NM_SPAN("T0") : NM_SPAN(""));
    }
    struct nm_span bytes = nm_arena_copy(&d->arena, nm_buffer_span(&sent));
    nm_buffer_free(&sent);
    return bytes;
}

static struct nm_span fixture(struct nm_arena *arena)
{
    struct nm_buffer file = { 0 };
    CHECK_OK(nm_file_read(NM_SOURCE_FOLDER "/tests/fuzz/seeds/case/format-1", 4096, &file, &err));
    struct nm_span text = nm_arena_copy(arena, nm_buffer_span(&file));
    nm_buffer_free(&file);
    return text;
}

TEST(a_format_1_case_replays_with_live_values_even_where_it_does_not_parse)
{
    struct described d;
    struct nm_case test;
    struct nm_case_header header;
    described_open(&d, DESCRIPTION(USE));
    CHECK_BYTES(played(&d, fixture(&d.arena), &test),
                "LOGIN\r\n6 USE U0\r\n7 U\nE T0\r\nSTOR\r\n\0\xff\"\\");
    CHECK(test.steps.items[0].split_at == 2 && test.steps.items[1].delivery == NM_DELIVER_JOINED);
    CHECK_OK(nm_case_read_header(&d.arena, "case", fixture(&d.arena), &header, &err));
    CHECK(header.port == 7 && header.notes.count == 1);
    assert_string_equal(header.settings.items[0], "user=a b");
    described_close(&d);
}

TEST(a_case_keeps_its_bytes_when_the_description_has_changed_or_is_gone)
{
    static const char *const changed[] = {
        DESCRIPTION("n: decimal := size(rest)  text  eol"),
        DESCRIPTION("u8 := size(rest)  u32 := crc32(this)  bytes"),
        "protocol p over tcp",
    };
    for (size_t i = 0; i < NM_COUNT(changed); i++) {
        struct described d;
        struct nm_case test;
        described_open(&d, changed[i]);
        CHECK(nm_span_starts_with(played(&d, fixture(&d.arena), &test),
                                  NM_SPAN("LOGIN\r\n8 USE none\r\n9 U\nE none\r\nSTOR\r\n")));
        described_close(&d);
    }
}

static void mutate(struct nm_arena *arena, struct nm_node *root, struct nm_rng *rng)
{
    CHECK(root != NULL);
    struct nm_node *chosen = root;
    size_t seen = 0;
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        chosen = nm_rng_one_in(rng, ++seen) ? node : chosen;
    if (chosen->type->derived != NULL)
        nm_node_pin(chosen, (enum nm_pin)nm_rng_below(rng, 4), 1);
    else if (chosen->parent != NULL && nm_rng_one_in(rng, 3))
        nm_node_remove(chosen);
    else if (chosen->parent != NULL && nm_rng_one_in(rng, 2))
        nm_node_insert(chosen->parent, 0, nm_node_clone(arena, chosen));
    else
        nm_node_set_bytes(arena, chosen,
                          nm_span_slice(NM_SPAN("\r\n\0 <\xff"), nm_rng_below(rng, 7), 4));
}

static void check_stored(struct described *d, const struct nm_message *message, struct nm_rng *rng)
{
    struct nm_case test = { .protocol = d->protocol }, loaded;
    struct nm_buffer text = { 0 };
    nm_case_insert(&d->arena, &test, 0, nm_step_build(&d->arena, message, rng));
    for (size_t n = nm_rng_below(rng, 3); n > 0; n--)
        mutate(&d->arena, test.steps.items[0].root, rng);
    nm_case_write(&test, NULL, &text);
    CHECK_OK(nm_case_read(&d->arena, d->protocol, "case", nm_buffer_span(&text), &loaded, &err));
    check_bytes(nm_node_bytes(&d->arena, nm_step_settle(&d->arena, loaded.steps.items)),
                nm_node_bytes(&d->arena, nm_step_settle(&d->arena, test.steps.items)),
                nm_buffer_text(&text), 0);
    nm_buffer_free(&text);
}

TEST(mutated_built_in_messages_come_back_with_the_same_bytes)
{
    struct nm_rng rng = { 2 };
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++) {
        struct described d;
        described_open(&d, builtin->name);
        for (size_t i = 0; i < 600; i++) {
            check_stored(&d, &d.protocol->messages[i % d.protocol->message_count], &rng);
            nm_arena_reset(&d.arena);
        }
        described_close(&d);
    }
}

TEST(a_bad_case_is_refused_with_its_line)
{
#define HEAD "\xef\xbb\xbfnearmiss case 1\r\n\rprotocol p tcp 7\r\n"
    static const char *const bad[][2] = {
        { "USER x\n", "c:1: not a case" },
        { "nearmiss case 3\n", "c:1: the case has format 3" },
        { "nearmiss case 1\n", "c: the case has no 'protocol' line" },
        { HEAD "sned a \"\"", "c:4: a case has no line that starts with 'sned'" },
        { HEAD "send a \"\\q\"", "c:4: expected send MESSAGE" },
        { HEAD "joined", "c:4: 'joined' must follow a 'send' line" },
        { HEAD "send a \"ab\"\nlive 1 2 n", "c:5: expected live OFFSET" },
    };
    struct nm_arena arena = { 0 };
    struct nm_case_header header;
    for (size_t i = 0; i < NM_COUNT(bad); i++)
        CHECK_FAILS(nm_case_read_header(&arena, "c", nm_span_of_text(bad[i][0]), &header, &err),
                    bad[i][1]);
    nm_arena_free(&arena);
}

RUN_TESTS(CASE(a_format_1_case_replays_with_live_values_even_where_it_does_not_parse),
          CASE(a_case_keeps_its_bytes_when_the_description_has_changed_or_is_gone),
          CASE(mutated_built_in_messages_come_back_with_the_same_bytes),
          CASE(a_bad_case_is_refused_with_its_line))
