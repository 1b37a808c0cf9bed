/* The engine: what the runner counts, keeps and reports, and the walk through the stages. */
#include "awkward_protocol.h"
#include "awkward_rig.h"
#include "campaign_maker.h"
#include "engine/fuzzer.h"
#include "engine/stages/stage.h"

static struct described d;
static struct nm_campaign campaign;
static struct nm_pool_member member;
static struct nm_work work;
static struct nm_yield source;

static int open_folder(void **state __attribute__((unused)))
{
    static const struct nm_words no_words;
    awkward_describe(&d);
    member = (struct nm_pool_member){ 0 };
    source = (struct nm_yield){ 0 };
    campaign = (struct nm_campaign){
        open_campaign(path_in(scratch_folder(), "out"), NM_STORE_CREATE),
        awkward_config(&d, NM_EXECUTOR_SNAPSHOT),
        .method = nm_method_at(0),
        .dictionary = &no_words,
        .workers = 1,
        .tests = 1000,
    };
    return 0;
}

static int close_folder(void **state __attribute__((unused)))
{
    if (work.protocol != NULL)
        nm_work_free(&work);
    work = (struct nm_work){ 0 };
    nm_store_close(campaign.store);
    described_close(&d);
    return 0;
}

static void start_work(void)
{
    struct nm_job job = { &campaign, &member, open_worker(campaign.store) };
    nm_work_init(&work, job, (struct nm_rng){ 1 });
    CHECK_OK(nm_runner_use(&work.runner, NM_EXECUTOR_SNAPSHOT, "as asked", &err));
}

static struct nm_trial_result try_case(const char *names)
{
    struct nm_case test = awkward_case(&d, names);
    struct nm_trial trial = { &test, .focus = test.steps.count - 1, .source = &source };
    struct nm_trial_result result;
    CHECK_OK(nm_work_test(&work, &trial, &result, &err));
    return result;
}

TEST(a_case_is_kept_for_what_is_new_and_only_once)
{
    start_work();
    CHECK(try_case("echo").gain > 0);
    size_t kept = work.schedule->corpus.entries.count;
    CHECK(kept > 0);
    CHECK(try_case("echo").gain == 0);
    assert_int_equal(work.schedule->corpus.entries.count, kept);
    assert_int_equal(source.tests, 2);
    assert_int_equal(source.kept, 1);
}

TEST(a_kept_case_loses_the_steps_that_it_does_not_need)
{
    start_work();
    work.keeping.trimming.percent = 100;
    try_case("echo echo");
    try_case("echo echo count");
    const struct nm_corpus *corpus = &work.schedule->corpus;
    const struct nm_entry *last = &corpus->entries.items[corpus->entries.count - 1];
    assert_int_equal(last->merit, NM_MERIT_CODE);
    assert_int_equal(last->length, 1);
    assert_string_equal(last->steps->steps.items[0].message->name, "count");
}

TEST(the_result_says_whether_the_focus_was_rejected)
{
    start_work();
    CHECK(try_case("echo nonsense").invalid);
    CHECK(!try_case("nonsense echo").invalid);
    assert_int_equal(work.job.stats.invalid, 1);
}

TEST(a_chore_is_no_test_but_its_fault_is_a_finding)
{
    start_work();
    struct nm_case test = awkward_case(&d, "echo crash");
    struct nm_run run;
    CHECK_OK(nm_runner_chore(&work.runner, &test, NULL, &run, &err));
    assert_int_equal(run.result.outcome, NM_OUTCOME_CRASHED);
    CHECK_OK(nm_work_settle(&work, &err));
    assert_int_equal(work.job.stats.tests, 0);
    assert_int_equal(work.runner.triage.findings.count, 1);
    CHECK(work.runner.triage.findings.items[0].confirmed);

    try_case("crash");
    assert_int_equal(work.runner.triage.findings.count, 1);
    assert_int_equal(work.runner.triage.findings.items[0].hits, 2);
}

TEST(code_that_a_crashing_case_reached_first_still_gets_a_case)
{
    start_work();
    try_case("echo");
    try_case("count crash");
    size_t kept = work.schedule->corpus.entries.count, covered = 0;
    for (size_t i = 0; i < 32; i++)
        try_case("count");
    for (size_t i = kept; i < work.schedule->corpus.entries.count; i++)
        covered += work.schedule->corpus.entries.items[i].merit == NM_MERIT_CODE;
    assert_int_equal(covered, 1);
}

TEST(a_stage_stops_once_it_has_had_its_share)
{
    start_work();
    try_case("echo");
    struct nm_stage stage = { &work,
                              { .percent = 50, .spent = work.runner.cost / 2 },
                              work.runner.cost };
    CHECK(nm_stage_may_go_on(&stage));
    stage.budget.spent++;
    CHECK(!nm_stage_may_go_on(&stage));
}

TEST(a_worker_walks_its_stages_and_stops_at_its_limit)
{
    ((struct nm_message *)nm_protocol_message(d.protocol, "crash"))->enabled = false;
    campaign.tests = 200;
    campaign.method.parts &= ~(unsigned)NM_PART_COMPARISONS;
    CHECK_OK(nm_fuzzer_run(&campaign, &member, &err));
    struct nm_overview overview = { 0 };
    CHECK_OK(nm_overview_read(&overview, campaign.store, &err));
    assert_int_equal(overview.total.tests, 200);
    uint64_t by_source = 0, swept = 0;
    for (size_t i = 0; i < overview.total.strategies.count; i++) {
        const struct nm_strategy_stats *row = &overview.total.strategies.items[i];
        by_source += row->tests;
        swept += strcmp(row->name, "sweep") == 0 ? row->tests : 0;
        assert_string_not_equal(row->name, "compared-word");
    }
    assert_int_equal(by_source, 200);
    CHECK(swept > 0 && swept < 200);
    nm_overview_free(&overview);
}

#define ENGINE_CASE(name) cmocka_unit_test_setup_teardown(name, open_folder, close_folder)

RUN_RIG_TESTS(ENGINE_CASE(a_case_is_kept_for_what_is_new_and_only_once),
              ENGINE_CASE(a_kept_case_loses_the_steps_that_it_does_not_need),
              ENGINE_CASE(the_result_says_whether_the_focus_was_rejected),
              ENGINE_CASE(a_chore_is_no_test_but_its_fault_is_a_finding),
              ENGINE_CASE(code_that_a_crashing_case_reached_first_still_gets_a_case),
              ENGINE_CASE(a_stage_stops_once_it_has_had_its_share),
              ENGINE_CASE(a_worker_walks_its_stages_and_stops_at_its_limit))
