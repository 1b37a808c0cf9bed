/* Shrinks a case while it keeps its effect: messages first, then connections, fields and bytes. It
 * stops when a whole pass gains nothing. */
#ifndef NM_TRIAGE_MINIMISE_H
#define NM_TRIAGE_MINIMISE_H

#include "message/case.h"

enum nm_shrink_answer { NM_SHRINK_SAME, NM_SHRINK_OTHER, NM_SHRINK_ENOUGH };

struct nm_shrink_oracle {
    /* Runs a smaller case. NM_SHRINK_ENOUGH ends the search with what it has. */
    enum nm_status (*ask)(void *context, const struct nm_case *candidate,
                          enum nm_shrink_answer *answer, struct nm_error *err);
    void *context;
};

/* Replaces *test with a case that stands alone in the arena. */
NM_MUST_USE enum nm_status nm_minimise(struct nm_case *test, struct nm_shrink_oracle oracle,
                                       struct nm_arena *arena, struct nm_error *err);

#endif
