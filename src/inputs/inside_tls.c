#include "inputs/inside_tls.h"

#include "crypto/hooks.h"
#include "crypto/tls.h"
#include "formats/playback.h"
#include "protocol/compile.h"

bool nm_opens_with_tls(const struct nm_recording *recording)
{
    const struct nm_chunk *first = recording->chunks.items;
    return recording->transport == NM_TCP && recording->chunks.count > 0 &&
           first->sender == NM_FROM_CLIENT &&
           nm_span_starts_with(first->bytes, NM_SPAN("\x16\x03"));
}

enum nm_status nm_open_tls(const struct nm_recording *recording, struct nm_span key_log,
                           struct nm_arena *arena, struct nm_recording *out, struct nm_error *err)
{
    struct nm_protocol *tls;
    NM_TRY(nm_protocol_load("tls", &(struct nm_compile_options){ nm_hook_families }, &tls, err));
    struct nm_session session;
    nm_session_init(&session, tls, 0);
    session.key_log = key_log;
    nm_play_recording(&session, recording);
    *out = (struct nm_recording){ NM_TCP, recording->client_port, recording->server_port };
    for (size_t i = 0; i < session.events.count; i++) {
        const struct nm_event *event = session.events.items[i];
        struct nm_span record = event->root->bytes;
        if (!event->opaque && record.size > 0 && record.bytes[0] == NM_TLS_APPLICATION_DATA)
            nm_recording_add(out, arena, event->from == NM_CLIENT ? NM_FROM_CLIENT : NM_FROM_SERVER,
                             nm_span_slice(record, NM_TLS_HEADER_SIZE, SIZE_MAX));
    }
    nm_session_free(&session);
    nm_protocol_free(tls);
    return NM_OK;
}
