/* Stability: does a kept case end alike, with the same replies, on a freshly started server? Audits
 * have their own random numbers and no coverage, so they can go by the clock and steer nothing. */
#include "base/clock.h"
#include "engine/stages/stage.h"

enum {
    LEAST_SAMPLE = 24, /* so that the figure is good to a few points */
    RECENT = 16,       /* audits, of which most must disagree to rule an executor out */
    RESTARTING_SECONDS = 2,
    MOST_DRAWS = 16 * LEAST_SAMPLE, /* since every case may be one that harms */
};

static const double share_of_time = 0.02;

struct audit {
    struct nm_rng rng;
    struct nm_instance fresh;
    uint64_t recent; /* a bit for each audit, the latest lowest; set where it disagreed */
    double seconds;
};

static void open_audit(struct nm_stage *stage)
{
    ((struct audit *)stage->state)->rng.state = nm_scramble(stage->work->rng.state);
}

/* Starts a server unless one is there. One that we do not start is as fresh as it gets. */
static enum nm_status play(struct nm_stage *stage, const struct nm_case *test, struct nm_run *run,
                           struct nm_error *err)
{
    struct nm_runner *runner = &stage->work->runner;
    struct audit *audit = stage->state;
    if (runner->main.traits->is_remote)
        return nm_runner_elsewhere(runner, &runner->main, test, NULL, run, err);
    struct nm_player_config config = runner->server;
    config.target.coverage = NULL;
    config.seed = nm_rng_next(&audit->rng);
    if (audit->fresh.player == NULL)
        NM_TRY(nm_instance_open(&audit->fresh, config, NM_EXECUTOR_REUSE, err));
    return nm_runner_elsewhere(runner, &audit->fresh, test, NULL, run, err);
}

static enum nm_status audit_one(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct audit *audit = stage->state;
    const struct nm_corpus *corpus = &work->schedule->corpus;
    const struct nm_entry *entry =
        &corpus->entries.items[nm_rng_below(&audit->rng, corpus->entries.count)];
    if (entry->harms)
        return NM_OK;
    bool is_used = audit->fresh.player != NULL;
    struct nm_run run;
    NM_TRY(play(stage, entry->steps, &run, err));
    bool same = run.turn_count == entry->length && run.result.outcome == NM_OUTCOME_FINISHED;
    const struct nm_reply_state *states = work->schedule->machine.states.items;
    for (size_t i = 0; same && i < entry->length; i++)
        same = states[entry->visits[i].to].stands_for_many ||
               strcmp(nm_turn_class(&run.turns[i]), states[entry->visits[i].to].name) == 0;
    /* That says nothing of a fresh one: some servers keep to their first peer. */
    if (!same && is_used) {
        nm_instance_close(&audit->fresh);
        return NM_OK;
    }
    work->job.stats.audited++;
    work->job.stats.stable += same;
    audit->recent = audit->recent << 1 | !same;
    return NM_OK;
}

static enum nm_status step_down(struct nm_runner *runner, struct nm_error *err)
{
    const struct nm_executor_traits *from = runner->main.traits;
    if (!from->saves)
        return NM_OK;
    const char *reason = nm_arena_format(&runner->job->arena,
                                         "most audits of %s disagreed with restart", from->name);
    nm_job_warn(runner->job, "%s; going on with %s", reason,
                nm_executor_traits(from->slower)->name);
    return nm_runner_use(runner, from->slower, reason, err);
}

static enum nm_status run_now_and_then(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct audit *audit = stage->state;
    if (audit->seconds >= share_of_time * nm_job_seconds(&work->job) ||
        !nm_runner_can_afford_a_start(&work->runner))
        return NM_OK;
    double start = nm_clock_seconds();
    enum nm_status status = audit_one(stage, err);
    nm_instance_close(&audit->fresh);
    NM_TRY(status);
    audit->seconds += nm_clock_seconds() - start;
    int disagreements = __builtin_popcountll(audit->recent & ((1U << RECENT) - 1));
    if (!work->job.campaign->chooses_executor || disagreements <= RECENT / 2)
        return NM_OK;
    audit->recent = 0;
    return step_down(&work->runner, err);
}

static enum nm_status complete_sample(struct nm_stage *stage, struct nm_error *err)
{
    const struct nm_job *job = &stage->work->job;
    struct audit *audit = stage->state;
    uint64_t wanted = (LEAST_SAMPLE + job->campaign->workers - 1) / job->campaign->workers;
    double start = nm_clock_seconds();
    enum nm_status status = NM_OK;
    size_t draws = stage->work->schedule->corpus.entries.count > 0 ? MOST_DRAWS : 0;
    while (status == NM_OK && job->stats.audited < wanted && draws-- > 0) {
        /* A server that is slow to start is started once for the rest of the sample. */
        if (nm_clock_seconds() - start < RESTARTING_SECONDS)
            nm_instance_close(&audit->fresh);
        else if (job->member->stop)
            break;
        status = audit_one(stage, err);
    }
    nm_instance_close(&audit->fresh);
    /* The tests are done, and their results stand whatever has become of the server. */
    return status == NM_BAD_SERVER ? NM_OK : status;
}

const struct nm_stage_kind nm_audit_stage = {
    "audit",
    .state_size = sizeof(struct audit),
    .open = open_audit,
    .run = run_now_and_then,
    .finish = complete_sample,
};
