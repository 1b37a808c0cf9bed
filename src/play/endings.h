/* Tells a server's death from its usual way to end a session. One that serves a single client may
 * say by its exit status how that went, and a connection's process may end itself by a signal. */
#ifndef NM_PLAY_ENDINGS_H
#define NM_PLAY_ENDINGS_H

#include "base/arena.h"
#include "executor/target.h"
#include "rules/judge.h"

/* All zeroes is one that knows nothing yet. */
struct nm_endings {
    bool are_known;   /* as well as they can be */
    bool serves_once; /* every valid session ends it */
    NM_ARRAY(const char *) usual_causes;
    struct nm_arena arena;
};

/* Plays a case on a fresh server. False when none can be started. */
typedef bool nm_endings_trial(void *context, const struct nm_case *test, struct nm_result *result);

/* Plays a few valid sessions. */
void nm_endings_learn(struct nm_endings *endings, const struct nm_protocol *protocol,
                      nm_endings_trial *trial, void *context);

/* For a result that `may_be_usual`. */
bool nm_endings_explain(const struct nm_endings *endings, const struct nm_result *result);

void nm_endings_free(struct nm_endings *endings);

#endif
