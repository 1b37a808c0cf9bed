#include "rules/history.h"

static size_t table_size(const struct nm_history *history)
{
    return (history->protocol->message_count + 1) * sizeof *history->latest;
}

void nm_history_init(struct nm_history *history, const struct nm_protocol *protocol)
{
    *history = (struct nm_history){ .protocol = protocol };
    history->latest = nm_alloc(1, table_size(history));
}

void nm_history_free(struct nm_history *history)
{
    free(history->latest);
}

void nm_history_reset(struct nm_history *history)
{
    memset(history->latest, 0, table_size(history));
    *history = (struct nm_history){ .protocol = history->protocol, .latest = history->latest };
}

void nm_history_copy(struct nm_history *history, const struct nm_history *from)
{
    struct nm_sighting *latest = memcpy(history->latest, from->latest, table_size(history));
    *history = *from;
    history->latest = latest;
}

void nm_history_add_message(struct nm_history *history, const struct nm_message *message)
{
    size_t next = nm_protocol_next(history->protocol, history->state, message);
    history->latest[message->index] = (struct nm_sighting){ .turn = ++history->turns };
    history->last = message->index;
    if (next != NM_NO_STATE)
        history->state = next;
}

void nm_history_add_reply(struct nm_history *history, const struct nm_event *reply)
{
    if (reply->message != NULL)
        history->latest[reply->message->index].reply = reply;
    history->has_replies = true;
}

struct nm_sighting nm_history_latest(const struct nm_history *history, const bool *messages)
{
    struct nm_sighting latest = { 0 };
    if (messages == NULL)
        return latest;
    /* A rule names few of the messages, and memchr passes over the rest quickly. */
    const bool *end = messages + history->protocol->message_count + 1;
    for (const bool *at = messages; (at = memchr(at, true, (size_t)(end - at))) != NULL; at++)
        if (history->latest[at - messages].turn > latest.turn)
            latest = history->latest[at - messages];
    return latest;
}
