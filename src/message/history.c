#include "message/history.h"

#include "message/eval.h"
#include "message/reply.h"
#include "message/requests.h"

struct nm_hook_context nm_history_hooks(struct nm_session *session)
{
    return (struct nm_hook_context){ .protocol = session->protocol,
                                     .session = session,
                                     .state = session->layer_state,
                                     .arena = &session->arena,
                                     .rng = &session->progress.rng,
                                     .key_log = session->key_log,
                                     .recorded = session->progress.recorded };
}

const struct nm_event *nm_history_last(const struct nm_session *session)
{
    return session->events.count > 0 ? session->events.items[session->events.count - 1] : NULL;
}

static bool provides(const struct nm_session *session, const struct nm_event *event,
                     const struct nm_path *path)
{
    size_t index =
        event->message != NULL ? event->message->index : session->protocol->message_count + 1;
    if ((path->origin == NM_FROM_SENT) != (event->from == NM_CLIENT) ||
        (path->messages != NULL && !path->messages[index]))
        return false;
    struct nm_matches matches = { .path = path, .within = event->root, .at = event->root };
    const struct nm_node *node = nm_matches_best(&matches);
    return node != NULL && !node->missing;
}

/* Events share one table of memories until one of them has something to add. */
static void remember(struct nm_session *session, struct nm_event *event)
{
    size_t count = session->protocol->memories.count;
    const struct nm_event **memory = NULL;
    for (size_t slot = 0; slot < count; slot++) {
        if (!provides(session, event, session->protocol->memories.items[slot]))
            continue;
        if (memory == NULL) {
            memory = NM_NEW(&session->arena, const struct nm_event *, count);
            if (event->memory != NULL)
                memcpy(memory, event->memory, count * sizeof *memory);
            event->memory = memory;
        }
        memory[slot] = event;
    }
}

static void move_server(struct nm_session *session, const struct nm_message *message)
{
    size_t next = nm_protocol_next(session->protocol, session->server_state, message);
    if (next != NM_NO_STATE)
        session->server_state = next;
}

/* The oldest message still owed a reply, or NULL. Silent ones take effect as they are passed. */
static const struct nm_event *next_awaited(struct nm_session *session)
{
    for (size_t *at = &session->progress.awaited; *at < session->events.count; ++*at) {
        const struct nm_event *event = session->events.items[*at];
        if (event->from == NM_CLIENT && !event->message->silent)
            return event;
        if (event->from == NM_CLIENT)
            move_server(session, event->message);
    }
    return NULL;
}

const struct nm_message *nm_history_asked(struct nm_session *session)
{
    const struct nm_event *awaited = next_awaited(session);
    const struct nm_event *request = awaited != NULL ? awaited : session->progress.latest;
    return request != NULL ? request->message : NULL;
}

void nm_history_start_turn(struct nm_session *session)
{
    while (next_awaited(session) != NULL)
        session->progress.awaited++;
    session->progress.answered = false;
}

static void complete_message(struct nm_session *session, struct nm_event *event,
                             struct nm_node *root)
{
    const struct nm_protocol *protocol = session->protocol;
    struct nm_session_progress *progress = &session->progress;
    if (progress->answered)
        nm_history_start_turn(session);
    size_t next = nm_protocol_next(protocol, session->state, event->message);
    event->step = session->steps;
    event->state = session->state;
    event->allowed = next != NM_NO_STATE;
    event->next_state = session->state = event->allowed ? next : session->state;
    event->adrift =
        protocol->transport == NM_TCP && progress->latest != NULL && progress->latest->incomplete;
    if (!protocol->states[session->state].captive)
        progress->open_state = session->state;
    progress->latest = event;

    struct nm_hook_context hooks = nm_history_hooks(session);
    struct nm_scope scope = nm_scope_of(&session->arena, event, root);
    scope.hooks = &hooks;
    if (!event->opaque)
        nm_check_derived(&scope, root);
}

static void conclude(struct nm_session *session, const struct nm_event *reply)
{
    const struct nm_state *states = session->protocol->states;
    struct nm_session_progress *progress = &session->progress;
    progress->awaited++;
    progress->finished = reply;
    if (reply->verdict != NM_VERDICT_REJECT) {
        move_server(session, reply->message);
        return;
    }
    if (reply->request == progress->latest && states[session->state].captive)
        session->state = progress->open_state;
    /* Where TLS is refused, the session goes on in the clear from where it was. */
    if (reply->request == progress->latest && reply->message->starts_tls)
        session->state = reply->request->state;
    if (states[session->server_state].captive)
        session->server_state = progress->open_state;
}

static void complete_reply(struct nm_session *session, struct nm_event *reply)
{
    struct nm_session_progress *progress = &session->progress;
    const struct nm_event *awaited = next_awaited(session);
    reply->request = awaited != NULL ? awaited : progress->latest;
    reply->any_reply = progress->answered = true;
    reply->server_state =
        progress->finished != NULL && progress->finished->request == reply->request
            ? progress->finished->server_state
            : session->server_state;
    if (reply->request != NULL) {
        reply->message = reply->request->message;
        reply->step = reply->request->step;
    }
    if (awaited != NULL && !reply->interim)
        conclude(session, reply);
    else
        nm_session_note_request(session, reply);
}

void nm_history_add(struct nm_session *session, enum nm_party from, struct nm_parsed parsed,
                    struct nm_span wire, bool opaque)
{
    const struct nm_event *previous = nm_history_last(session);
    struct nm_event *event = NM_NEW(&session->arena, struct nm_event, 1);
    event->from = from;
    event->previous = previous;
    event->root = parsed.root;
    event->message = parsed.message;
    event->wire = wire.size > 0 ? wire : parsed.root->bytes;
    event->opaque = opaque;
    event->incomplete = parsed.starved && !opaque;
    if (previous != NULL) {
        event->memory = previous->memory;
        event->any_reply = previous->any_reply;
    }
    if (from == NM_CLIENT) {
        complete_message(session, event, parsed.root);
    } else {
        const struct nm_message *asked = nm_history_asked(session);
        if (!nm_classify_reply(&session->arena, session->protocol, session->server_state, asked,
                               event))
            return;
        complete_reply(session, event);
    }
    remember(session, event);
    NM_PUSH(session->events, event);

    const struct nm_hook_family *layer = session->protocol->layer;
    if (layer != NULL && layer->observe != NULL) {
        struct nm_hook_context hooks = nm_history_hooks(session);
        layer->observe(&hooks, event);
    }
}
