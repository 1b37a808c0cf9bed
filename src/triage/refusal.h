/* A case that shows no finding has passed only if it got as far as the message that mattered. */
#ifndef NM_TRIAGE_REFUSAL_H
#define NM_TRIAGE_REFUSAL_H

#include "base/file.h"
#include "play/player.h"

/* What is known of how a case went when it was stored. All zeroes is nothing. */
struct nm_precedent {
    struct nm_names replies;   /* of a finding: by step, as nm_turn_class gave them */
    struct nm_names unreached; /* states that its campaign's server let no session into */
    bool is_kept_case;         /* from a corpus, where many a case is refused by design */
};

/* The step at which the server barred the way, or NM_NOT_FOUND. It is no bar when the server
 * refuses a message that was made wrong: that is what a fix does. */
size_t nm_barred_step(const struct nm_case *test, const struct nm_run *run,
                      const struct nm_precedent *precedent);

#endif
