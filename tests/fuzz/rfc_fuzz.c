/* Any text is either refused as an RFC, or gives a draft that compiles. */
#include "harness.h"

#include "formats/rfc/rfc.h"
#include "protocol/compile.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct nm_compile_options options = { 0 };
    struct nm_span text = nm_span_of(data, size);
    struct nm_arena arena = { 0 };
    struct nm_buffer draft = { 0 };
    struct nm_protocol *protocol = NULL;
    struct nm_error err = { 0 };
    struct nm_rfc rfc;
    nm_rfc_recognize("input", text);
    if (nm_rfc_read("input", text, &arena, &rfc, &err) == NM_OK &&
        nm_rfc_draft(&rfc, 1, "draft", &arena, &draft, &err) == NM_OK) {
        nm_rfc_cited(&rfc, nm_arena_text(&arena, text), &arena);
        if (nm_protocol_compile("draft.nm", nm_buffer_span(&draft), &options, &protocol, &err) !=
            NM_OK) {
            fprintf(stderr, "%s\n", err.text);
            abort();
        }
    }
    nm_protocol_free(protocol);
    nm_buffer_free(&draft);
    nm_arena_free(&arena);
    return 0;
}
