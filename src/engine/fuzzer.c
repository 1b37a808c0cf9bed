#include "engine/fuzzer.h"

#include "base/log.h"
#include "engine/campaign/cores.h"
#include "engine/contest.h"
#include "engine/stages/stage.h"

enum {
    SAVE_SECONDS = 30,    /* what a killed worker's successor has to learn again */
    AGING_COST = 4000000, /* a few seconds: the first finds come that fast */
};

struct row {
    const struct nm_stage_kind *kind;
    struct nm_stage *stage;
};

struct fuzzer {
    struct nm_work work;
    NM_ARRAY(struct row) rows; /* those that the method has */
    uint64_t aged_at;
    double saved_at;
};

static void open_stages(struct fuzzer *fuzzer)
{
    struct nm_work *work = &fuzzer->work;
    struct nm_arena *arena = &work->job.arena;
    for (const struct nm_stage_kind *const *kind = nm_stage_kinds; *kind != NULL; kind++) {
        bool needs_rules = ((*kind)->parts & NM_PART_RULES) != 0;
        bool needs_server = ((*kind)->parts & NM_PART_CONNECTIONS) != 0;
        if (!nm_job_has(&work->job, (*kind)->parts) ||
            (needs_server && work->protocol->plays_server) ||
            (needs_rules && work->protocol->rule_count == 0))
            continue;
        struct nm_stage *stage = NM_NEW(arena, struct nm_stage, 1);
        *stage = (struct nm_stage){ work,
                                    { (*kind)->percent },
                                    .state = nm_arena_alloc(arena, 1, (*kind)->state_size) };
        NM_ARENA_PUSH(arena, fuzzer->rows, (struct row){ *kind, stage });
        NM_PUSH(work->sources, (struct nm_test_source){ (*kind)->name, &stage->yield });
        if ((*kind)->open != NULL)
            (*kind)->open(stage);
    }
}

static void close_stages(struct fuzzer *fuzzer)
{
    for (size_t i = 0; i < fuzzer->rows.count; i++) {
        struct row row = fuzzer->rows.items[i];
        if (row.kind->close != NULL)
            row.kind->close(row.stage);
        nm_map_free(&row.stage->tried);
    }
}

static enum nm_status save_stages(struct fuzzer *fuzzer, struct nm_error *err)
{
    fuzzer->saved_at = nm_job_seconds(&fuzzer->work.job);
    for (size_t i = 0; i < fuzzer->rows.count; i++)
        if (fuzzer->rows.items[i].kind->save != NULL)
            NM_TRY(fuzzer->rows.items[i].kind->save(fuzzer->rows.items[i].stage, err));
    return NM_OK;
}

static void age_stages(struct fuzzer *fuzzer)
{
    /* Ever more slowly, as finds grow rare and it takes longer to tell a good choice. */
    uint64_t cost = fuzzer->work.runner.cost;
    if (cost - fuzzer->aged_at < NM_MAX(AGING_COST, cost / 8))
        return;
    fuzzer->aged_at = cost;
    for (size_t i = 0; i < fuzzer->rows.count; i++) {
        nm_yield_age(&fuzzer->rows.items[i].stage->yield, 1);
        if (fuzzer->rows.items[i].kind->age != NULL)
            fuzzer->rows.items[i].kind->age(fuzzer->rows.items[i].stage);
    }
}

static enum nm_status begin_stages(struct fuzzer *fuzzer, struct nm_error *err)
{
    for (size_t i = 0; i < fuzzer->rows.count; i++)
        if (fuzzer->rows.items[i].kind->begin != NULL)
            NM_TRY(fuzzer->rows.items[i].kind->begin(fuzzer->rows.items[i].stage, err));
    return NM_OK;
}

/* Early on, mutations find much for little. Once nothing finds anything, all get their shares. */
static uint64_t earned_percent(const struct nm_work *work, struct row row)
{
    const struct nm_stage *stage = row.stage;
    static const double prior_gain = 2, least_factor = 0.2;
    double gain = 0, cost = 1;
    for (size_t i = 0; i < work->sources.count; i++) {
        gain += work->sources.items[i].yield->recent_gain;
        cost += work->sources.items[i].yield->recent_cost;
    }
    double expected = gain * stage->yield.recent_cost / cost;
    double factor = (stage->yield.recent_gain + prior_gain) / (expected + prior_gain);
    return 1 +
           (uint64_t)((row.kind->percent - 1) * NM_MIN(NM_MAX(factor * factor, least_factor), 1));
}

static enum nm_status run_round(struct fuzzer *fuzzer, struct nm_error *err)
{
    for (size_t i = 0; i < fuzzer->rows.count; i++) {
        struct row row = fuzzer->rows.items[i];
        if (row.kind->run == NULL || fuzzer->work.job.stats.tests < row.kind->after_tests ||
            (row.kind->one_in > 0 && !nm_rng_one_in(&fuzzer->work.rng, row.kind->one_in)))
            continue;
        if (row.kind->must_pay)
            row.stage->budget.percent = earned_percent(&fuzzer->work, row);
        row.stage->entered_at = fuzzer->work.runner.cost;
        NM_TRY(row.kind->run(row.stage, err));
        row.stage->budget.spent += fuzzer->work.runner.cost - row.stage->entered_at;
        i += row.kind->one_in > 0;
    }
    return NM_OK;
}

static enum nm_status fuzz(struct fuzzer *fuzzer, struct nm_error *err)
{
    struct nm_work *work = &fuzzer->work;
    NM_TRY(nm_choose_executor(&work->runner, &work->composer, err));
    if (work->job.member->index == 0 && work->job.member->deaths == 0)
        nm_note("executor: %s (%s)", work->runner.main.traits->name, work->runner.executor_reason);
    NM_TRY(begin_stages(fuzzer, err));
    while (!nm_job_has(&work->job, NM_PART_SUITE) && !nm_work_is_done(work)) {
        NM_TRY(run_round(fuzzer, err));
        age_stages(fuzzer);
        /* Often at first, when there is most to lose. */
        double now = nm_job_seconds(&work->job);
        if (now - fuzzer->saved_at >= NM_MIN(SAVE_SECONDS, NM_MAX(now / 2, 1)))
            NM_TRY(save_stages(fuzzer, err));
    }
    return NM_OK;
}

static enum nm_status finish_stages(struct fuzzer *fuzzer, struct nm_error *err)
{
    for (size_t i = 0; i < fuzzer->rows.count; i++)
        if (fuzzer->rows.items[i].kind->finish != NULL)
            NM_TRY(fuzzer->rows.items[i].kind->finish(fuzzer->rows.items[i].stage, err));
    return NM_OK;
}

static enum nm_status wrap_up(struct fuzzer *fuzzer, bool failed, struct nm_error *err)
{
    struct nm_work *work = &fuzzer->work;
    if (work->job.began == 0 && failed)
        return NM_OK;
    work->job.stats.seconds = nm_job_seconds(&work->job);
    /* Even after a failure, a suspect may be the very reason for it. */
    enum nm_status status = nm_triage_finish(&work->runner.triage, err);
    if (!failed && status == NM_OK)
        status = finish_stages(fuzzer, err);
    if (status == NM_OK)
        status = nm_triage_finish(&work->runner.triage, err);
    NM_TRY(save_stages(fuzzer, err));
    NM_TRY(nm_stats_save(&work->runner, &work->sources, true, err));
    return status;
}

static struct nm_rng first_rng(const struct nm_job *job)
{
    const struct nm_campaign *campaign = job->campaign;
    uint64_t seed = nm_mix(nm_mix(campaign->seed, job->member->index), job->member->deaths);
    /* Or a campaign resumed or joined with the same --rng would run the same tests again. */
    if (campaign->joined || !nm_store_is_new(campaign->store))
        seed = nm_span_hash(nm_span_of_text(nm_worker_name(job->worker)), seed);
    struct nm_rng rng = { seed };
    nm_rng_next(&rng);
    return rng;
}

enum nm_status nm_fuzzer_run(const struct nm_campaign *campaign, struct nm_pool_member *member,
                             struct nm_error *err)
{
    struct nm_job job = { campaign, member };
    NM_TRY(nm_worker_open(campaign->store, &job.worker, err));
    if (!nm_core_claim() && member->index + 1 == campaign->workers && campaign->workers > 1)
        nm_warn("there are more workers than free cores");
    struct fuzzer fuzzer = { 0 };
    nm_work_init(&fuzzer.work, job, first_rng(&job));
    open_stages(&fuzzer);

    enum nm_status status = fuzz(&fuzzer, err);
    struct nm_error ending;
    enum nm_status ended = wrap_up(&fuzzer, status != NM_OK, status == NM_OK ? err : &ending);
    /* Whoever stopped us may have signalled the server too. */
    if (status == NM_BAD_SERVER && member->stop)
        status = NM_OK;
    close_stages(&fuzzer);
    nm_work_free(&fuzzer.work);
    return status != NM_OK ? status : ended;
}
