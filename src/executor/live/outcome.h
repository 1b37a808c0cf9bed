/* What became of the server in a session: its outcome, and each fault's cause, stack and site. */
#ifndef NM_EXECUTOR_LIVE_OUTCOME_H
#define NM_EXECUTOR_LIVE_OUTCOME_H

#include "executor/live/conversation.h"

/* Sets the result's outcome and faults, which live in the arena. A hung task is left stopped. */
void nm_live_outcome(struct nm_conversation *conversation, struct nm_arena *arena,
                     struct nm_result *result);

#endif
