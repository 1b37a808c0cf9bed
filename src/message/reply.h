/* Finding where a reply ends, and which class it is of. */
#ifndef NM_MESSAGE_REPLY_H
#define NM_MESSAGE_REPLY_H

#include "message/parse.h"
#include "message/session.h"

/* As nm_parse_message, for the server's bytes. */
struct nm_parsed nm_parse_reply(struct nm_arena *arena, const struct nm_replies *replies,
                                struct nm_span bytes, bool whole);

/* Sets the class, verdict and `interim` of an event that has its root. */
void nm_classify_reply(struct nm_arena *arena, const struct nm_replies *replies,
                       struct nm_event *reply);

#endif
