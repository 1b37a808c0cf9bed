/* One worker's part of a campaign: its limits, its counters, and its place in the folder. */
#ifndef NM_ENGINE_JOB_H
#define NM_ENGINE_JOB_H

#include "engine/campaign/campaign.h"
#include "engine/campaign/pool.h"
#include "store/worker.h"

struct nm_job {
    const struct nm_campaign *campaign;
    struct nm_pool_member *member;
    struct nm_worker *worker;
    struct nm_stats stats; /* the counters; campaign/stats.c adds the lists */
    double began;          /* the clock at this worker's first test; 0 until then */
    struct nm_arena arena; /* for as long as the worker */
};

/* Does the method have all these parts? */
bool nm_job_has(const struct nm_job *job, unsigned parts);

/* Workers share a fixed list out among themselves. Is this item ours? */
bool nm_job_owns(const struct nm_job *job, uint64_t index);

/* Time counts from the first call. */
void nm_job_start_clock(struct nm_job *job);
double nm_job_seconds(const struct nm_job *job);
bool nm_job_is_done(const struct nm_job *job);

/* Goes into the report, and from the first worker to the terminal too. */
void nm_job_warn(struct nm_job *job, const char *format, ...) NM_PRINTF(2, 3);

#endif
