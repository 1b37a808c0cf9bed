/* Tests with several connections. They are long, and on many servers cannot run from a snapshot,
 * so their share follows what the server has shown of how its clients touch. */
#include "engine/stages/stage.h"
#include "mutate/connections.h"

/* Of all cost. */
enum {
    PERCENT_ONE_AT_A_TIME = 1, /* a client that leaves abruptly is all that is new to it */
    PERCENT_SIDE_BY_SIDE = 3,
    PERCENT_MEETING = 25, /* such a server is there to connect its clients */
    PERCENT_MET = 6,      /* once the simple ways to meet have all been tried */
};

/* Of this stage's cost. Only there do threads run side by side, and other processes take clients.
 */
enum { PERCENT_ON_RUNNING_SERVER = 15 };

enum {
    TRIAL_TESTS = 200, /* with the share of side by side, before it is taken for one at a time */
    SURE_MEETINGS = 3,
    TESTS_FOR_A_MEETING = 12,
    /* A late reply or a stream looks like a meeting, but comes after a refused message too. */
    MEETINGS_FOR_A_COINCIDENCE = 4,
    EAGER_TESTS = 20000,
    EAGER_COST = 4000000,
    LONGEST_START = 24,
    MOST_DRAWS = 16,
};

/* The shortest case in which a message of one type has reached another client. */
struct meeting {
    struct nm_case test;
    size_t step;
};

struct company {
    struct nm_work *work;
    const struct nm_case *test; /* that is being run */
    NM_ARRAY(struct meeting) meetings;
    struct nm_yield yields[NM_CONNECTION_STRATEGIES];
    NM_ARRAY(uint32_t) entries; /* of the corpus: those with company */
    size_t entries_seen;
    double *shares; /* of the ordinary strategies */
    uint64_t tests, tests_with_meetings, tests_with_coincidences, cost;
    struct nm_budget running_server;
    bool serves_together;
};

static bool connects_its_clients(const struct company *company)
{
    uint64_t meetings = company->tests_with_meetings;
    return meetings >= NM_MAX(SURE_MEETINGS, company->tests / TESTS_FOR_A_MEETING) &&
           meetings >= MEETINGS_FOR_A_COINCIDENCE * company->tests_with_coincidences;
}

static uint64_t share_of(const struct company *company)
{
    if (connects_its_clients(company))
        return company->tests < EAGER_TESTS && company->cost < EAGER_COST ? PERCENT_MEETING
                                                                          : PERCENT_MET;
    return company->serves_together || company->tests < TRIAL_TESTS ? PERCENT_SIDE_BY_SIDE
                                                                    : PERCENT_ONE_AT_A_TIME;
}

static void note_meeting(struct company *company, size_t step)
{
    struct nm_arena *arena = &company->work->job.arena;
    struct nm_case test = *company->test;
    test.steps.count = step + 1;
    if (!nm_case_has_company(&test))
        return;
    for (size_t i = 0; i < company->meetings.count; i++) {
        struct meeting *known = &company->meetings.items[i];
        if (known->test.steps.items[known->step].message != test.steps.items[step].message)
            continue;
        if (step < known->step)
            *known = (struct meeting){ nm_case_copy(arena, &test), step };
        return;
    }
    NM_ARENA_PUSH(arena, company->meetings, (struct meeting){ nm_case_copy(arena, &test), step });
}

/* One message and one reply, since a line before the refused one may have been passed on. */
static bool is_plain_refusal(const struct nm_turn *turn)
{
    return turn->reply != NULL && turn->reply->verdict == NM_VERDICT_REJECT && !turn->ended &&
           turn->end_event - turn->first_event == 2;
}

static void look(void *context, const struct nm_run *run)
{
    struct company *company = context;
    company->tests++;
    company->serves_together |= run->served_together;
    if (!run->served_together || run->result.outcome != NM_OUTCOME_FINISHED)
        return;
    bool has_met = false, has_coincided = false;
    for (size_t i = 0; i < run->turn_count; i++) {
        const struct nm_turn *turn = &run->turns[i];
        if (turn->reach != NM_REACHED_NONE)
            note_meeting(company, i);
        has_met |= turn->reach == NM_WROTE_TO_ANOTHER;
        has_coincided |= turn->reach == NM_WROTE_TO_ANOTHER && is_plain_refusal(turn);
    }
    company->tests_with_meetings += has_met;
    company->tests_with_coincidences += has_coincided;
}

/* One that has company already, a valid session, or any. */
static const struct nm_entry *choose(struct nm_work *work, struct company *company)
{
    const struct nm_corpus *corpus = &work->schedule->corpus;
    for (; company->entries_seen < corpus->entries.count; company->entries_seen++)
        if (nm_case_has_company(corpus->entries.items[company->entries_seen].steps))
            NM_PUSH(company->entries, (uint32_t)company->entries_seen);
    if (company->entries.count > 0 && !nm_rng_one_in(&work->rng, 3)) {
        const struct nm_entry *best = NULL;
        for (int tries = 0; tries < 3 && (best == NULL || best->new_code == 0); tries++)
            best = &corpus->entries.items[company->entries.items[nm_rng_below(
                &work->rng, company->entries.count)]];
        return best;
    }
    if (corpus->valid.count > 0 && !nm_rng_one_in(&work->rng, 4))
        return &corpus->entries.items
                    [corpus->valid.items[nm_rng_below(&work->rng, corpus->valid.count)].entry];
    return &corpus->entries.items[nm_rng_below(&work->rng, corpus->entries.count)];
}

static size_t draw(struct nm_work *work)
{
    double weights[NM_CONNECTION_STRATEGIES];
    for (size_t i = 0; i < NM_CONNECTION_STRATEGIES; i++)
        weights[i] = nm_connection_strategies[i].weight;
    return nm_rng_weighted(&work->rng, weights, NM_CONNECTION_STRATEGIES);
}

/* What one client sends may do its harm where another gets it. */
static bool change_a_message(struct nm_work *work, struct company *company,
                             struct nm_mutation *mutation, size_t at)
{
    if (at >= mutation->test.steps.count)
        return false;
    mutation->focus = at;
    mutation->owns_focus = false;
    const struct nm_step *step = &mutation->test.steps.items[mutation->focus];
    if (step->act != NM_ACT_SEND)
        return false;
    unsigned levels =
        work->job.campaign->method.parts & NM_PART_LEVELS & ~(1U << NM_LEVEL_SEQUENCE);
    nm_strategy_shares(step, levels, company->shares);
    const struct nm_strategy *strategy =
        nm_strategy_at(nm_rng_weighted(&work->rng, company->shares, nm_strategy_count()));
    return strategy != NULL && nm_mutate(mutation, strategy);
}

static void start_from(struct nm_mutation *mutation, const struct nm_case *start)
{
    size_t most = nm_case_has_company(start) ? NM_MAX_MUTATED_STEPS : LONGEST_START;
    for (size_t i = 0; i < NM_MIN(start->steps.count, most); i++)
        nm_case_insert(mutation->arena, &mutation->test, i, start->steps.items[i]);
}

static size_t any_step(const struct nm_mutation *mutation)
{
    return nm_rng_below(mutation->mutator->rng, mutation->test.steps.count);
}

/* Each of the next three makes a test, and gives what to credit; or NULL where none came of it. */

static struct nm_yield *rearrange(struct nm_stage *stage, struct nm_mutation *mutation,
                                  size_t first)
{
    struct nm_work *work = stage->work;
    struct company *company = stage->state;
    if (!nm_mutate(mutation, &nm_connection_strategies[first]))
        return NULL;
    while (nm_rng_one_in(&work->rng, 2))
        nm_mutate(mutation, &nm_connection_strategies[draw(work)]);
    if (nm_rng_one_in(&work->rng, 8))
        change_a_message(work, company, mutation, any_step(mutation));
    return &company->yields[first];
}

static struct nm_yield *vary_meeting(struct nm_stage *stage, struct nm_mutation *mutation)
{
    struct nm_work *work = stage->work;
    struct company *company = stage->state;
    const struct meeting *meeting =
        &company->meetings.items[nm_rng_below(&work->rng, company->meetings.count)];
    start_from(mutation, &meeting->test);
    if (nm_rng_one_in(&work->rng, 3))
        return rearrange(stage, mutation, nm_rng_one_in(&work->rng, 3) ? draw(work) : NM_OUTLIVE);
    return change_a_message(work, company, mutation, mutation->test.steps.count - 1) ? &stage->yield
                                                                                     : NULL;
}

static struct nm_yield *mutate(struct nm_stage *stage, struct nm_mutation *mutation)
{
    struct nm_work *work = stage->work;
    struct company *company = stage->state;
    if (company->meetings.count > 0 && nm_rng_one_in(&work->rng, 2))
        return vary_meeting(stage, mutation);
    start_from(mutation, choose(work, company)->steps);
    if (nm_case_has_transfer(&mutation->test) && nm_rng_one_in(&work->rng, 2))
        return rearrange(stage, mutation, NM_DISTURB_TRANSFER);
    if (!nm_case_has_company(&mutation->test))
        return rearrange(stage, mutation,
                         nm_rng_one_in(&work->rng, 6) ? draw(work) : NM_ADD_CLIENT);
    if (!nm_rng_one_in(&work->rng, 4))
        return rearrange(stage, mutation, draw(work));
    return change_a_message(work, company, mutation, any_step(mutation)) ? &stage->yield : NULL;
}

static enum nm_status run_one(struct nm_stage *stage, bool *ran, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct company *company = stage->state;
    nm_arena_reset(&work->scratch);
    struct nm_mutation mutation = { &work->mutator, &work->scratch, { work->protocol } };
    struct nm_yield *source = mutate(stage, &mutation);
    *ran = source != NULL && nm_case_has_company(&mutation.test);
    if (!*ran)
        return NM_OK;
    company->test = &mutation.test;
    struct nm_trial trial = {
        &mutation.test,
        .focus = mutation.focus,
        .source = source,
        .look = look,
        .context = company,
        .on_shared_server = nm_runner_may_share(&work->runner) &&
                            nm_budget_allows(&company->running_server, company->cost),
    };
    struct nm_trial_result result;
    NM_TRY(nm_work_test(work, &trial, &result, err));
    company->cost += result.cost;
    company->running_server.spent += trial.on_shared_server ? result.cost : 0;
    return NM_OK;
}

/* Snapshots that were asked for with --tests must repeat exactly, which the running server that
 * some of these tests fall back on does not. */
static bool has_server(const struct nm_runner *runner)
{
    const struct nm_campaign *campaign = runner->job->campaign;
    return !runner->main.traits->saves ||
           ((campaign->chooses_executor || campaign->tests == 0) && !runner->shared_failed &&
            (runner->shared.player != NULL || nm_runner_can_afford_a_start(runner)));
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    for (unsigned misses = 0; misses < MOST_DRAWS && has_server(&work->runner);) {
        stage->budget.percent = share_of(stage->state);
        if (!nm_stage_may_go_on(stage))
            break;
        bool ran;
        NM_TRY(run_one(stage, &ran, err));
        misses = ran ? 0 : misses + 1;
    }
    return NM_OK;
}

static void open_company(struct nm_stage *stage)
{
    struct nm_work *work = stage->work;
    struct company *company = stage->state;
    company->work = work;
    company->running_server.percent = PERCENT_ON_RUNNING_SERVER;
    company->shares = NM_NEW(&work->job.arena, double, nm_strategy_count());
    for (size_t i = 0; i < NM_CONNECTION_STRATEGIES; i++)
        NM_PUSH(work->sources,
                (struct nm_test_source){ nm_connection_strategies[i].name, &company->yields[i] });
}

static void close_company(struct nm_stage *stage)
{
    free(((struct company *)stage->state)->entries.items);
}

const struct nm_stage_kind nm_company_stage = {
    "connections",
    .parts = NM_PART_CONNECTIONS | 1U << NM_LEVEL_SEQUENCE,
    .percent = PERCENT_SIDE_BY_SIDE,
    .state_size = sizeof(struct company),
    .open = open_company,
    .run = run,
    .close = close_company,
};
