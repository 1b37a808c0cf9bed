#include "play/guard.h"

#include "message/eval.h"

static bool holds_foreign_address(const struct nm_event *event)
{
    const struct nm_node *root = event->root;
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (!nm_node_is_address(node))
            continue;
        if (root->flawed || node->agreement == NM_DISAGREES)
            return true;
        struct nm_value value = { NM_KNOWN, node->numeric, node->number, node->bytes, node };
        if (nm_node_is_leaf(node) && node->type->derived == NULL &&
            !nm_value_in(&value, &node->type->values))
            return true;
    }
    return false;
}

bool nm_may_send(const struct nm_session *session, size_t first_event, bool keep_addresses)
{
    /* Past this many, a step's messages are not told apart, so they could be anything. */
    if (session->events.count - first_event >= NM_MAX_EVENTS_PER_CALL)
        return false;
    for (size_t i = first_event; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if ((!event->message->enabled && event->message != session->protocol->unknown) ||
            (keep_addresses && holds_foreign_address(event)))
            return false;
    }
    return true;
}
