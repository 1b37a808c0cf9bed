/* Whether a server still serves once a session is over. */
#ifndef NM_EXECUTOR_LIVE_SERVICE_H
#define NM_EXECUTOR_LIVE_SERVICE_H

#include "executor/live/conversation.h"

/* Whether all that held its port has ended, whatever wrapper is left. */
bool nm_service_has_ended(const struct nm_server *server);

/* After the end of a conversation. Makes a hang of a server that lives, but will not take another
 * client. It costs little where the server is back at its port. */
void nm_service_check(struct nm_conversation *conversation);

#endif
