/* From the bytes that a party sent, in pieces of any size, to its messages or replies. */
#include "message/eval.h"
#include "message/history.h"
#include "message/parser.h"
#include "message/reply.h"

/* An incomplete message is parsed again as more arrives, but only while the failed attempts have
 * cost less than this, so that a long one in small pieces takes linear time. */
enum { FREE_RETRY_BYTES = 1 << 20, RETRIES = 16, RETRIES_WHEN_ANSWERED = 32 };

static struct nm_parsed parse(struct nm_session *session, struct nm_arena *arena,
                              enum nm_party from, struct nm_span bytes, bool whole)
{
    const struct nm_scope past = { .arena = arena, .before = nm_history_last(session) };
    if (from == NM_SERVER) {
        const struct nm_message *asked = nm_history_asked(session);
        return nm_parse_reply(&past,
                              nm_replies_layout(session->protocol, session->server_state, asked),
                              bytes, whole);
    }
    return nm_parse_message_after(&past, session->protocol, session->state, NULL, bytes, whole);
}

static void add_whole(struct nm_session *session, enum nm_party from, struct nm_span bytes,
                      struct nm_span wire, bool opaque)
{
    struct nm_span kept = nm_arena_copy(&session->arena, bytes);
    const struct nm_scope past = { .arena = &session->arena, .before = nm_history_last(session) };
    struct nm_parsed parsed =
        opaque && from == NM_CLIENT
            ? nm_parse_opaque_message(&past, session->protocol, session->state, kept)
            : parse(session, &session->arena, from, kept, true);
    nm_history_add(session, from, parsed, wire, opaque);
}

/* Records all that is complete, or with `force` all, and leaves the rest waiting. */
static void split(struct nm_session *session, enum nm_party from, struct nm_span bytes, bool force)
{
    struct nm_inflow *inflow = &session->inflows[from];
    bytes = nm_arena_copy(&session->arena, bytes);
    nm_buffer_clear(&inflow->plain);
    inflow->wasted = 0;
    for (size_t count = 1; bytes.size > 0; count++) {
        bool whole = count == NM_MAX_EVENTS_PER_CALL && session->steps > 0;
        struct nm_span window = nm_span_slice(bytes, 0, NM_MAX_MESSAGE_SIZE);
        struct nm_parsed parsed = parse(session, &session->arena, from, window, whole);
        if (parsed.starved && !force && window.size < NM_MAX_MESSAGE_SIZE) {
            nm_buffer_add(&inflow->plain, bytes);
            return;
        }
        if (parsed.starved && parsed.root->bytes.size < window.size) {
            parsed = parse(session, &session->arena, from, window, true);
            parsed.starved = true;
        }
        nm_history_add(session, from, parsed, inflow->unit, false);
        bytes = nm_span_slice(bytes, parsed.root->bytes.size, SIZE_MAX);
    }
}

static void retry(struct nm_session *session, enum nm_party from, size_t retries)
{
    struct nm_inflow *inflow = &session->inflows[from];
    struct nm_span waiting = nm_buffer_span(&inflow->plain);
    if (waiting.size == 0)
        return;
    if (waiting.size < NM_MAX_MESSAGE_SIZE) {
        if (inflow->wasted > FREE_RETRY_BYTES + retries * waiting.size)
            return;
        inflow->wasted += waiting.size;
        nm_arena_reset(&session->trials);
        if (parse(session, &session->trials, from, waiting, false).starved)
            return;
    }
    split(session, from, waiting, false);
}

static void take_plain(struct nm_session *session, enum nm_party from, struct nm_span bytes)
{
    struct nm_inflow *inflow = &session->inflows[from];
    if (inflow->plain.size == 0) {
        split(session, from, bytes, false);
        return;
    }
    nm_buffer_add(&inflow->plain, bytes);
    retry(session, from, RETRIES);
}

static bool has_opener(const struct nm_session *session)
{
    return session->protocol->layer != NULL && session->protocol->layer->open != NULL;
}

/* Opens one unit, and returns its size; 0 when it is not all there. */
static size_t take_unit(struct nm_session *session, enum nm_party from, struct nm_span wire,
                        bool whole)
{
    struct nm_hook_context hooks = nm_history_hooks(session);
    bool opaque = false;
    nm_buffer_clear(&session->scratch);
    size_t used = session->protocol->layer->open(&hooks, from, wire, &session->scratch, &opaque);
    if (used == 0 || (session->scratch.size == 0 && !opaque))
        return used;
    struct nm_span unit =
        nm_arena_copy(&session->arena, whole ? wire : nm_span_slice(wire, 0, used));
    session->inflows[from].unit = unit;
    if (opaque || whole)
        add_whole(session, from, nm_buffer_span(&session->scratch), unit, opaque);
    else
        take_plain(session, from, nm_buffer_span(&session->scratch));
    return used;
}

static void take_one(struct nm_session *session, enum nm_party from, struct nm_span bytes)
{
    if (!has_opener(session) || take_unit(session, from, bytes, true) == 0)
        add_whole(session, from, bytes, NM_SPAN(""), false);
}

static void take_sealed(struct nm_session *session, enum nm_party from, struct nm_span bytes)
{
    struct nm_buffer *waiting = &session->inflows[from].wire;
    nm_buffer_add(waiting, bytes);
    size_t at = 0;
    for (size_t used = 1; used > 0 && at < waiting->size; at += used)
        used =
            take_unit(session, from, nm_span_slice(nm_buffer_span(waiting), at, SIZE_MAX), false);
    if (at > 0)
        nm_buffer_replace(waiting, 0, at, NM_SPAN(""));
    if (waiting->size >= NM_MAX_MESSAGE_SIZE)
        nm_session_flush(session);
}

static void take_datagram(struct nm_session *session, enum nm_party from, struct nm_span bytes)
{
    if (!has_opener(session) || !session->protocol->layer->packs_datagrams) {
        take_one(session, from, bytes);
        return;
    }
    take_sealed(session, from, bytes);
    nm_session_flush(session);
}

/* After a message that starts TLS, a recording that goes on with a handshake record is unreadable.
 */
static bool enters_tunnel(const struct nm_session *session, struct nm_span bytes)
{
    const struct nm_event *latest = session->progress.latest;
    return latest != NULL && latest->message->starts_tls && bytes.size > 0 &&
           bytes.bytes[0] == 0x16;
}

void nm_session_feed(struct nm_session *session, enum nm_party from, struct nm_span bytes)
{
    if (from == NM_CLIENT) {
        session->progress.recorded = true;
        session->progress.tunnelled |= enters_tunnel(session, bytes);
    }
    if (bytes.size == 0 || session->progress.tunnelled)
        return;
    retry(session, from == NM_CLIENT ? NM_SERVER : NM_CLIENT, RETRIES_WHEN_ANSWERED);
    if (session->protocol->transport == NM_UDP)
        take_datagram(session, from, bytes);
    else if (has_opener(session))
        take_sealed(session, from, bytes);
    else
        take_plain(session, from, bytes);
}

void nm_session_flush(struct nm_session *session)
{
    for (enum nm_party from = NM_CLIENT; from <= NM_SERVER; from++) {
        struct nm_inflow *inflow = &session->inflows[from];
        if (inflow->plain.size > 0)
            split(session, from, nm_buffer_span(&inflow->plain), true);
        if (inflow->wire.size > 0)
            add_whole(session, from, nm_buffer_span(&inflow->wire), NM_SPAN(""), true);
        nm_buffer_clear(&inflow->wire);
    }
}
