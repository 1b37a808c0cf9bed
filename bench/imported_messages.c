/* Imports one script, compiles the description, and prints each default message in hexadecimal,
 * a line each. What was not carried over goes to standard error. For boofuzz_import.py. */
#include "base/log.h"
#include "base/text.h"
#include "crypto/hooks.h"
#include "formats/boofuzz/boofuzz.h"
#include "message/case.h"
#include "protocol/compile.h"

#include <stdio.h>

static enum nm_status print_messages(const char *path, struct nm_arena *arena,
                                     struct nm_buffer *text, struct nm_error *err)
{
    struct nm_import import;
    struct nm_protocol *protocol;
    NM_TRY(nm_file_read(path, NM_SCRIPT_LIMIT, text, err));
    struct nm_script script = { nm_path_name(path), nm_buffer_span(text) };
    NM_TRY(nm_boofuzz_import(&script, 1, "imported", arena, &import, err));
    for (size_t i = 0; i < import.losses.count; i++)
        nm_note("line %u: %s", import.losses.items[i].line, import.losses.items[i].text);
    NM_TRY(nm_protocol_compile("imported.nm", import.description,
                               &(struct nm_compile_options){ nm_hook_families }, &protocol, err));
    for (size_t i = 0; i < protocol->message_count; i++) {
        struct nm_step step = nm_step_build(arena, &protocol->messages[i], NULL);
        nm_buffer_clear(text);
        nm_text_hex(text, nm_node_bytes(arena, nm_step_settle(arena, &step)));
        puts(nm_buffer_text(text));
    }
    nm_protocol_free(protocol);
    return NM_OK;
}

int main(int argc, char **argv)
{
    struct nm_arena arena = { 0 };
    struct nm_buffer text = { 0 };
    struct nm_error err = { "usage: imported_messages_bench SCRIPT" };
    enum nm_status status = argc == 2 ? print_messages(argv[1], &arena, &text, &err) : NM_BAD_INPUT;
    if (status != NM_OK)
        nm_warn("%s", err.text);
    nm_buffer_free(&text);
    nm_arena_free(&arena);
    return status == NM_OK ? 0 : 2;
}
