/* Any text is refused, or is a case that can be written and read again. */
#include "fuzz/harness.h"
#include "message/case_file.h"
#include "protocol/compile.h"

static const char description[] = "protocol p over tcp 7 message login { u4 := count(l) u4 l: list "
                                  "of text separated by \",\" eol } "
                                  "message stor transfers { command \"STOR\" eol  bytes aside } "
                                  "message use { n: decimal := size(verb .. token) \" \" verb: "
                                  "\"USE \" token: text := reply eol }";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nm_protocol *protocol;
    struct nm_error err;
    if (protocol == NULL &&
        nm_protocol_compile("p.nm", nm_span_of_text(description), NULL, &protocol, &err) != NM_OK)
        abort();

    struct nm_arena arena = { 0 };
    struct nm_buffer text = { 0 };
    struct nm_case test;
    if (nm_case_read(&arena, protocol, "case", nm_span_of(data, size), &test, &err) == NM_OK) {
        nm_case_write(&test, NULL, &text);
        if (nm_case_read(&arena, protocol, "case", nm_buffer_span(&text), &test, &err) != NM_OK)
            abort();
    }
    nm_buffer_free(&text);
    nm_arena_free(&arena);
    return 0;
}
