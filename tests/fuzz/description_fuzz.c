/* Any text is refused or compiles. What compiles can be outlined, and its messages sent. */
#include "crypto/hooks.h"
#include "fuzz/harness.h"
#include "message/session.h"
#include "protocol/compile.h"
#include "protocol/outline.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct nm_compile_options options = { .hooks = nm_hook_families, .no_files = true };
    struct nm_protocol *protocol = NULL;
    struct nm_error err;
    if (nm_protocol_compile("fuzz.nm", nm_span_of(data, size), &options, &protocol, &err) != NM_OK)
        return 0;

    struct nm_arena arena = { 0 };
    struct nm_buffer text = { 0 };
    struct nm_rng rng = { size };
    struct nm_session session;
    nm_outline_text(protocol, &text);
    nm_session_init(&session, protocol, size);
    for (size_t i = 0; i <= protocol->message_count; i++) {
        struct nm_step step = nm_step_build(&arena, &protocol->messages[i], &rng);
        nm_session_feed(&session, NM_SERVER, nm_session_send(&session, &step, false).plain);
    }
    nm_session_feed(&session, NM_CLIENT, nm_span_of(data, size));
    nm_session_flush(&session);
    nm_session_free(&session);
    nm_buffer_free(&text);
    nm_arena_free(&arena);
    nm_protocol_free(protocol);
    return 0;
}
