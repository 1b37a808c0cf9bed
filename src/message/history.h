/* Adding to a session's past: the events, the two states, and what later messages may refer to. */
#ifndef NM_MESSAGE_HISTORY_H
#define NM_MESSAGE_HISTORY_H

#include "message/parse.h"
#include "message/session.h"

struct nm_hook_context nm_history_hooks(struct nm_session *session);

/* The latest event, or NULL. */
const struct nm_event *nm_history_last(const struct nm_session *session);

/* The replies that come next answer messages from here on, and no earlier ones. */
void nm_history_start_turn(struct nm_session *session);

/* The message that a reply would answer now; NULL for the greeting. */
const struct nm_message *nm_history_asked(struct nm_session *session);

/* `wire` is empty where the bytes travelled as they are. */
void nm_history_add(struct nm_session *session, enum nm_party from, struct nm_parsed parsed,
                    struct nm_span wire, bool opaque);

#endif
