/* For the harnesses of layers. The input is a key log, and it overwrites part of one reply of a
 * server that otherwise follows a script or echoes us. So hostile bytes reach the opener before and
 * after there are keys. All that was said is then read again, as a recording. */
#ifndef NM_TESTS_FUZZ_LAYER_DRIVER_H
#define NM_TESTS_FUZZ_LAYER_DRIVER_H

#include "base/memory.h"
#include "crypto/hooks.h"
#include "message/session.h"
#include "protocol/compile.h"

struct layer_turn {
    const char *message;
    /* Changes the echo into the server's answer; or NULL. */
    void (*answer)(struct nm_buffer *reply);
};

static inline const struct nm_protocol *layer_protocol(const char *name)
{
    static struct nm_protocol *protocol;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_error err;
    if (protocol == NULL && nm_protocol_load(name, &options, &protocol, &err) != NM_OK)
        abort();
    return protocol;
}

static inline void layer_drive(const char *name, const struct layer_turn *turns, size_t count,
                               struct nm_span input)
{
    if (input.size < 3)
        return;
    const struct nm_protocol *protocol = layer_protocol(name);
    size_t spoilt = input.bytes[0] % count;
    struct nm_span patch = nm_span_slice(input, 3, SIZE_MAX);
    struct nm_arena arena = { 0 };
    struct nm_buffer reply = { 0 };
    struct nm_session live, recorded;
    nm_session_init(&live, protocol, 1);
    nm_session_init(&recorded, protocol, 1);
    live.key_log = recorded.key_log = patch;
    for (size_t i = 0; i < count; i++) {
        struct nm_step step =
            nm_step_build(&arena, nm_protocol_message(protocol, turns[i].message), NULL);
        step.delivery = i == spoilt ? NM_DELIVER_SPLIT : NM_DELIVER_WHOLE;
        step.split_at = input.bytes[1];
        struct nm_encoded wire = nm_session_send(&live, &step, false);
        nm_session_feed(&recorded, NM_CLIENT, wire.bytes);
        nm_buffer_clear(&reply);
        nm_buffer_add(&reply, wire.bytes);
        if (turns[i].answer != NULL)
            turns[i].answer(&reply);
        if (i == spoilt)
            nm_buffer_replace(&reply, input.bytes[1], input.bytes[2], patch);
        nm_session_feed(&live, NM_SERVER, nm_buffer_span(&reply));
        nm_session_feed(&recorded, NM_SERVER, nm_buffer_span(&reply));
    }
    nm_session_feed(&recorded, NM_CLIENT, patch);
    nm_session_flush(&recorded);
    nm_session_free(&recorded);
    nm_session_free(&live);
    nm_buffer_free(&reply);
    nm_arena_free(&arena);
}

#endif
