#include "crypto/hooks.h"
#include "formats/boofuzz/tree.h"
#include "message/session.h"
#include "protocol/compile.h"

enum { SHORTEST_STOP = 2, LONGEST_STOP = 64 };

static bool reads_back(struct nm_session *session, const struct nm_step *step)
{
    nm_session_reset(session, 0);
    nm_session_send(session, step, true);
    if (session->events.count != 1)
        return session->events.count == 0;
    const struct nm_event *event = session->events.items[0];
    if (event->incomplete || event->root->flawed)
        return false;
    for (const struct nm_node *node = event->root; node; node = nm_node_walk(event->root, node))
        if (node->agreement == NM_DISAGREES)
            return false;
    return true;
}

/* The fewest of the bytes after the field that are not found earlier. */
static struct nm_span stop_after(struct nm_span rest, size_t size)
{
    for (size_t length = SHORTEST_STOP; length <= LONGEST_STOP; length *= 2) {
        struct nm_span stop = nm_span_slice(rest, size, length);
        if (stop.size == 0 || nm_span_find(rest, stop) == size)
            return stop;
    }
    return NM_SPAN("");
}

/* A record's nodes come in the order of its fields. Gives where the node ends. */
static size_t add_stops(struct nm_bf_field *field, const struct nm_node *node,
                        struct nm_span message, size_t at)
{
    size_t end = at + nm_node_size(node);
    const struct nm_type *type = node->type;
    if (type->kind == NM_RECORD) {
        const struct nm_node *child = node->first;
        for (size_t i = 0; i < field->child_count && child != NULL; i++, child = child->next)
            at = add_stops(&field->children[i], child, message, at);
    } else if (field->element.kind == NM_BF_REPEAT ||
               (type->kind == NM_BYTES && type->extent == NM_EXTENT_OPEN)) {
        field->stop = stop_after(nm_span_slice(message, at, SIZE_MAX), end - at);
    }
    return end;
}

bool nm_bf_mend_misread(struct nm_bf_forest *forest, struct nm_span description, bool first_pass)
{
    struct nm_arena *arena = forest->model->arena;
    struct nm_protocol *protocol;
    struct nm_error reported_later;
    if (nm_protocol_compile("imported", description,
                            &(struct nm_compile_options){ nm_hook_families }, &protocol,
                            &reported_later) != NM_OK)
        return false;
    struct nm_session session;
    nm_session_init(&session, protocol, 0);
    bool any = false;
    for (size_t i = 0, message = 0; i < forest->fields.count; i++) {
        struct nm_bf_field *request = forest->fields.items[i];
        if (request->parent != NULL)
            continue;
        struct nm_step step = nm_step_build(arena, &protocol->messages[message++], NULL);
        if (reads_back(&session, &step))
            continue;
        any = true;
        request->is_unchecked = !first_pass;
        const struct nm_node *root = nm_step_settle(arena, &step);
        if (first_pass)
            add_stops(request, root, nm_arena_copy(arena, nm_node_bytes(arena, root)), 0);
    }
    nm_session_free(&session);
    nm_protocol_free(protocol);
    return any;
}
