#include "formats/capture/pcap_writer.h"
#include "formats/capture/selection.h"
#include "formats/playback.h"
#include "message/case_file.h"
#include "mutate/connections.h"
#include "protocol/compile.h"
#include "repro/script.h"
#include "unit/check.h"

static const char description[] =
    "protocol p over tcp 7\n"
    "message a { command \"A\" \" \" name: text = \"one\" eol }\n"
    "message b transfers { command \"B\" \" \" name: text = \"two\" eol }\n";

static const char interleaved[] = "nearmiss case 2\nprotocol p tcp 7\n"
                                  "send a \"A one\\r\\n\"\n"
                                  "send b \"B two\\r\\n\"\n  on 2\n"
                                  "send b \"B three\\r\\n\"\n"
                                  "reset 1\n"
                                  "send a \"A four\\r\\n\"\n  on 2\n";

struct rig {
    struct nm_protocol *protocol;
    struct nm_arena arena, scratch;
    struct nm_case original;
    struct nm_session session;
    struct nm_buffer text, again;
};

static void set_up(struct rig *rig)
{
    *rig = (struct rig){ 0 };
    CHECK_OK(nm_protocol_compile("p.nm", nm_span_of_text(description),
                                 &(struct nm_compile_options){ 0 }, &rig->protocol, &err));
    CHECK_OK(nm_case_read(&rig->arena, rig->protocol, "case", nm_span_of_text(interleaved),
                          &rig->original, &err));
    nm_session_init(&rig->session, rig->protocol, 0);
}

static void tear_down(struct rig *rig)
{
    nm_session_free(&rig->session);
    nm_buffer_free(&rig->text);
    nm_buffer_free(&rig->again);
    nm_arena_free(&rig->arena);
    nm_arena_free(&rig->scratch);
    nm_protocol_free(rig->protocol);
}

static const char *text_of(const struct nm_case *test, struct nm_buffer *out)
{
    nm_buffer_clear(out);
    nm_case_write(test, NULL, out);
    return nm_buffer_text(out);
}

static const struct nm_case *find_donor(void *context, const struct nm_message *message,
                                        size_t *step)
{
    *step = message->index;
    return &((struct rig *)context)->original;
}

static struct nm_recordings through_pcap(struct rig *rig, const struct nm_case *test)
{
    struct nm_recording written = nm_record_case(&rig->session, test, &rig->scratch);
    nm_buffer_clear(&rig->text);
    nm_pcap_write(&written, &rig->text);
    struct nm_capture capture;
    struct nm_recordings sessions = { 0 };
    CHECK_OK(nm_capture_read(nm_buffer_span(&rig->text), &rig->scratch, &capture, &err));
    CHECK_OK(nm_select_sessions(&capture, &(struct nm_wanted){ .port = 7 }, &rig->scratch,
                                &sessions, &err));
    nm_recordings_add_overlaps(&sessions, &rig->scratch);
    return sessions;
}

static void a_capture_keeps_overlapping_connections_together(void **state)
{
    (void)state;
    struct rig rig;
    set_up(&rig);
    struct nm_recordings sessions = through_pcap(&rig, &rig.original);
    assert_int_equal(sessions.count, 3);
    struct nm_case read = nm_recordings_to_case(&rig.session, &sessions.items[2], &rig.scratch);
    assert_string_equal(text_of(&read, &rig.text), interleaved);
    tear_down(&rig);
}

static void connections_that_follow_each_other_stay_apart(void **state)
{
    (void)state;
    struct rig rig;
    set_up(&rig);
    nm_case_remove(&rig.original, 1);
    assert_int_equal(through_pcap(&rig, &rig.original).count, 2);
    tear_down(&rig);
}

static void any_run_of_strategies_gives_a_case_that_can_be_stored(void **state)
{
    (void)state;
    struct rig rig;
    set_up(&rig);
    struct nm_rng rng = { 1 };
    struct nm_mutator mutator = { rig.protocol, &rng, (double[]){ 1, 1 }, find_donor, &rig };
    nm_mutator_init(&mutator);
    size_t applied[NM_CONNECTION_STRATEGIES] = { 0 };
    for (size_t round = 0; round < 500; round++) {
        nm_arena_reset(&rig.scratch);
        struct nm_mutation mutation = { &mutator, &rig.scratch, { rig.protocol } };
        for (size_t i = 0; i < rig.original.steps.count; i++)
            nm_case_insert(&rig.scratch, &mutation.test, i, rig.original.steps.items[i]);
        for (size_t left = round % 40 + 1; left > 0; left--) {
            size_t row = nm_rng_below(&rng, NM_CONNECTION_STRATEGIES);
            applied[row] += nm_mutate(&mutation, &nm_connection_strategies[row]);
            assert_in_range(mutation.test.steps.count, 1, NM_MAX_MUTATED_STEPS);
        }
        struct nm_case read;
        CHECK_OK(nm_case_read(&rig.scratch, rig.protocol, "case",
                              nm_span_of_text(text_of(&mutation.test, &rig.text)), &read, &err));
        assert_string_equal(text_of(&read, &rig.again), nm_buffer_text(&rig.text));
        nm_script_write(&read, 1, "title", &rig.again);
        struct nm_recording recording = nm_record_case(&rig.session, &read, &rig.scratch);
        nm_pcap_write(&recording, &rig.again);
    }
    for (size_t row = 0; row < NM_CONNECTION_STRATEGIES; row++)
        assert_true(applied[row] > 0);
    assert_string_equal(text_of(&rig.original, &rig.text), interleaved);
    nm_mutator_free(&mutator);
    tear_down(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_keeps_overlapping_connections_together),
        cmocka_unit_test(connections_that_follow_each_other_stay_apart),
        cmocka_unit_test(any_run_of_strategies_gives_a_case_that_can_be_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
