/* Finding where a reply ends, and which class it is of. */
#ifndef NM_MESSAGE_REPLY_H
#define NM_MESSAGE_REPLY_H

#include "message/parse.h"
#include "message/session.h"

/* As nm_parse_message_after, for the server's bytes. */
struct nm_parsed nm_parse_reply(const struct nm_scope *past, const struct nm_replies *replies,
                                struct nm_span bytes, bool whole);

/* Sets the class, verdict and `interim` of an event that has its root, and that answers `message`
 * (NULL for the greeting) in this state of the server. False for a reply that is to be ignored. */
bool nm_classify_reply(struct nm_arena *arena, const struct nm_protocol *protocol, size_t state,
                       const struct nm_message *message, struct nm_event *reply);

#endif
