/* The order of a session's messages, kept so that a rule on it costs the same however long the
 * session grows. */
#ifndef NM_RULES_HISTORY_H
#define NM_RULES_HISTORY_H

#include "message/session.h"

/* The latest message of one type. */
struct nm_sighting {
    size_t turn;                  /* from 1; 0 when there was none */
    const struct nm_event *reply; /* the latest reply to it, or NULL */
};

struct nm_history {
    const struct nm_protocol *protocol;
    struct nm_sighting *latest; /* by message index */
    size_t turns, last;         /* how many were sent, and the index of the last */
    size_t state;
    bool has_replies;
    bool presumes_acceptance; /* of every message that has no reply: for a session being planned */
    bool lost; /* a sealed message could not be recognised, so the order is unknown from there */
};

void nm_history_init(struct nm_history *history, const struct nm_protocol *protocol);
void nm_history_free(struct nm_history *history);
void nm_history_reset(struct nm_history *history);
void nm_history_copy(struct nm_history *history, const struct nm_history *from);

/* Moves the state too, where the machine allows the message. */
void nm_history_add_message(struct nm_history *history, const struct nm_message *message);
void nm_history_add_reply(struct nm_history *history, const struct nm_event *reply);

/* The latest of these messages, by index. Its turn is 0 when there was none, or they are NULL. */
struct nm_sighting nm_history_latest(const struct nm_history *history, const bool *messages);

#endif
