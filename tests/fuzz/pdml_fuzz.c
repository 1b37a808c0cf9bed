/* Whatever tshark says of one fixed session, its fields lie in their messages, and what is learned
 * from them compiles. */
#include "crypto/hooks.h"
#include "fuzz/harness.h"
#include "learn/learn.h"
#include "protocol/compile.h"

#include <stdio.h>

static void check_places(const struct nm_dissected_messages *messages)
{
    for (size_t i = 0; i < messages->count; i++)
        for (size_t f = 0; f < messages->items[i].fields.count; f++) {
            const struct nm_dissected_field *field = &messages->items[i].fields.items[f];
            if (field->offset + field->size > messages->items[i].size ||
                (field->parent != NM_NOT_FOUND && field->parent >= f))
                abort();
        }
}

static void learn_and_compile(const struct nm_evidence *evidence)
{
    struct nm_buffer text = { 0 }, doubts = { 0 };
    struct nm_protocol *protocol;
    struct nm_error err;
    if (nm_learn(evidence, &text, &doubts, &err) != NM_OK ||
        nm_protocol_compile("learned", nm_buffer_span(&text),
                            &(struct nm_compile_options){ nm_hook_families }, &protocol,
                            &err) != NM_OK) {
        fprintf(stderr, "%s\n%s\n", nm_buffer_text(&text), err.text);
        abort();
    }
    nm_protocol_free(protocol);
    nm_buffer_free(&text);
    nm_buffer_free(&doubts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_arena arena = { 0 };
    struct nm_recording recording = { 0 };
    nm_recording_add(&recording, &arena, NM_FROM_CLIENT, NM_SPAN("\1\0\x0a\3\4bobpass\0\2\0"));
    nm_recording_add(&recording, &arena, NM_FROM_CLIENT, NM_SPAN("\2hi"));
    nm_recording_add(&recording, &arena, NM_FROM_SERVER, NM_SPAN("\x81\0\1\0"));
    struct nm_evidence evidence = { .inputs = { &recording, 1 } };
    struct nm_error err;
    if (nm_dissections_read(nm_span_of(data, size), &evidence.inputs, &arena, &evidence.dissections,
                            &err) == NM_OK) {
        for (size_t i = 0; i < 2 * evidence.dissections.count; i++)
            check_places(&evidence.dissections.items[i / 2].from[i % 2]);
        learn_and_compile(&evidence);
    }
    nm_arena_free(&arena);
    return 0;
}
