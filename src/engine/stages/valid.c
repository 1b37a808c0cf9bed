/* The valid sessions: the user's, and those composed from the description. They show that the
 * server can be talked to, and are what everything else is made from. */
#include "engine/stages/stage.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    VARIED_COST = 2000000, /* microseconds for varied sessions, at most */
    START_UP_SECONDS = 20, /* after which they count as the campaign's time */
    QUOTED_SIZE = 160,
};

struct survey {
    struct nm_work *work;
    struct nm_map *tried;
    size_t wanted_state; /* of the session that is being run, or NM_NO_STATE */
    double started;
    size_t sessions, answered, accepted;
    const char *first_refusal;
    const char **advice; /* by state: what barred the way to it */
};

static const char *quote(struct nm_work *work, const struct nm_event *reply)
{
    nm_buffer_clear(&work->bytes);
    struct nm_span bytes = reply->root != NULL ? reply->root->bytes : reply->wire;
    nm_text_escape(&work->bytes, nm_span_slice(nm_span_trim(bytes), 0, QUOTED_SIZE));
    return nm_arena_text(&work->job.arena, nm_buffer_span(&work->bytes));
}

static bool carries(const struct nm_run *run, const struct nm_turn *turn,
                    const struct nm_param *param)
{
    if (turn->first_event >= turn->end_event || param->value.size == 0)
        return false;
    const struct nm_node *root = run->session->events.items[turn->first_event]->root;
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        if (nm_span_find(node->bytes, param->value) != NM_NOT_FOUND)
            return true;
    return false;
}

/* The parameters in the refused message and, since a login takes two, in the one before it. Those
 * of a layer, such as a key, are in no message. */
static const char *settings_to_change(struct nm_work *work, const struct nm_run *run,
                                      const struct nm_turn *turn)
{
    const struct nm_protocol *protocol = work->protocol;
    bool is_suspect = protocol->layer != NULL;
    for (size_t i = 0; i < protocol->params.count; i++)
        is_suspect = is_suspect || carries(run, turn, &protocol->params.items[i]);
    const char *text = "";
    for (size_t i = 0; is_suspect && i < protocol->params.count; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        if (protocol->layer != NULL || carries(run, turn, param) ||
            (turn > run->turns && carries(run, turn - 1, param)))
            text = nm_arena_format(&work->job.arena, "%s%s --set %s=...", text,
                                   *text ? "" : "; try", param->name);
    }
    return text;
}

static void note_refusal(struct survey *survey, const struct nm_run *run, size_t wanted_state)
{
    struct nm_work *work = survey->work;
    for (size_t i = 0; i < run->turn_count; i++) {
        const struct nm_turn *turn = &run->turns[i];
        if (turn->reply ? turn->reply->verdict != NM_VERDICT_REJECT : turn->message->silent)
            continue;
        const char *answer = turn->reply ? quote(work, turn->reply) : nm_turn_class(turn);
        if (survey->first_refusal == NULL)
            survey->first_refusal = answer;
        if (wanted_state != NM_NO_STATE) {
            work->seen.replies.states[wanted_state].refusal = answer;
            survey->advice[wanted_state] =
                nm_arena_format(&work->job.arena, "the server answered %s with \"%s\"%s",
                                turn->message->name, answer, settings_to_change(work, run, turn));
        }
        return;
    }
}

static void note_run(void *context, const struct nm_run *run)
{
    struct survey *survey = context;
    struct nm_work *work = survey->work;
    size_t state = 0;
    work->seen.replies.states[state].reached = true;
    survey->answered += run->greeting != NULL;
    for (size_t i = 0; i < run->turn_count; i++) {
        const struct nm_turn *turn = &run->turns[i];
        bool taken =
            turn->reply ? turn->reply->verdict != NM_VERDICT_REJECT : turn->message->silent;
        size_t next = nm_protocol_next(work->protocol, state, turn->message);
        survey->answered += turn->reply != NULL;
        survey->accepted += taken && turn->reply != NULL;
        if (taken && next != NM_NO_STATE)
            state = next;
        work->seen.replies.states[state].reached = true;
    }
    note_refusal(survey, run, survey->wanted_state);
}

static enum nm_status run_valid(struct survey *survey, const struct nm_case *test, size_t state,
                                const char *seed_name, struct nm_error *err)
{
    struct nm_work *work = survey->work;
    if (test->steps.count == 0 || nm_work_is_done(work) ||
        !nm_map_add(survey->tried, nm_case_key(test, test->steps.count)))
        return NM_OK;
    struct nm_trial_result result;
    struct nm_trial trial = { test, .is_valid = true, .look = note_run, .context = survey };
    survey->wanted_state = state;
    NM_TRY(nm_work_test(work, &trial, &result, err));
    survey->sessions++;
    if (seed_name != NULL &&
        (result.outcome == NM_OUTCOME_HUNG || result.outcome == NM_OUTCOME_CRASHED))
        nm_job_warn(&work->job, "%s %s the server", seed_name,
                    result.outcome == NM_OUTCOME_HUNG ? "hangs" : "crashes");
    nm_mutator_learn_words(&work->mutator, test);
    if (nm_clock_seconds() - survey->started > START_UP_SECONDS)
        nm_job_start_clock(&work->job);
    return NM_OK;
}

static struct nm_composer *begin(struct nm_work *work, struct nm_rng *rng)
{
    nm_arena_reset(&work->scratch);
    nm_composer_begin(&work->composer, &work->scratch, rng);
    return &work->composer;
}

static enum nm_status run_composed(struct survey *survey, struct nm_error *err)
{
    struct nm_work *work = survey->work;
    const struct nm_protocol *protocol = work->protocol;
    for (size_t state = 1; state < protocol->state_count; state++) {
        struct nm_composer *composer = begin(work, NULL);
        if (!nm_compose_reach(composer, state))
            continue;
        NM_TRY(run_valid(survey, &composer->test, state, NULL, err));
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
            NM_TRY(run_valid(survey, &composer->test, NM_NO_STATE, NULL, err));
        }
        cost_limit = NM_MIN(cost_limit, work->runner.cost + VARIED_COST);
    }
    return NM_OK;
}

/* One warning for each refusal, with all the states that it cost. */
static void warn_of_lost_states(const struct survey *survey)
{
    struct nm_work *work = survey->work;
    size_t count = work->protocol->state_count;
    for (size_t first = 0; first < count; first++) {
        const char *advice = survey->advice[first], *lost = NULL;
        for (size_t state = first; advice != NULL && state < count; state++) {
            if (work->seen.replies.states[state].reached || survey->advice[state] == NULL ||
                strcmp(survey->advice[state], advice) != 0)
                continue;
            const char *name = work->protocol->states[state].name;
            lost = lost ? nm_arena_format(&work->scratch, "%s, %s", lost, name) : name;
            survey->advice[state] = NULL;
        }
        if (lost != NULL)
            nm_job_warn(&work->job, "no valid session reaches %s: %s", lost, advice);
    }
}

static enum nm_status conclude(const struct survey *survey, struct nm_error *err)
{
    struct nm_work *work = survey->work;
    const struct nm_protocol *protocol = work->protocol;
    if (nm_work_is_done(work))
        return NM_OK;
    if (survey->sessions == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "no valid session can be made from the messages that "
                       "may be sent; see --only and --skip");
    bool harmed = work->runner.triage.findings.count + work->runner.triage.pending.count > 0;
    if (work->schedule->corpus.entries.count == 0 ||
        (survey->answered == 0 && !harmed && protocol->replies.framing != NM_FRAMING_CHUNKS))
        return nm_fail(err, NM_BAD_SERVER,
                       "the server on port %u never answered a valid %s session; check the "
                       "protocol and --port",
                       nm_target_port(nm_runner_target(&work->runner)), protocol->name);
    if (survey->accepted == 0 && survey->first_refusal != NULL)
        nm_job_warn(&work->job,
                    "every valid session was rejected, the first with \"%s\"; check the "
                    "protocol, --port and --set, or give a session that works with -i",
                    survey->first_refusal);
    warn_of_lost_states(survey);
    return NM_OK;
}

static enum nm_status run_all(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct survey survey = {
        .work = work,
        .tried = &stage->tried,
        .started = nm_clock_seconds(),
        .advice = NM_NEW(&work->job.arena, const char *, work->protocol->state_count),
    };
    const struct nm_seeds *seeds = &work->job.campaign->seeds;
    for (size_t i = 0; i < seeds->count; i++)
        NM_TRY(run_valid(&survey, &seeds->items[i].test, NM_NO_STATE, seeds->items[i].name, err));
    NM_TRY(run_composed(&survey, err));
    work->job.stats.coverage.from_valid_sessions = nm_coverage_covered(work->seen.coverage);
    return conclude(&survey, err);
}

const struct nm_stage_kind nm_valid_stage = { "valid", .begin = run_all };
