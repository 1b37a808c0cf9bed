/* Random mutations: choose a place, then mutate and run many tests that share its prefix. */
#include "engine/stages/stage.h"
#include "plan/test_file.h"

enum {
    FIRST_TESTS = 160, /* a snapshot costs about as much as half of these */
    MOST_TESTS = 640,
    TESTS_TO_GROW = 200, /* in the campaign, for each test that a batch gains */
    LEAST_TESTS = 8,
    /* So that a slow place cannot take the time of many others. It grows with the campaign, since
     * a snapshot of a large server takes some 5 ms to save and to warm. */
    FIRST_BATCH_COST = 30000,
    MOST_BATCH_COST = 120000,
    COST_TO_GROW = 200,
    MOST_OVERRUN = 4, /* times that cost, for the sake of the least number of tests */
    MOST_DRAWS = 64,  /* for one test, of strategies that do not apply or cases that are filtered */
};

static const char test_file_blob[] = "testfile.xml";

/* What follows the mutated message mostly repeats what was seen, so it is mostly left out. It gets
 * less still where it is dear, as when it has a mail delivered. */
static const struct {
    size_t length;
    double weight;
} suffixes[] = { { 0, 3 }, { 1, 2 }, { 2, 1 }, { NM_MAX_MUTATED_STEPS, 2 } };

struct havoc {
    struct nm_yield suffix_yields[NM_COUNT(suffixes)];
    double suffix_shares[NM_COUNT(suffixes)];
    struct nm_yield *yields; /* by strategy, as are the shares */
    double *shares;
    struct nm_filter *filter;       /* or NULL */
    struct nm_buffer before, after; /* a message's bytes, for the filter */
    unsigned barren_batches;        /* in a row, that gave no test */
};

struct batch {
    struct nm_work *work;
    struct havoc *havoc;
    struct nm_place place;
    const struct nm_case *original;
    bool on_shared_server;
    size_t left;             /* tests, at most */
    size_t suffix;           /* of the test that is being made */
    struct nm_change change; /* likewise, for the filter */
};

static struct nm_mutation start_mutation(struct batch *batch)
{
    struct nm_work *work = batch->work;
    batch->suffix =
        nm_job_has(&work->job, NM_PART_STACKING)
            ? nm_rng_weighted(&work->rng, batch->havoc->suffix_shares, NM_COUNT(suffixes))
            : NM_COUNT(suffixes) - 1;
    size_t step = batch->place.step;
    size_t end = step + 1 + suffixes[batch->suffix].length;
    size_t count = NM_MIN(batch->original->steps.count, end);
    nm_arena_reset(&work->scratch);
    struct nm_mutation mutation = {
        &work->mutator, &work->scratch, { work->protocol }, step, step
    };
    mutation.test.steps.capacity = count + 4;
    mutation.test.steps.items =
        NM_NEW(&work->scratch, struct nm_step, mutation.test.steps.capacity);
    mutation.test.steps.count = count;
    memcpy(mutation.test.steps.items, batch->original->steps.items, count * sizeof(struct nm_step));
    return mutation;
}

static size_t draw_strategy(const struct batch *batch)
{
    return nm_rng_weighted(&batch->work->rng, batch->havoc->shares, nm_strategy_count());
}

static void focus_bytes(const struct nm_mutation *mutation, struct nm_buffer *out)
{
    nm_buffer_clear(out);
    if (mutation->focus < mutation->test.steps.count)
        nm_node_write(mutation->test.steps.items[mutation->focus].root, out);
}

/* The other levels break one thing on purpose, and a refusal is what they test. */
static bool is_filtered(const struct havoc *havoc, const struct nm_strategy *strategy)
{
    return havoc->filter != NULL && strategy->level == NM_LEVEL_BYTES;
}

static bool mutate(struct batch *batch, struct nm_mutation *mutation,
                   const struct nm_strategy *strategy)
{
    struct nm_work *work = batch->work;
    struct havoc *havoc = batch->havoc;
    bool stacks = nm_job_has(&work->job, NM_PART_STACKING);
    bool may_insert = nm_job_has(&work->job, 1U << NM_LEVEL_SEQUENCE);
    /* So that every message gets mutated in every state, and not only where one was kept. */
    if (strategy->level != NM_LEVEL_SEQUENCE && may_insert &&
        (mutation->focus == mutation->test.steps.count || (stacks && nm_rng_one_in(&work->rng, 6))))
        nm_mutation_insert_any(mutation);
    if (is_filtered(havoc, strategy)) {
        focus_bytes(mutation, &havoc->before);
        if (mutation->focus < mutation->test.steps.count)
            batch->change.type = mutation->test.steps.items[mutation->focus].message->index;
        if (!nm_mutate(mutation, strategy))
            return false;
        focus_bytes(mutation, &havoc->after);
        batch->change.original = nm_buffer_span(&havoc->before);
        batch->change.mutated = nm_buffer_span(&havoc->after);
        bool drops = nm_filter_should_drop(havoc->filter, &batch->change);
        work->job.stats.filtered += drops;
        return !drops;
    }
    if (!nm_mutate(mutation, strategy))
        return false;
    while (stacks && nm_rng_one_in(&work->rng, 4))
        nm_mutate(mutation, nm_strategy_at(draw_strategy(batch)));
    return true;
}

static enum nm_status run_test(const struct batch *batch, const struct nm_mutation *mutation,
                               size_t strategy, struct nm_error *err)
{
    struct nm_work *work = batch->work;
    struct havoc *havoc = batch->havoc;
    struct nm_trial trial = {
        .test = &mutation->test,
        .prefix = batch->place.step,
        .more_to_come = batch->left,
        .focus = mutation->focus,
        .gives_up = nm_job_has(&work->job, NM_PART_STACKING) && !nm_rng_one_in(&work->rng, 4),
        .is_one_of_many = nm_job_has(&work->job, NM_PART_STACKING),
        .on_shared_server = batch->on_shared_server,
        .source = &havoc->yields[strategy],
    };
    struct nm_trial_result result;
    NM_TRY(nm_work_test(work, &trial, &result, err));
    nm_schedule_record(work->schedule, batch->place, result.message, result.cost, result.gain);
    if (batch->on_shared_server)
        work->runner.sharing.spent += result.cost;
    else
        nm_yield_record(&havoc->suffix_yields[batch->suffix], result.cost, result.gain);
    if (is_filtered(havoc, nm_strategy_at(strategy)))
        nm_filter_observe(havoc->filter, &batch->change,
                          (struct nm_filter_verdict){ result.invalid, result.cost,
                                                      result.gain >= nm_code_feedback.gain });
    return NM_OK;
}

/* Leaves *ran false when nothing can be made of this place. */
static enum nm_status run_one(struct batch *batch, bool *ran, struct nm_error *err)
{
    *ran = false;
    for (size_t draws = 0; draws < MOST_DRAWS; draws++) {
        size_t strategy = draw_strategy(batch);
        if (strategy == nm_strategy_count())
            break;
        struct nm_mutation mutation = start_mutation(batch);
        if (mutate(batch, &mutation, nm_strategy_at(strategy))) {
            *ran = true;
            return run_test(batch, &mutation, strategy, err);
        }
    }
    return NM_OK;
}

static void share_out_strategies(const struct batch *batch)
{
    struct nm_work *work = batch->work;
    struct havoc *havoc = batch->havoc;
    size_t step = NM_MIN(batch->place.step, batch->original->steps.count - 1);
    nm_strategy_shares(&batch->original->steps.items[step],
                       work->job.campaign->method.parts & NM_PART_LEVELS, havoc->shares);
    for (size_t i = 0; i < NM_COUNT(suffixes); i++)
        havoc->suffix_shares[i] = suffixes[i].weight;
    if (!nm_job_has(&work->job, NM_PART_YIELD))
        return;
    nm_yield_weigh(havoc->yields, havoc->shares, nm_strategy_count());
    nm_yield_weigh(havoc->suffix_yields, havoc->suffix_shares, NM_COUNT(suffixes));
}

/* Cases with company cannot be saved midway, and have a stage and a share of their own. Most
 * mutations of a case that harms the server only hit the same fault again. */
static struct nm_place choose_place(struct nm_work *work)
{
    enum { MOST_CHOICES = 8, HARMFUL_ONE_IN = 8 };
    struct nm_schedule *schedule = work->schedule;
    for (size_t choices = 1;; choices++) {
        struct nm_place place =
            nm_schedule_choose(schedule, work->job.campaign->method.chooser, &work->rng);
        const struct nm_entry *entry = &schedule->corpus.entries.items[place.entry];
        bool is_passed_over = nm_case_has_company(entry->steps) ||
                              (entry->harms && !nm_rng_one_in(&work->rng, HARMFUL_ONE_IN));
        if (choices == MOST_CHOICES || !is_passed_over)
            return place;
    }
}

static void begin_filtering(struct batch *batch, const struct nm_entry *entry)
{
    const struct nm_schedule *schedule = batch->work->schedule;
    for (size_t i = 0; i < NM_MIN(batch->place.step, entry->length); i++) {
        const char *reply = schedule->machine.states.items[entry->visits[i].to].name;
        batch->change.state = nm_span_hash(nm_span_of_text(reply), 0);
        batch->change.prefix =
            nm_mix(nm_mix(batch->change.prefix, entry->visits[i].message), batch->change.state);
    }
    nm_filter_begin_batch(batch->havoc->filter);
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct havoc *havoc = stage->state;
    struct nm_schedule *schedule = work->schedule;
    struct batch batch = { work, havoc, choose_place(work) };
    struct nm_entry *entry = &schedule->corpus.entries.items[batch.place.entry];
    batch.original = entry->steps;
    work->job.stats.imported_used += entry->imported;
    entry->imported = false;
    batch.on_shared_server = nm_runner_may_share(&work->runner) &&
                             nm_budget_allows(&work->runner.sharing, work->runner.cost);
    share_out_strategies(&batch);

    /* A batch pays for saving its prefix. With nothing to save, more variety is free. */
    bool saves = work->runner.main.traits->saves && !batch.on_shared_server;
    size_t most = saves ? NM_MIN(FIRST_TESTS + work->job.stats.tests / TESTS_TO_GROW, MOST_TESTS)
                        : LEAST_TESTS;
    uint64_t growth = saves ? work->runner.cost / COST_TO_GROW : 0;
    uint64_t began = work->runner.cost;
    uint64_t allowed = NM_MIN(FIRST_BATCH_COST + growth, MOST_BATCH_COST);
    if (havoc->filter != NULL)
        begin_filtering(&batch, entry);
    bool ran = true;
    for (size_t i = 0; i < most && ran && !nm_work_is_done(work); i++) {
        batch.left = most - i - 1;
        NM_TRY(run_one(&batch, &ran, err));
        if (work->runner.cost - began >= allowed * (i + 1 < LEAST_TESTS ? MOST_OVERRUN : 1))
            break;
        if (havoc->filter != NULL && nm_filter_ends_batch(havoc->filter))
            break;
    }
    havoc->barren_batches = ran ? 0 : havoc->barren_batches + 1;
    if (havoc->barren_batches > 10000)
        return nm_fail(err, NM_BAD_INPUT,
                       "the messages have nothing that the chosen levels can mutate");
    return NM_OK;
}

static void load(struct nm_stage *stage)
{
    struct nm_work *work = stage->work;
    struct havoc *havoc = stage->state;
    struct nm_buffer *blob = &work->bytes;
    struct nm_error err;
    nm_buffer_clear(blob);
    if (havoc->filter != NULL &&
        nm_worker_load_blob(work->job.worker, nm_filter_file_name(havoc->filter), blob) &&
        nm_filter_load(havoc->filter, nm_buffer_span(blob), &err) != NM_OK)
        nm_job_warn(&work->job, "%s is passed over: %s", nm_filter_file_name(havoc->filter),
                    err.text);
    nm_buffer_clear(blob);
    if (nm_worker_load_blob(work->job.worker, test_file_blob, blob) &&
        nm_test_file_read(&work->schedule->selector, &work->schedule->machine, nm_buffer_span(blob),
                          &err) != NM_OK)
        nm_job_warn(&work->job, "%s is passed over: %s", test_file_blob, err.text);
}

static enum nm_status save(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    const struct havoc *havoc = stage->state;
    struct nm_schedule *schedule = work->schedule;
    struct nm_buffer *blob = &work->bytes;
    if (havoc->filter != NULL) {
        nm_buffer_clear(blob);
        nm_filter_save(havoc->filter, blob);
        NM_TRY(nm_worker_save_blob(work->job.worker, nm_filter_file_name(havoc->filter),
                                   nm_buffer_span(blob), err));
    }
    if (schedule->selector.selections == 0)
        return NM_OK;
    nm_buffer_clear(blob);
    nm_test_file_write(&schedule->selector, &schedule->corpus, &schedule->machine, blob);
    return nm_worker_save_blob(work->job.worker, test_file_blob, nm_buffer_span(blob), err);
}

static void open_havoc(struct nm_stage *stage)
{
    struct nm_work *work = stage->work;
    struct havoc *havoc = stage->state;
    havoc->yields = NM_NEW(&work->job.arena, struct nm_yield, nm_strategy_count());
    havoc->shares = NM_NEW(&work->job.arena, double, nm_strategy_count());
    for (size_t i = 0; i < nm_strategy_count(); i++)
        NM_PUSH(work->sources,
                (struct nm_test_source){ nm_strategy_at(i)->name, &havoc->yields[i] });
    if (work->job.campaign->filters) {
        struct nm_filter_options options = work->job.campaign->filter;
        options.seed = nm_rng_next(&work->rng);
        havoc->filter = nm_filter_new(options);
    }
    load(stage);
}

static void age(struct nm_stage *stage)
{
    struct havoc *havoc = stage->state;
    nm_schedule_age(stage->work->schedule);
    nm_yield_age(havoc->yields, nm_strategy_count());
    nm_yield_age(havoc->suffix_yields, NM_COUNT(suffixes));
    if (havoc->filter != NULL)
        nm_filter_age(havoc->filter);
}

static void close_havoc(struct nm_stage *stage)
{
    struct havoc *havoc = stage->state;
    if (havoc->filter != NULL)
        nm_filter_free(havoc->filter);
    nm_buffer_free(&havoc->before);
    nm_buffer_free(&havoc->after);
}

const struct nm_stage_kind nm_havoc_stage = {
    "havoc",
    .state_size = sizeof(struct havoc),
    .open = open_havoc,
    .run = run,
    .age = age,
    .save = save,
    .close = close_havoc,
};
