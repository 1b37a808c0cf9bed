/* The valid sessions: the user's, and those composed from the description. They show that the
 * server can be talked to, and are what everything else is made from. */
#include "engine/stages/stage.h"

#include "base/clock.h"
#include "engine/survey.h"

enum {
    VARIED_COST = 2000000, /* microseconds for varied sessions, at most */
    START_UP_SECONDS = 20, /* after which they count as the campaign's time */
};

struct valid {
    struct nm_stage *stage;
    struct nm_survey survey;
    double started;
    size_t sessions;

    const struct nm_case *test; /* that is being run */
    size_t wanted_state;
};

static void look(void *context, const struct nm_run *run)
{
    struct valid *valid = context;
    nm_survey_add(&valid->survey, valid->test, run, valid->wanted_state);
}

static enum nm_status run_valid(struct valid *valid, const struct nm_case *test, size_t state,
                                const char *seed_name, struct nm_error *err)
{
    struct nm_work *work = valid->stage->work;
    if (test->steps.count == 0 || nm_work_is_done(work) ||
        !nm_map_add(&valid->stage->tried, nm_case_key(test, test->steps.count)))
        return NM_OK;
    struct nm_trial_result result;
    struct nm_trial trial = { test, .is_valid = true, .look = look, .context = valid };
    valid->test = test;
    valid->wanted_state = state;
    NM_TRY(nm_work_test(work, &trial, &result, err));
    valid->sessions++;
    if (seed_name != NULL &&
        (result.outcome == NM_OUTCOME_HUNG || result.outcome == NM_OUTCOME_CRASHED))
        nm_job_warn(&work->job, "%s %s the server", seed_name,
                    result.outcome == NM_OUTCOME_HUNG ? "hangs" : "crashes");
    nm_mutator_learn_words(&work->mutator, test);
    if (nm_clock_seconds() - valid->started > START_UP_SECONDS)
        nm_job_start_clock(&work->job);
    return NM_OK;
}

static struct nm_composer *begin(struct nm_work *work, struct nm_rng *rng)
{
    nm_arena_reset(&work->scratch);
    nm_composer_begin(&work->composer, &work->scratch, rng);
    return &work->composer;
}

static enum nm_status run_composed(struct valid *valid, struct nm_error *err)
{
    struct nm_work *work = valid->stage->work;
    const struct nm_protocol *protocol = work->protocol;
    for (size_t state = 1; state < protocol->state_count; state++) {
        struct nm_composer *composer = begin(work, NULL);
        if (!nm_compose_reach(composer, state))
            continue;
        NM_TRY(run_valid(valid, &composer->test, state, NULL, err));
        /* Most other sessions start this way. */
        if (work->seen.replies.states[state].reached && !protocol->states[state].final)
            NM_TRY(nm_player_prepare(work->runner.main.player, &composer->test, SIZE_MAX, err));
    }
    /* Each message once plainly, and then varied, unless each session costs a new server. */
    const struct nm_executor_traits *traits = work->runner.main.traits;
    size_t rounds = traits->saves || traits->keeps_state ? 3 : 1;
    uint64_t cost_limit = UINT64_MAX;
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < protocol->message_count && work->runner.cost < cost_limit; i++) {
            struct nm_composer *composer = begin(work, round == 0 ? NULL : &work->rng);
            if (!protocol->messages[i].enabled ||
                !nm_compose_message(composer, &protocol->messages[i]))
                continue;
            nm_compose_wander(composer, round == 2 ? 3 : 0);
            nm_compose_suffix(composer);
            NM_TRY(run_valid(valid, &composer->test, NM_NO_STATE, NULL, err));
        }
        cost_limit = NM_MIN(cost_limit, work->runner.cost + VARIED_COST);
    }
    return NM_OK;
}

static enum nm_status conclude(struct valid *valid, struct nm_error *err)
{
    struct nm_work *work = valid->stage->work;
    const struct nm_protocol *protocol = work->protocol;
    if (nm_work_is_done(work))
        return NM_OK;
    if (valid->sessions == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "no valid session can be made from the messages that "
                       "may be sent; see --only and --skip");
    bool harmed = work->runner.triage.findings.count + work->runner.triage.pending.count > 0;
    if (work->schedule->corpus.entries.count == 0 ||
        (valid->survey.answered == 0 && !harmed && protocol->replies.framing != NM_FRAMING_CHUNKS))
        return nm_fail(err, NM_BAD_SERVER,
                       "the server on port %u never answered a valid %s session; check the "
                       "protocol and --port%s",
                       nm_target_port(nm_runner_target(&work->runner)), protocol->name,
                       protocol->transport == NM_UDP
                           ? ", and give --from-port if it talks only to one port of ours"
                           : "");
    /* A valid session that harms the server is the result, whatever else was refused. */
    enum nm_status status = nm_survey_conclude(&valid->survey, err);
    if (status == NM_OK || !harmed)
        return status;
    nm_job_warn(&work->job, "%s", err->text);
    return NM_OK;
}

static enum nm_status check_named_libraries(const struct nm_work *work, struct nm_error *err)
{
    const struct nm_coverage *coverage = work->seen.coverage;
    struct nm_names named = work->runner.server.target.cover_libraries;
    size_t missing = 0;
    while (missing < named.count && nm_coverage_has_loaded(coverage, missing))
        missing++;
    if (missing == named.count || work->job.member->stop)
        return NM_OK;
    struct nm_buffer covered = { 0 };
    for (size_t i = 0; i < nm_coverage_module_count(coverage); i++)
        nm_buffer_printf(&covered, "%s%s", i == 0 ? "; without it, these are covered: " : ", ",
                         nm_path_name(nm_coverage_module(coverage, i)->binary->path));
    nm_error_write(err, 0,
                   "--cover-library %s: in its valid sessions, the server loaded no library of "
                   "that name that can be covered%s",
                   named.items[missing], nm_buffer_text(&covered));
    nm_buffer_free(&covered);
    return NM_BAD_INPUT;
}

static enum nm_status run_all(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct valid valid = { stage, .started = nm_clock_seconds() };
    nm_survey_init(&valid.survey, &work->job, &work->seen.replies);
    const struct nm_seeds *seeds = &work->job.campaign->seeds;
    for (size_t i = 0; i < seeds->count; i++)
        NM_TRY(run_valid(&valid, &seeds->items[i].test, NM_NO_STATE, seeds->items[i].name, err));
    NM_TRY(run_composed(&valid, err));
    work->job.stats.coverage.from_valid_sessions = nm_coverage_covered(work->seen.coverage);
    NM_TRY(conclude(&valid, err));
    return check_named_libraries(work, err);
}

const struct nm_stage_kind nm_valid_stage = { "valid", .begin = run_all };
