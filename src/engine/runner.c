#include "engine/runner.h"

#include "base/clock.h"
#include "base/log.h"
#include "executor/heap_link.h"
#include "triage/scrutiny.h"

#include <inttypes.h>

/* Such a server is tens of times slower than a snapshot, and few faults need it. */
enum { SHARING_PERCENT = 2 };
/* Fences cost two system calls a block, which about doubles a test. Reads past the end are far more
 * common than those before the start. */
enum { FENCING_PERCENT = 4, END_FENCES_PER_START = 3 };
/* To end a session, a server logs, frees and tells its master: often more work than the test. */
enum { TESTS_PER_HANG_UP = 4 };

/* Not where two servers could disturb each other, nor where --tests asks for a run that repeats:
 * the moment of a confirmation would then decide what is tested. */
static bool can_confirm_in_background(const struct nm_campaign *campaign)
{
    const struct nm_target_config *target = &campaign->server.target;
    return campaign->tests == 0 && !nm_executor_traits(target->executor)->is_remote &&
           !target->no_sandbox && target->shares.count == 0 && target->forwards.count == 0;
}

void nm_runner_init(struct nm_runner *runner, struct nm_job *job, struct nm_seen *seen,
                    uint64_t seed)
{
    *runner = (struct nm_runner){ job, seen, job->campaign->server };
    runner->sharing.percent = SHARING_PERCENT;
    runner->fencing.percent = FENCING_PERCENT;
    runner->main.traits = nm_executor_traits(runner->server.target.executor);
    runner->server.seed = seed;
    runner->server.times_cost = job->campaign->tests == 0;
    runner->server.messages = &job->stats.messages;
    runner->server.target.stop = &job->member->stop;
    runner->server.target.coverage = seen->coverage;
    runner->triage =
        (struct nm_triage){ .server = runner->server,
                            .worker = job->worker,
                            .confirms_in_background = can_confirm_in_background(job->campaign) };
}

void nm_runner_free(struct nm_runner *runner)
{
    nm_instance_close(&runner->main);
    nm_instance_close(&runner->shared);
    nm_triage_free(&runner->triage);
    nm_orphans_free(&runner->orphans);
    free(runner->novelties.items);
    nm_arena_free(&runner->novelty_arena);
}

enum nm_status nm_runner_use(struct nm_runner *runner, enum nm_executor_kind executor,
                             const char *reason, struct nm_error *err)
{
    runner->executor_reason = reason;
    double start = nm_clock_seconds();
    NM_TRY(nm_instance_open(&runner->main, runner->server, executor, err));
    runner->start_seconds = nm_clock_seconds() - start;
    return NM_OK;
}

struct nm_target *nm_runner_target(const struct nm_runner *runner)
{
    return nm_player_target(runner->main.player);
}

bool nm_runner_can_afford_a_start(const struct nm_runner *runner)
{
    enum { SLOW_SECONDS = 1, STARTS_OF_TESTING = 10 }; /* so that starts take a tenth at most */
    return runner->start_seconds < SLOW_SECONDS ||
           nm_job_seconds(runner->job) > STARTS_OF_TESTING * runner->start_seconds;
}

bool nm_runner_may_share(const struct nm_runner *runner)
{
    return runner->job->campaign->chooses_executor && runner->main.traits->saves &&
           nm_job_has(runner->job, NM_PART_SHARED_STATE) &&
           (runner->shared.player != NULL || nm_runner_can_afford_a_start(runner));
}

/* Novelties */

void nm_runner_observe(struct nm_runner *runner, struct nm_novelty *novelty,
                       const struct nm_run *run)
{
    struct nm_replies_seen *replies = &runner->seen->replies;
    size_t count = NM_MIN(novelty->test.steps.count, run->turn_count);
    struct nm_visit *visits = NM_NEW(&runner->novelty_arena, struct nm_visit, count);
    for (size_t i = 0; i < count; i++)
        visits[i] = nm_visit_of(replies, run, i,
                                i > 0 ? visits[i - 1].to : nm_state_after(replies, run, 0));
    novelty->visits = visits;
    novelty->cost = run->result.cost;
    novelty->outcome = run->result.outcome;
    novelty->test.steps.count = count;
    novelty->focus = NM_MIN(novelty->focus, count - 1);
}

static void queue(struct nm_runner *runner, struct nm_novelty novelty, const struct nm_run *run)
{
    struct nm_arena *arena = &runner->novelty_arena;
    size_t count = run->result.new_feature_count;
    nm_runner_observe(runner, &novelty, run);
    if (novelty.test.steps.count == 0)
        return;
    novelty.test = nm_case_copy(arena, &novelty.test);

    novelty.features = (struct nm_features){ NM_NEW(arena, uint32_t, count), count, count };
    for (size_t i = 0; i < count; i++) {
        novelty.features.items[i] = run->result.new_features[i];
        novelty.new_code += nm_coverage_is_code(runner->seen->coverage, novelty.features.items[i]);
    }
    NM_PUSH(runner->novelties, novelty);
}

/* A case that harms the server is a finding, and would be a poor start for others. */
static bool is_sound(const struct nm_run *run)
{
    const struct nm_result *result = &run->result;
    return result->outcome == NM_OUTCOME_FINISHED ||
           (result->outcome == NM_OUTCOME_MEMORY && run->turn_count > 0 &&
            !run->turns[run->turn_count - 1].ended);
}

static void weigh(struct nm_runner *runner, const struct nm_trial *trial, const struct nm_run *run,
                  struct nm_trial_result *result)
{
    struct nm_novelty novelty;
    result->gain = nm_feedback_weigh(runner->seen, trial, run, &novelty);
    if (trial->focus < run->turn_count) {
        struct nm_visit visit = nm_visit_of(&runner->seen->replies, run, trial->focus, 0);
        result->message = visit.message;
        result->invalid = visit.invalid;
    }
    if (trial->is_valid && (!trial->is_spare || novelty.merit != NM_MERIT_NONE)) {
        novelty.merit = NM_MERIT_VALID;
        novelty.test = *trial->test;
    }
    novelty.has_past = trial->on_shared_server;
    if (novelty.merit != NM_MERIT_NONE && (is_sound(run) || trial->is_valid))
        queue(runner, novelty, run);
}

/* Faults */

struct rerunning {
    struct nm_runner *runner;
    struct nm_heap_request heap;
};

static enum nm_status rerun(void *context, const struct nm_case *test, struct nm_run *run,
                            struct nm_error *err)
{
    const struct rerunning *as = context;
    /* A block of the prefix has a fence only if the prefix is run too. */
    struct nm_play_options options = { .prefix = as->heap.watch.fence ? 0 : test->steps.count - 1,
                                       .once = true,
                                       .heap = &as->heap };
    NM_TRY(nm_runner_chore(as->runner, test, &options, run, err));
    /* Or the stage that found a fault would have to wait until it had paid for the minimising. */
    as->runner->cost -= run->result.cost;
    return NM_OK;
}

/* Memcheck finds something in most servers. A sanitizer's report is a fault wherever it comes. */
static bool is_from_memcheck(const struct nm_symptom *symptom)
{
    return symptom->kind == NM_MEMORY && symptom->fault->heap == NULL &&
           nm_span_find(symptom->fault->report, NM_SPAN("Sanitizer")) == NM_NOT_FOUND;
}

/* All that triage needs is copied out, since the run ends when another begins. */
static void add_suspect(struct nm_runner *runner, const struct nm_instance *instance,
                        const struct nm_trial *trial, const struct nm_run *run,
                        const struct nm_symptom *symptom)
{
    struct nm_arena arena = { 0 };
    struct nm_case *test = NM_NEW(&arena, struct nm_case, 1);
    *test = nm_case_copy(&arena, trial->test);
    const struct nm_heap_fault *heap = symptom->fault != NULL ? symptom->fault->heap : NULL;
    bool is_inferred = heap != NULL && heap->is_inferred;
    struct rerunning *as = NM_NEW(&arena, struct rerunning, 1);
    *as = (struct rerunning){ runner, { { heap != NULL ? heap->fence : NM_NO_FENCE } } };
    struct nm_suspect suspect = { test, symptom->kind, symptom->signature, .context = as };
    suspect.ways = heap != NULL ? nm_ways_for_cause(symptom->fault->cause) : 0;
    if (!is_inferred)
        suspect.history = nm_instance_history(instance, run, &arena);
    suspect.first_test = nm_pool_tests(runner->job->member);
    suspect.credit = trial->source != NULL ? &trial->source->findings : NULL;
    /* A hang that did not recur was likely only slow, and that is dear to shrink each time. */
    bool is_doubtful =
        symptom->kind == NM_HANG && !nm_triage_is_first_sight(&runner->triage, symptom);
    if (instance == &runner->main && !instance->traits->is_remote && test->steps.count > 0 &&
        !is_doubtful)
        suspect.rerun = rerun;
    suspect.is_from_snapshot = instance->traits->saves;
    /* A server that we run may only have been slow, where it seemed to hang and does not again. */
    if (symptom->kind == NM_CRASH || (symptom->kind == NM_MEMORY && !is_inferred) ||
        (symptom->kind == NM_HANG && instance->traits->is_remote)) {
        struct nm_finding *finding = NM_NEW(&arena, struct nm_finding, 1);
        *finding = nm_finding_of(run, symptom, &arena);
        suspect.as_seen = finding;
        suspect.recording = nm_run_recording(run, &arena);
    }
    if (suspect.as_seen != NULL && nm_triage_is_first_sight(&runner->triage, symptom))
        nm_note("test %" PRIu64 ": %s; trying it on a fresh server", suspect.first_test,
                suspect.as_seen->title);
    nm_triage_add(&runner->triage, &suspect, &arena);
}

static void excuse(struct nm_runner *runner, const struct nm_symptom *symptom)
{
    if (symptom->kind == NM_RESOURCE && !nm_triage_is_excused(&runner->triage, symptom))
        nm_job_warn(runner->job, "valid sessions cause this too, so it is no finding: %s. %s",
                    nm_symptom_title(symptom, &runner->job->arena), symptom->fault->heap->account);
    nm_triage_excuse(&runner->triage, symptom);
}

void nm_runner_report(struct nm_runner *runner, const struct nm_instance *instance,
                      const struct nm_trial *trial, const struct nm_run *run)
{
    struct nm_symptoms symptoms;
    nm_symptoms_of(run, &symptoms);
    struct nm_case sent = *trial->test;
    sent.steps.count = NM_MIN(sent.steps.count, NM_MAX(run->turn_count, 1));
    /* Whoever stopped us may have signalled the server too. */
    for (size_t i = 0; i < symptoms.count && !runner->job->member->stop; i++) {
        const struct nm_symptom *symptom = &symptoms.items[i];
        /* A probe runs before the valid sessions have shown which of these to excuse. */
        if (is_from_memcheck(symptom) && instance != &runner->main && instance != &runner->shared)
            continue;
        if (symptom->kind == NM_RESOURCE && runner->main.player == NULL)
            continue;
        if (trial->is_valid && (is_from_memcheck(symptom) || symptom->kind == NM_RESOURCE)) {
            excuse(runner, symptom);
        } else if (nm_triage_wants(&runner->triage, symptom, &sent)) {
            nm_job_start_clock(runner->job);
            add_suspect(runner, instance, &(struct nm_trial){ &sent, .source = trial->source }, run,
                        symptom);
        }
    }
}

/* Running */

enum nm_status nm_runner_elsewhere(struct nm_runner *runner, struct nm_instance *instance,
                                   const struct nm_case *test,
                                   const struct nm_play_options *options, struct nm_run *run,
                                   struct nm_error *err)
{
    NM_TRY(nm_instance_play(instance, test, options, run, err));
    nm_runner_report(runner, instance, &(struct nm_trial){ test }, run);
    return NM_OK;
}

enum nm_status nm_runner_chore(struct nm_runner *runner, const struct nm_case *test,
                               const struct nm_play_options *options, struct nm_run *run,
                               struct nm_error *err)
{
    NM_TRY(nm_runner_elsewhere(runner, &runner->main, test, options, run, err));
    runner->cost += run->result.cost;
    nm_orphans_settle(&runner->orphans, &run->result, is_sound(run));
    if (run->result.new_feature_count > 0 && is_sound(run))
        queue(runner, (struct nm_novelty){ *test, SIZE_MAX, NM_MERIT_CODE }, run);
    return NM_OK;
}

/* NULL where there is none. It is started afresh often enough for its whole history to be known. */
static struct nm_instance *shared_instance(struct nm_runner *runner)
{
    struct nm_instance *instance = &runner->shared;
    if (!runner->main.traits->saves || runner->shared_failed)
        return NULL;
    if (instance->player == NULL || instance->sessions >= NM_INSTANCE_MEMORY) {
        struct nm_error err;
        if (instance->player != NULL && runner->server.times_cost)
            runner->sharing.spent += (uint64_t)(runner->start_seconds * 1e6);
        runner->shared_failed =
            nm_instance_open(instance, runner->server, NM_EXECUTOR_REUSE, &err) != NM_OK;
        if (runner->shared_failed) {
            nm_job_warn(runner->job, "no second server can run beside the first: %s", err.text);
            return NULL;
        }
    }
    return instance;
}

static enum nm_fence choose_fence(struct nm_runner *runner)
{
    if (!runner->may_fence || !nm_budget_allows(&runner->fencing, runner->cost))
        return NM_NO_FENCE;
    return ++runner->fenced_tests % (END_FENCES_PER_START + 1) ? NM_FENCE_AT_END
                                                               : NM_FENCE_AT_START;
}

static enum nm_status play(struct nm_runner *runner, const struct nm_trial *trial,
                           struct nm_instance **instance, struct nm_run *run, uint64_t *cost,
                           struct nm_error *err)
{
    struct nm_play_options options = { .prefix = trial->prefix,
                                       .give_up_after = trial->gives_up ? trial->focus + 1 : 0,
                                       .spares_captives = true,
                                       .probing = trial->probing };
    /* Where a client is fuzzed, default answers lead up to every step. */
    options.once =
        !trial->test->protocol->has_answers && !nm_lead_in_is_due(&runner->lead_in, trial);
    if (trial->prefix == 0) {
        /* No other case is known to start like it, but it may start like one that is saved. */
        options.prefix = trial->is_valid ? trial->test->steps.count - 1 : trial->focus;
        options.once = true;
    }
    *instance = trial->on_shared_server ? shared_instance(runner) : NULL;
    if (*instance == NULL) {
        *instance = &runner->main;
        struct nm_heap_request fenced = { { choose_fence(runner) } };
        options.heap = fenced.watch.fence ? &fenced : NULL;
        options.may_skip_hang_up = trial->is_one_of_many && options.heap == NULL &&
                                   runner->job->stats.tests % TESTS_PER_HANG_UP != 0;
        if (trial->probing == NULL)
            nm_orphans_watch(&runner->orphans, nm_runner_target(runner));
        NM_TRY(nm_instance_play(*instance, trial->test, &options, run, err));
        options.heap = NULL;
        if (trial->prefix > 0 && runner->main.traits->saves && !fenced.watch.fence)
            nm_lead_in_record(&runner->lead_in, trial, run);
        runner->fencing.spent += fenced.watch.fence ? run->result.cost : 0;
        *cost += run->result.cost;
        if (run->result.outcome != NM_OUTCOME_UNFAITHFUL || shared_instance(runner) == NULL)
            return NM_OK;
        if (run->result.new_feature_count > 0)
            queue(runner, (struct nm_novelty){ *trial->test, trial->focus, NM_MERIT_CODE }, run);
        *instance = &runner->shared;
    }
    NM_TRY(nm_instance_play(*instance, trial->test, &options, run, err));
    *cost += run->result.cost;
    return NM_OK;
}

enum nm_status nm_runner_test(struct nm_runner *runner, const struct nm_trial *trial,
                              struct nm_trial_result *result, struct nm_error *err)
{
    struct nm_job *job = runner->job;
    if (trial->source != NULL)
        nm_job_start_clock(job);
    *result = (struct nm_trial_result){ .invalid = true };
    result->message = (uint32_t)runner->server.protocol->unknown->index;
    struct nm_instance *instance;
    struct nm_run run;
    NM_TRY(play(runner, trial, &instance, &run, &result->cost, err));
    result->outcome = run.result.outcome;
    result->cost = NM_MAX(result->cost, 1);
    runner->cost += result->cost;
    nm_orphans_settle(&runner->orphans, &run.result, is_sound(&run) || trial->is_valid);
    weigh(runner, trial, &run, result);

    bool was_held_back = run.withheld && run.turn_count <= trial->focus;
    if (trial->source != NULL && !was_held_back) {
        job->stats.tests++;
        job->member->tests++;
        job->stats.invalid += result->invalid;
        nm_yield_record(trial->source, result->cost, result->gain);
        trial->source->kept += result->gain > 0;
    }
    nm_runner_report(runner, instance, trial, &run);
    if (runner->onlooker != NULL)
        runner->onlooker(runner->onlooker_context, trial, &run);
    if (trial->look != NULL)
        trial->look(trial->context, &run);
    return NM_OK;
}
