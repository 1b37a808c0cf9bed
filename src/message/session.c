/* A session's life, and the steps that it sends. session_feed.c takes the bytes that come in. */
#include "message/session.h"

#include "message/eval.h"
#include "message/history.h"
#include "message/requests.h"
#include "message/secrets.h"
#include "message/tree.h"

#include <unistd.h>

enum { MAX_PAUSES = 32 }; /* in one step; each costs a round trip */

static size_t layer_state_size(const struct nm_session *session)
{
    return session->protocol->layer != NULL ? session->protocol->layer->state_size : 0;
}

void nm_session_init(struct nm_session *session, const struct nm_protocol *protocol, uint64_t seed)
{
    *session = (struct nm_session){ .protocol = protocol, .progress.rng = { seed } };
    if (layer_state_size(session) > 0)
        session->layer_state = nm_alloc(1, layer_state_size(session));
}

void nm_session_free(struct nm_session *session)
{
    for (size_t i = 0; i < NM_COUNT(session->inflows); i++) {
        nm_buffer_free(&session->inflows[i].wire);
        nm_buffer_free(&session->inflows[i].plain);
    }
    nm_buffer_free(&session->held);
    nm_buffer_free(&session->scratch);
    nm_arena_free(&session->arena);
    nm_arena_free(&session->trials);
    free(session->events.items);
    free(session->layer_state);
    *session = (struct nm_session){ 0 };
}

static void copy_buffer(struct nm_buffer *to, const struct nm_buffer *from)
{
    nm_buffer_clear(to);
    if (from->size > 0)
        nm_buffer_add(to, nm_buffer_span(from));
}

void nm_session_branch(struct nm_session *session, const struct nm_session *saved)
{
    nm_arena_reset(&session->arena);
    session->events.count = 0;
    for (size_t i = 0; i < saved->events.count; i++)
        NM_PUSH(session->events, saved->events.items[i]);
    session->state = saved->state;
    session->server_state = saved->server_state;
    session->steps = saved->steps;
    session->key_log = saved->key_log;
    session->is_exposed = saved->is_exposed;
    session->progress = saved->progress;
    copy_buffer(&session->held, &saved->held);
    for (size_t i = 0; i < NM_COUNT(session->inflows); i++) {
        copy_buffer(&session->inflows[i].wire, &saved->inflows[i].wire);
        copy_buffer(&session->inflows[i].plain, &saved->inflows[i].plain);
        session->inflows[i].unit = saved->inflows[i].unit;
        session->inflows[i].wasted = saved->inflows[i].wasted;
    }
    if (saved->layer_state != NULL)
        memcpy(session->layer_state, saved->layer_state, layer_state_size(session));
}

void nm_session_reset(struct nm_session *session, uint64_t seed)
{
    const struct nm_session fresh = { .key_log = session->key_log,
                                      .is_exposed = session->is_exposed,
                                      .progress.rng = { seed } };
    nm_session_branch(session, &fresh);
    if (session->layer_state != NULL)
        memset(session->layer_state, 0, layer_state_size(session));
}

void nm_session_draw(const struct nm_hook_context *context, uint8_t *bytes, size_t size)
{
    enum { MOST_AT_ONCE = 256 };
    if (!context->session->is_exposed) {
        nm_rng_fill(context->rng, bytes, size);
        return;
    }
    for (size_t at = 0; at < size; at += MOST_AT_ONCE)
        if (getentropy(bytes + at, NM_MIN(size - at, MOST_AT_ONCE)) != 0)
            abort(); /* rather than send a key that can be guessed */
}

static bool needs_deriving(const struct nm_node *root)
{
    const struct nm_node *node = root;
    do {
        const struct nm_type *type = node->type;
        if ((type->derived != NULL || type->chooser != NULL || type->argument != NULL) &&
            node->pin != NM_PIN_VALUE)
            return true;
        if (type->secret != NULL && nm_stands_in_for(node) != NULL)
            return true;
    } while ((node = nm_node_walk(root, node)) != NULL);
    return false;
}

static const struct nm_node *filled_in(struct nm_session *session, const struct nm_node *root)
{
    if (!needs_deriving(root))
        return root;
    struct nm_hook_context hooks = nm_history_hooks(session);
    struct nm_node *clone = session->protocol->has_stand_ins
                                ? nm_node_copy(&session->arena, root) /* it is kept for masking */
                                : nm_node_clone(&session->arena, root);
    struct nm_scope scope = {
        .arena = &session->arena, .node = clone, .before = nm_history_last(session), .hooks = &hooks
    };
    if (session->protocol->has_stand_ins)
        nm_secrets_fill_in(clone);
    nm_derive(&scope, clone);
    return clone;
}

/* A copy, since the step may be gone before the session is. */
static struct nm_span bytes_of(struct nm_session *session, const struct nm_node *node)
{
    struct nm_span bytes = nm_node_bytes(&session->arena, node);
    return node->flat || nm_node_is_leaf(node) ? nm_arena_copy(&session->arena, bytes) : bytes;
}

static void record_messages(struct nm_session *session, const struct nm_step *step,
                            struct nm_span plain, struct nm_span sealed)
{
    bool datagram = session->protocol->transport == NM_UDP;
    for (size_t count = 1; plain.size > 0; count++) {
        const struct nm_scope past = { .arena = &session->arena,
                                       .before = nm_history_last(session) };
        struct nm_parsed parsed =
            nm_parse_message_after(&past, session->protocol, session->state, step->message, plain,
                                   datagram || count == NM_MAX_EVENTS_PER_CALL);
        nm_history_add(session, NM_CLIENT, parsed, sealed, false);
        plain = nm_span_slice(plain, parsed.root->bytes.size, SIZE_MAX);
    }
}

/* Puts the bytes behind those that are held, and says where the write is to be split. */
static void deliver(struct nm_session *session, const struct nm_step *step, bool layer_delivers,
                    struct nm_encoded *wire)
{
    size_t held = session->held.size;
    if (step->delivery == NM_DELIVER_SPLIT && !layer_delivers && step->split_at > 0 &&
        step->split_at < wire->bytes.size)
        wire->split_at = held + step->split_at;
    wire->held = session->progress.joining = step->delivery == NM_DELIVER_JOINED;
    if (held == 0 && !wire->held)
        return;
    nm_buffer_add(&session->held, wire->bytes);
    wire->bytes = NM_SPAN("");
    if (!wire->held) {
        wire->bytes = nm_arena_copy(&session->arena, nm_buffer_span(&session->held));
        nm_buffer_clear(&session->held);
    }
}

/* A step that is split or joined goes on without waiting, as an impatient client would. */
static void place_pauses(struct nm_session *session, struct nm_encoded *wire)
{
    if (session->protocol->transport != NM_TCP || wire->split_at > 0 ||
        wire->bytes.bytes != wire->plain.bytes)
        return;
    size_t latest = 0;
    for (const struct nm_node *node = wire->tree; node != NULL && wire->pauses.count < MAX_PAUSES;
         node = (node->type->has_pauses ? nm_node_walk : nm_node_skip)(wire->tree, node)) {
        size_t offset = node->type->pause ? nm_node_offset(node) : 0;
        if (offset > latest && offset < wire->bytes.size)
            NM_ARENA_PUSH(&session->arena, wire->pauses, latest = offset);
    }
}

struct nm_encoded nm_session_send(struct nm_session *session, const struct nm_step *step, bool last)
{
    struct nm_step sent = *step;
    if (last && sent.delivery == NM_DELIVER_JOINED)
        sent.delivery = NM_DELIVER_WHOLE;
    nm_session_flush(session);
    if (!session->progress.joining)
        nm_history_start_turn(session);

    if (nm_session_leaves_out(session, step->message)) {
        struct nm_encoded nothing = { .tree = step->root, .first_event = session->events.count };
        deliver(session, &sent, false, &nothing);
        session->steps++;
        return nothing;
    }

    struct nm_encoded wire = { .tree = filled_in(session, step->root) };
    wire.bytes = wire.plain = bytes_of(session, wire.tree);
    wire.first_event = session->events.count;
    const struct nm_node *aside =
        step->message->channel == NM_CHANNEL_USES ? nm_node_aside(wire.tree) : NULL;
    if (aside != NULL)
        wire.upload = bytes_of(session, aside);

    const struct nm_hook_family *layer = session->protocol->layer;
    struct nm_span sealed = { 0 };
    bool layer_delivers = false;
    if (layer != NULL && layer->seal != NULL) {
        struct nm_hook_context hooks = nm_history_hooks(session);
        nm_buffer_clear(&session->scratch);
        layer_delivers = layer->seal(&hooks, &sent, wire.tree, wire.plain, &session->scratch);
        wire.bytes = sealed = nm_arena_copy(&session->arena, nm_buffer_span(&session->scratch));
    }
    record_messages(session, &sent, wire.plain, sealed);
    if (step->message->answers.count > 0) /* even if it is too wrong to be known as one */
        session->progress.open_request = NULL;
    deliver(session, &sent, layer_delivers, &wire);
    if (wire.tree->type->has_pauses)
        place_pauses(session, &wire);
    session->steps++;
    return wire;
}

bool nm_session_port(struct nm_session *session, uint16_t *port)
{
    const struct nm_event *latest = session->progress.latest, *last = nm_history_last(session);
    if (latest == NULL || latest->message->port == NULL)
        return false;
    if (latest->message->channel == NM_CHANNEL_OPENS &&
        (last->request != latest || last->verdict == NM_VERDICT_REJECT))
        return false;
    struct nm_scope scope = { .arena = &session->arena, .node = latest->root, .before = last };
    struct nm_value value = nm_eval(&scope, latest->message->port);
    if (value.presence != NM_KNOWN || !value.numeric || value.number < 1 ||
        value.number > UINT16_MAX)
        return false;
    *port = (uint16_t)value.number;
    return true;
}

struct nm_case nm_session_to_case(struct nm_arena *arena, const struct nm_session *session)
{
    struct nm_case test = { .protocol = session->protocol };
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from != NM_CLIENT || event->opaque)
            continue;
        struct nm_node *root = nm_node_copy(arena, event->root);
        for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
            if (node->agreement == NM_DISAGREES)
                node->pin = NM_PIN_VALUE;
            node->agreement = NM_UNCHECKED;
        }
        nm_secrets_take_out(root);
        NM_ARENA_PUSH(arena, test.steps,
                      (struct nm_step){ .message = event->message, .root = root });
    }
    return test;
}
