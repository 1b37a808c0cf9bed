#include "play/guard.h"

#include "message/eval.h"
#include "play/own_address.h"

static bool is_among(const struct nm_node *node, const struct nm_spelling *spelling)
{
    for (size_t i = 0; i < spelling->count; i++)
        if (spelling->leaves[i] == node)
            return true;
    return false;
}

static bool holds_foreign_address(const struct nm_event *event, uint32_t own_address)
{
    struct nm_node *root = (struct nm_node *)event->root;
    if (own_address != NM_LOOPBACK && nm_address_find(root, NM_LOOPBACK).count > 0)
        return true;
    struct nm_spelling own = nm_address_find(root, own_address != 0 ? own_address : NM_LOOPBACK);
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (!nm_node_is_address(node))
            continue;
        if (root->flawed || node->agreement == NM_DISAGREES)
            return true;
        struct nm_value value = { NM_KNOWN, node->numeric, node->number, node->bytes, node };
        if (nm_node_is_leaf(node) && node->type->derived == NULL && !is_among(node, &own) &&
            !nm_value_in(&value, &node->type->values))
            return true;
    }
    return false;
}

bool nm_may_send(const struct nm_session *session, size_t first_event, bool keep_addresses,
                 uint32_t own_address)
{
    /* Past this many, a step's messages are not told apart, so they could be anything. */
    if (session->events.count - first_event >= NM_MAX_EVENTS_PER_CALL)
        return false;
    for (size_t i = first_event; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if ((!event->message->enabled && event->message != session->protocol->unknown) ||
            (keep_addresses && holds_foreign_address(event, own_address)))
            return false;
    }
    return true;
}
