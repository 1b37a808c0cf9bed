/* An inquiry in a process of its own. It mostly waits for plain servers, so the campaign goes on.
 */
#ifndef NM_TRIAGE_ASIDE_H
#define NM_TRIAGE_ASIDE_H

#include "triage/inquiry.h"

#include <sys/types.h>

struct nm_aside {
    struct nm_ruling *ruling; /* shared with the process */
    pid_t pid;                /* 0 once it has ended */
};

NM_MUST_USE enum nm_status nm_aside_start(struct nm_aside *aside, const struct nm_triage *triage,
                                          const struct nm_suspect *suspect, struct nm_error *err);

/* One that was killed has confirmed nothing, so its symptom is examined again when it recurs. */
bool nm_aside_has_ended(struct nm_aside *aside);

/* Kills a process that is still at work. */
void nm_aside_free(struct nm_aside *aside);

#endif
