/* Requests that a server makes of its client in mid-session, and messages that are sent only if the
 * server has asked for them. */
#ifndef NM_MESSAGE_REQUESTS_H
#define NM_MESSAGE_REQUESTS_H

#include "message/session.h"

static inline bool nm_message_answers_server(const struct nm_protocol *protocol,
                                             const struct nm_message *message)
{
    return !protocol->plays_server && message->answers.count > 0;
}

/* For a reply that came unasked, or is interim. Only the latest request stays open. */
void nm_session_note_request(struct nm_session *session, const struct nm_event *reply);

/* Does the message answer the request that is open? */
bool nm_session_is_asked_for(struct nm_session *session, const struct nm_message *message);

/* The first that does and that the state allows, or NULL. */
const struct nm_message *nm_session_default_answer(struct nm_session *session);

/* Is it for a moment that has not come? With no server to ask for it, every message is sent. */
bool nm_session_leaves_out(struct nm_session *session, const struct nm_message *message);

#endif
