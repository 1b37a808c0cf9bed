/* A confirmation in a process of its own. It mostly waits for plain servers, so the campaign goes
 * on.
 */
#ifndef NM_TRIAGE_BACKGROUND_H
#define NM_TRIAGE_BACKGROUND_H

#include "triage/confirm.h"

#include <sys/types.h>

struct nm_background {
    struct nm_confirmation *confirmation; /* shared with the process */
    pid_t pid;                            /* 0 once it has ended */
};

NM_MUST_USE enum nm_status nm_background_start(struct nm_background *background,
                                               const struct nm_triage *triage,
                                               const struct nm_suspect *suspect,
                                               struct nm_error *err);

/* One that was killed has confirmed nothing, so its symptom is examined again when it recurs. */
bool nm_background_has_ended(struct nm_background *background);

/* Kills a process that is still at work. */
void nm_background_free(struct nm_background *background);

#endif
