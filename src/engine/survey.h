/* What the valid sessions show: which states can be reached, and whether fuzzing makes sense. */
#ifndef NM_ENGINE_SURVEY_H
#define NM_ENGINE_SURVEY_H

#include "engine/feedback/replies.h"
#include "engine/job.h"

/* The refusal that barred the way to a state. */
struct nm_barrier {
    const char *what; /* NULL where there was none */
    bool *holds;      /* by param: the refused message does */
    bool *involves;   /* by param: it or, since a login takes two, the one before it does */
};

struct nm_survey {
    struct nm_job *job;
    struct nm_replies_seen *seen;
    size_t answered, accepted, rejected; /* replies */
    size_t sealed_sent, sealed_accepted;
    struct nm_barrier first_refusal;
    struct nm_barrier *barriers; /* by state */
    bool *was_accepted;          /* by param: a message that holds it */
};

void nm_survey_init(struct nm_survey *survey, struct nm_job *job, struct nm_replies_seen *seen);

/* `wanted_state` is the one that the case was composed to reach, or NM_NO_STATE. */
void nm_survey_add(struct nm_survey *survey, const struct nm_case *test, const struct nm_run *run,
                   size_t wanted_state);

/* NM_BAD_SERVER if the server refused everything, or a login that the user gave. Otherwise it warns
 * of the states that were not reached. */
NM_MUST_USE enum nm_status nm_survey_conclude(struct nm_survey *survey, struct nm_error *err);

#endif
