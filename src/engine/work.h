/* What a stage works with. It makes cases, and nm_work_test does the rest. */
#ifndef NM_ENGINE_WORK_H
#define NM_ENGINE_WORK_H

#include "engine/campaign/stats.h"
#include "engine/inbox.h"
#include "rules/valid.h"

struct nm_work {
    const struct nm_protocol *protocol;
    struct nm_job job;
    struct nm_seen seen;
    struct nm_runner runner;
    struct nm_keeping keeping;
    struct nm_inbox inbox;

    struct nm_rng rng;
    struct nm_schedule *schedule;
    struct nm_mutator mutator;
    struct nm_composer composer;
    struct nm_arena scratch; /* for one test */
    struct nm_buffer bytes;  /* likewise */

    struct nm_sources sources;
    double attended_at, saved_at;
};

/* The work must not move afterwards. It takes over the job's worker. */
void nm_work_init(struct nm_work *work, struct nm_job job, struct nm_rng rng);
void nm_work_free(struct nm_work *work);

bool nm_work_is_done(const struct nm_work *work);

/* Runs the trial, and settles. */
NM_MUST_USE enum nm_status nm_work_test(struct nm_work *work, const struct nm_trial *trial,
                                        struct nm_trial_result *result, struct nm_error *err);

/* Examines the faults and keeps the novelties that wait. Now and then it also meets the other
 * workers, and saves the statistics. */
NM_MUST_USE enum nm_status nm_work_settle(struct nm_work *work, struct nm_error *err);

#endif
