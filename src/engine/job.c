#include "engine/job.h"

#include "base/clock.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

bool nm_job_has(const struct nm_job *job, unsigned parts)
{
    return (job->campaign->method.parts & parts) == parts;
}

bool nm_job_owns(const struct nm_job *job, uint64_t index)
{
    return index % job->campaign->workers == job->member->index;
}

void nm_job_start_clock(struct nm_job *job)
{
    if (job->began == 0)
        job->began = nm_clock_seconds();
    if (job->member->began == 0)
        job->member->began = job->began;
}

double nm_job_seconds(const struct nm_job *job)
{
    return job->began > 0 ? nm_clock_seconds() - job->began : 0;
}

bool nm_job_is_done(const struct nm_job *job)
{
    const struct nm_campaign *campaign = job->campaign;
    const struct nm_pool_member *member = job->member;
    if (member->stop)
        return true;
    if (member->began == 0)
        return false;
    uint64_t own_tests =
        (campaign->tests + campaign->workers - 1 - member->index) / campaign->workers;
    return (campaign->tests > 0 && member->tests >= own_tests) ||
           (campaign->seconds > 0 && nm_clock_seconds() - member->began >= campaign->seconds);
}

void nm_job_warn(struct nm_job *job, const char *format, ...)
{
    enum { MOST_WARNINGS = 50 }; /* more than anyone reads */
    if (job->stats.warnings.count >= MOST_WARNINGS)
        return;
    char text[sizeof(struct nm_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    NM_ARENA_PUSH(&job->arena, job->stats.warnings,
                  nm_arena_text(&job->arena, nm_span_of_text(text)));
    if (job->member->index == 0)
        nm_warn("%s", text);
}
