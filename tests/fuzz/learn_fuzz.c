/* Whatever the evidence, the learned text must compile. The first byte picks the transport, and
 * whether the server's side is recorded or comes from replays. Then 0xfc starts another session,
 * 0xfd a chunk from the client, and 0xfe one from the server. */
#include "crypto/hooks.h"
#include "formats/playback.h"
#include "fuzz/harness.h"
#include "learn/learn.h"
#include "protocol/compile.h"

#include <stdio.h>

enum { NEXT_SESSION = 0xfc, CLIENT_CHUNK, SERVER_CHUNK };

static void add_session(struct nm_evidence *evidence, struct nm_arena *arena,
                        struct nm_recording recording, bool as_replay)
{
    if (as_replay && evidence->inputs.count > 0)
        NM_ARENA_PUSH(arena, evidence->replays, (struct nm_replay){ 0, recording });
    else
        NM_ARENA_PUSH(arena, evidence->inputs, recording);
}

static struct nm_evidence read_evidence(struct nm_span data, struct nm_arena *arena)
{
    struct nm_evidence evidence = { 0 };
    const struct nm_recording empty = { .transport = data.bytes[0] & 1 ? NM_UDP : NM_TCP };
    struct nm_recording recording = empty;
    for (size_t at = 0, end; at < data.size; at = end) {
        for (end = at + 1; end < data.size; end++)
            if (data.bytes[end] >= NEXT_SESSION && data.bytes[end] <= SERVER_CHUNK)
                break;
        if (data.bytes[at] == NEXT_SESSION) {
            add_session(&evidence, arena, recording, data.bytes[0] & 2);
            recording = empty;
        }
        nm_recording_add(&recording, arena,
                         data.bytes[at] == SERVER_CHUNK ? NM_FROM_SERVER : NM_FROM_CLIENT,
                         nm_span_slice(data, at + 1, end - at - 1));
    }
    add_session(&evidence, arena, recording, data.bytes[0] & 2);
    return evidence;
}

static void compile_and_read(const struct nm_evidence *evidence, struct nm_buffer *text)
{
    struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_protocol *protocol;
    struct nm_error err;
    if (nm_protocol_compile("learned", nm_buffer_span(text), &options, &protocol, &err) != NM_OK) {
        fprintf(stderr, "%s\n%s\n", nm_buffer_text(text), err.text);
        abort();
    }
    struct nm_session session;
    nm_session_init(&session, protocol, 0);
    nm_play_recording(&session, evidence->inputs.items);
    nm_session_free(&session);
    nm_protocol_free(protocol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct nm_arena arena = { 0 };
    struct nm_evidence evidence = read_evidence(nm_span_of(data, size), &arena);
    struct nm_buffer text = { 0 }, doubts = { 0 };
    struct nm_error err;
    if (nm_learn(&evidence, &text, &doubts, &err) == NM_OK)
        compile_and_read(&evidence, &text);
    nm_buffer_free(&text);
    nm_buffer_free(&doubts);
    nm_arena_free(&arena);
    return 0;
}
