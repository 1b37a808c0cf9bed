/* What other workers and earlier runs have put in the folder. */
#ifndef NM_ENGINE_INBOX_H
#define NM_ENGINE_INBOX_H

#include "engine/keep.h"

struct nm_import_queue {
    NM_ARRAY(struct nm_novelty) cases;
    size_t done;
};

/* Cases that have yet to be run here. All zeroes, but for the first member, is an empty one. */
struct nm_inbox {
    struct nm_keeping *keeping;
    struct nm_import_queue urgent, transitions_only;
    struct nm_arena arena;
};

void nm_inbox_free(struct nm_inbox *inbox);

/* Queues the new cases, and tells triage of the new findings. */
NM_MUST_USE enum nm_status nm_inbox_fetch(struct nm_inbox *inbox, struct nm_error *err);

#endif
