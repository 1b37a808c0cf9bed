/* The input is a key log, and it overwrites part of one reply in an exchange whose responder
 * otherwise echoes us. So hostile bytes reach the opener before and after there are keys. */
#include "base/memory.h"
#include "crypto/hooks.h"
#include "fuzz/harness.h"
#include "message/session.h"
#include "protocol/compile.h"

static const char *const names[] = { "main_1", "main_3", "main_5", "quick_1", "quick_3", "delete" };

static const struct nm_protocol *ikev1(void)
{
    static struct nm_protocol *protocol;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_error err;
    if (protocol == NULL && nm_protocol_load("ikev1", &options, &protocol, &err) != NM_OK)
        abort();
    return protocol;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    size_t spoilt = data[0] % NM_COUNT(names), offset = data[1], removed = data[2];
    struct nm_span patch = nm_span_of(data + 3, size - 3);
    struct nm_arena arena = { 0 };
    struct nm_buffer reply = { 0 };
    struct nm_session session;
    nm_session_init(&session, ikev1(), 1);
    session.key_log = patch;
    for (size_t i = 0; i < NM_COUNT(names) && i <= spoilt + 2; i++) {
        struct nm_step step = nm_step_build(&arena, nm_protocol_message(ikev1(), names[i]), NULL);
        struct nm_encoded wire = nm_session_send(&session, &step, false);
        if (wire.bytes.size != wire.plain.size)
            abort();
        nm_buffer_clear(&reply);
        nm_buffer_add(&reply, wire.bytes);
        if (i == spoilt)
            nm_buffer_replace(&reply, offset, removed, patch);
        nm_session_feed(&session, NM_SERVER, nm_buffer_span(&reply));
    }
    nm_session_feed(&session, NM_CLIENT, nm_buffer_span(&reply));
    nm_session_free(&session);
    nm_buffer_free(&reply);
    nm_arena_free(&arena);
    return 0;
}
