#ifndef NM_PLAY_GUARD_H
#define NM_PLAY_GUARD_H

#include "message/session.h"

/* Do --only and --skip allow the session's messages from this event on? A mutation can turn one
 * message into another, so this goes by their bytes. With `keep_addresses`, so must each address be
 * our own, or one other than loopback that the description gives. */
bool nm_may_send(const struct nm_session *session, size_t first_event, bool keep_addresses,
                 uint32_t own_address);

#endif
