/* What became of the server in a session: its outcome, and each fault's cause, stack and site. */
#ifndef NM_TARGET_VERDICT_H
#define NM_TARGET_VERDICT_H

#include "target/conversation.h"

/* Sets the result's outcome and faults, which live in the arena. A hung task is left stopped. */
void nm_verdict_reach(struct nm_conversation *conversation, struct nm_arena *arena,
                      struct nm_result *result);

#endif
