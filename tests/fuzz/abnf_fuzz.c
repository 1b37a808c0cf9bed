/* Any grammar is either refused, or generates text that it matches. */
#include "harness.h"

#include "protocol/abnf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_arena arena = { 0 };
    struct nm_abnf *grammar = nm_abnf_new(&arena);
    const struct nm_abnf_syntax *syntax = NULL;
    struct nm_abnf_error error;
    size_t used;
    if (nm_abnf_add(grammar, nm_span_of(data, size), &used, &error) &&
        nm_abnf_check(grammar, &error))
        syntax = nm_abnf_compile(grammar, NM_SPAN("top"), &error);
    if (syntax != NULL) {
        struct nm_buffer text = { 0 };
        struct nm_rng rng = { size };
        nm_abnf_generate(syntax, &rng, &text);
        if (!nm_abnf_matches(syntax, nm_buffer_span(&text)))
            abort();
        nm_buffer_free(&text);
    }
    nm_arena_free(&arena);
    return 0;
}
