/* Every test has the heap guard's canaries, and the runner gives a share of them fences. What
 * neither shows is looked for here, in each kept case and a sample of the tests, on a server of the
 * stage's own: misuse of the blocks that are older than a snapshot, heap bytes in replies, and
 * leaks. */
#include "base/clock.h"
#include "base/log.h"
#include "engine/stages/stage.h"
#include "triage/fillings.h"
#include "triage/leak_row.h"

enum {
    /* Of the cost of the tests, and on top of it. With the fences and the canaries, the guard then
     * takes under a fifth of the time. */
    OWN_SERVER_PERCENT = 4,
    MOST_SAMPLES = 16, /* about what one round's share pays for */
    FILLINGS = 4,
    PROLONGED_SECONDS = 1, /* a finding gets longer, when it is confirmed */
};

struct samples {
    size_t count;
    struct nm_case cases[MOST_SAMPLES];
    struct nm_arena arena;
};

struct heap_stage {
    struct nm_stage *stage;
    enum nm_allocator allocator;
    bool is_off;
    struct nm_instance own;
    struct nm_budget budget;
    uint64_t starts, examined;

    size_t next_fenced, next_by_merit[NM_MERIT_VALID + 1]; /* in the corpus */
    struct samples random, showing_filling;
    struct samples leaking; /* these wait until it is known what valid sessions lose too */
    uint64_t tests_seen;
    struct nm_map sightings;   /* by message: how many of its replies have held the filling */
    struct nm_map descriptors; /* by site: whether its descriptors are lost */

    const struct nm_trial *trial; /* that is being examined */
    struct nm_run run;
    struct nm_filled_runs replies;
    struct nm_arena arena;
};

/* Sampling */

static void add_sample(struct samples *samples, const struct nm_case *test, size_t steps)
{
    if (samples->count == MOST_SAMPLES || steps == 0)
        return;
    if (samples->count == 0)
        nm_arena_reset(&samples->arena);
    struct nm_case sent = *test;
    sent.steps.count = NM_MIN(sent.steps.count, steps);
    samples->cases[samples->count++] = nm_case_copy(&samples->arena, &sent);
}

static uint64_t key_of(const struct nm_message *message)
{
    return message != NULL ? message->index + 2 : 1;
}

static void look_on(void *context, const struct nm_trial *trial, const struct nm_run *run)
{
    enum { SPACING = 37 }; /* a batch's tests are alike, and this is no batch's size */
    struct heap_stage *heap = context;
    if (run->result.outcome != NM_OUTCOME_FINISHED)
        return;
    const struct nm_event *reply = nm_reply_with_filling(run);
    uint64_t seen = reply != NULL ? ++*nm_map_at(&heap->sightings, key_of(reply->message)) : 0;
    if (seen > 0 && (seen & (seen - 1)) == 0)
        add_sample(&heap->showing_filling, trial->test, run->turn_count);
    else if (++heap->tests_seen % SPACING == 0)
        add_sample(&heap->random, trial->test, run->turn_count);
}

/* Examining one case */

static enum nm_status play(struct heap_stage *heap, struct nm_heap_request request,
                           struct nm_error *err)
{
    struct nm_play_options options = { .heap = &request, .seed = heap->examined };
    request.watch.is_thorough = true;
    NM_TRY(nm_instance_play(&heap->own, heap->trial->test, &options, &heap->run, err));
    heap->budget.spent += heap->run.result.cost;
    return NM_OK;
}

static enum nm_status play_in_row(void *context, enum nm_leak_step step,
                                  const struct nm_result **result, struct nm_error *err)
{
    struct heap_stage *heap = context;
    *result = &heap->run.result;
    return play(heap, (struct nm_heap_request){ .leaks = step }, err);
}

static void report(struct heap_stage *heap)
{
    nm_runner_report(&heap->stage->work->runner, &heap->own, heap->trial, &heap->run);
}

/* The first two runs have fences too. The next two are made only if those differ. */
static enum nm_status compare_fillings(struct heap_stage *heap, size_t *played,
                                       struct nm_error *err)
{
    static const enum nm_fence fences[FILLINGS] = { NM_FENCE_AT_END, NM_FENCE_AT_START };
    struct nm_filled_place place = { 0 };
    nm_filled_runs_clear(&heap->replies);
    const struct nm_event *reply = NULL;
    for (bool differs = true; differs && *played < FILLINGS;) {
        struct nm_heap_watch watch = { fences[*played],
                                       .other_to = nm_has_other_filling(*played) ? UINT32_MAX : 0 };
        NM_TRY(play(heap,
                    (struct nm_heap_request){ watch, *played ? NM_LEAKS_AGAIN : NM_LEAKS_FIRST },
                    err));
        report(heap);
        if (heap->run.result.outcome != NM_OUTCOME_FINISHED)
            return NM_OK;
        nm_filled_runs_add(&heap->replies, &heap->run);
        differs = ++*played == 1 || nm_filled_runs_differ(&heap->replies, &place);
        /* A block from the server's start has the usual filling in every run. */
        reply = nm_reply_with_filling(&heap->run);
    }
    if (place.count == 0 && reply == NULL)
        return NM_OK;
    if (place.count == 0)
        place.message = reply->message;
    struct nm_run suspect = heap->run;
    nm_add_filling_fault(&suspect, &place, (struct nm_fault){ nm_scramble(key_of(place.message)) },
                         &heap->arena);
    nm_runner_report(&heap->stage->work->runner, &heap->own, heap->trial, &suspect);
    return NM_OK;
}

/* Leaves out the descriptors that are known not to be lost. True when others have yet to be tried:
 * those count as not lost, until a longer row shows them again. */
static bool sift_descriptors(struct heap_stage *heap, bool is_prolonged)
{
    enum verdict { UNTRIED, BOUNDED, LOST };
    struct nm_result *result = &heap->run.result;
    struct nm_fault *kept = NM_NEW(&heap->arena, struct nm_fault, result->later_fault_count);
    size_t count = 0;
    bool has_untried = false;
    for (size_t i = 0; i < result->later_fault_count; i++) {
        const struct nm_fault *fault = &result->later_faults[i];
        uint64_t *verdict = nm_map_at(&heap->descriptors, fault->site);
        if (nm_is_descriptor_leak(fault) && is_prolonged)
            *verdict = LOST;
        if (!nm_is_descriptor_leak(fault) || *verdict == LOST) {
            kept[count++] = *fault;
        } else if (*verdict == UNTRIED) {
            *verdict = BOUNDED;
            has_untried = true;
        }
    }
    result->later_faults = kept;
    result->later_fault_count = count;
    return has_untried;
}

static bool has_valid_left(const struct heap_stage *heap)
{
    const struct nm_corpus *corpus = &heap->stage->work->schedule->corpus;
    for (size_t i = heap->next_by_merit[NM_MERIT_VALID]; i < corpus->entries.count; i++)
        if (corpus->entries.items[i].merit == NM_MERIT_VALID)
            return true;
    return false;
}

static bool shows_new_leak(const struct heap_stage *heap)
{
    struct nm_symptoms symptoms;
    nm_symptoms_of(&heap->run, &symptoms);
    for (size_t i = 0; i < symptoms.count; i++)
        if (symptoms.items[i].kind == NM_RESOURCE &&
            !nm_triage_is_excused(&heap->stage->work->runner.triage, &symptoms.items[i]))
            return true;
    return false;
}

static enum nm_status look_for_leaks(struct heap_stage *heap, size_t played, struct nm_error *err)
{
    NM_TRY(nm_leak_row_finish(play_in_row, heap, played, err));
    if (!heap->trial->is_valid && shows_new_leak(heap) && has_valid_left(heap)) {
        add_sample(&heap->leaking, heap->trial->test, SIZE_MAX);
        return NM_OK;
    }
    bool has_untried = sift_descriptors(heap, false);
    report(heap);
    if (!has_untried)
        return NM_OK;
    /* With --tests, nothing may depend on the clock. */
    bool is_timed = heap->stage->work->runner.server.times_cost;
    NM_TRY(nm_leak_row_prolong(play_in_row, heap, is_timed ? PROLONGED_SECONDS : 0, err));
    sift_descriptors(heap, true);
    report(heap);
    nm_instance_close(&heap->own); /* its clock is wrong now */
    return NM_OK;
}

/* It is started afresh often enough for its whole history to be known. */
static enum nm_status start_own_server(struct heap_stage *heap, struct nm_error *err)
{
    struct nm_runner *runner = &heap->stage->work->runner;
    if (heap->own.player != NULL && heap->own.sessions + NM_LEAK_SESSIONS < NM_INSTANCE_MEMORY)
        return NM_OK;
    struct nm_player_config config = runner->server;
    config.target.coverage = NULL;
    /* The blocks of its start keep their fence, so the sides take turns. */
    config.target.heap.watch.fence = heap->starts++ % 4 == 3 ? NM_FENCE_AT_START : NM_FENCE_AT_END;
    config.target.heap.is_required = true;
    double began = nm_clock_seconds();
    NM_TRY(nm_instance_open(&heap->own, config, NM_EXECUTOR_REUSE, err));
    if (config.times_cost)
        heap->budget.spent += (uint64_t)((nm_clock_seconds() - began) * 1e6);
    return NM_OK;
}

static enum nm_status examine(struct heap_stage *heap, const struct nm_trial *trial,
                              struct nm_error *err)
{
    NM_TRY(start_own_server(heap, err));
    nm_arena_reset(&heap->arena);
    heap->trial = trial;
    heap->examined++;
    size_t played = 0;
    if (heap->allocator == NM_ALLOCATOR_GUARDED)
        NM_TRY(compare_fillings(heap, &played, err));
    if (heap->allocator != NM_ALLOCATOR_GUARDED || heap->run.result.may_leak)
        NM_TRY(look_for_leaks(heap, played, err));
    return NM_OK;
}

/* Choosing */

static const struct nm_case *next_kept(struct heap_stage *heap, enum nm_merit merit)
{
    const struct nm_corpus *corpus = &heap->stage->work->schedule->corpus;
    for (size_t *next = &heap->next_by_merit[merit]; *next < corpus->entries.count;) {
        const struct nm_entry *entry = &corpus->entries.items[(*next)++];
        if (entry->merit == merit)
            return entry->steps;
    }
    return NULL;
}

static const struct nm_case *next_sample(struct samples *samples)
{
    return samples->count > 0 ? &samples->cases[--samples->count] : NULL;
}

/* Of four turns, one is a valid session's and one a sample's, or a corpus that keeps growing would
 * leave them none. */
static bool choose(struct heap_stage *heap, struct nm_trial *trial)
{
    bool wants_valid = heap->leaking.count > 0 || heap->examined % 4 == 0;
    const struct nm_case *test = wants_valid ? next_kept(heap, NM_MERIT_VALID) : NULL;
    *trial = (struct nm_trial){ .is_valid = test != NULL };
    if (test == NULL)
        test = next_sample(&heap->leaking);
    if (test == NULL)
        test = next_sample(&heap->showing_filling);
    if (test == NULL && heap->examined % 4 == 2)
        test = next_sample(&heap->random);
    if (test == NULL)
        test = next_kept(heap, NM_MERIT_CODE);
    for (enum nm_merit merit = NM_MERIT_VALID; test == NULL && merit > NM_MERIT_NONE; merit--) {
        test = next_kept(heap, merit);
        trial->is_valid = test != NULL && merit == NM_MERIT_VALID;
    }
    trial->test = test != NULL ? test : next_sample(&heap->random);
    return trial->test != NULL;
}

/* From its start, so that the blocks of its prefix are fenced too. That is quick on a snapshot. */
static enum nm_status fence_kept_cases(struct heap_stage *heap, struct nm_error *err)
{
    struct nm_work *work = heap->stage->work;
    struct nm_runner *runner = &work->runner;
    const struct nm_corpus *corpus = &work->schedule->corpus;
    while (runner->may_fence && runner->main.traits->saves &&
           heap->next_fenced < 2 * corpus->entries.count && nm_stage_may_go_on(heap->stage)) {
        size_t turn = heap->next_fenced++;
        struct nm_heap_request request = { { turn % 2 ? NM_FENCE_AT_START : NM_FENCE_AT_END } };
        struct nm_run run;
        NM_TRY(nm_runner_chore(runner, corpus->entries.items[turn / 2].steps,
                               &(struct nm_play_options){ .heap = &request }, &run, err));
        NM_TRY(nm_work_settle(work, err));
    }
    return NM_OK;
}

static enum nm_status try_to_examine(struct heap_stage *heap, const struct nm_trial *trial,
                                     struct nm_error *err)
{
    struct nm_work *work = heap->stage->work;
    struct nm_error failure;
    heap->is_off = examine(heap, trial, &failure) != NM_OK;
    if (heap->is_off && !work->job.member->stop)
        nm_job_warn(&work->job,
                    "leaks and heap bytes in replies are not looked for, since a second server "
                    "does not run beside the first: %.*s",
                    (int)strcspn(failure.text, "\n"), failure.text);
    return nm_work_settle(work, err);
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct heap_stage *heap = stage->state;
    struct nm_work *work = stage->work;
    struct nm_trial trial;
    NM_TRY(fence_kept_cases(heap, err));
    while (!heap->is_off && nm_budget_allows(&heap->budget, work->runner.cost) &&
           !nm_work_is_done(work) &&
           (heap->own.player != NULL || nm_runner_can_afford_a_start(&work->runner)) &&
           choose(heap, &trial)) {
        NM_TRY(try_to_examine(heap, &trial, err));
    }
    return NM_OK;
}

/* A short campaign keeps cases faster than they are examined, so they get a moment more. */
static enum nm_status finish(struct nm_stage *stage, struct nm_error *err)
{
    static const double least_seconds = 0.2, most_seconds = 5, share = 0.1;
    struct heap_stage *heap = stage->state;
    const struct nm_job *job = &stage->work->job;
    double seconds = NM_MIN(NM_MAX(share * nm_job_seconds(job), least_seconds), most_seconds);
    double deadline = nm_clock_seconds() + seconds;
    struct nm_trial trial;
    heap->random.count = 0;
    while (!heap->is_off && !job->member->stop && nm_clock_seconds() < deadline &&
           (heap->own.player != NULL || stage->work->runner.start_seconds < seconds) &&
           choose(heap, &trial))
        NM_TRY(try_to_examine(heap, &trial, err));
    nm_instance_close(&heap->own);
    return NM_OK;
}

/* Beginning */

static void say_why_not(struct heap_stage *heap, const struct nm_shared_heap *shared)
{
    struct nm_job *job = &heap->stage->work->job;
    const char *file = shared->allocator_file;
    if (heap->allocator == NM_ALLOCATOR_OTHER)
        nm_job_warn(job,
                    "the heap guard steps aside, since %.*s has an allocator of its own; a build "
                    "with libc's, or with ASan, would show more faults",
                    (int)sizeof shared->allocator_file, *file != '\0' ? file : "the program");
    else if (job->member->index == 0 && job->member->deaths == 0)
        nm_note("the heap guard steps aside for %s",
                heap->allocator == NM_ALLOCATOR_SANITIZER  ? "the server's sanitizer"
                : heap->allocator == NM_ALLOCATOR_VALGRIND ? "Valgrind"
                                                           : "a server that does not use libc");
}

static enum nm_status begin(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    struct heap_stage *heap = stage->state;
    struct nm_runner *runner = &stage->work->runner;
    const struct nm_target_config *target = &runner->server.target;
    const struct nm_heap_link *link = nm_target_heap(nm_runner_target(runner));
    *heap = (struct heap_stage){ stage, .is_off = true, .budget = { OWN_SERVER_PERCENT } };
    if (link == NULL || !target->heap.is_wanted)
        return NM_OK;
    heap->allocator = link->shared->allocator;
    runner->may_fence = heap->allocator == NM_ALLOCATOR_GUARDED;
    if (!runner->may_fence)
        say_why_not(heap, link->shared);
    if (target->no_sandbox)
        nm_note("leaks and heap bytes in replies are not looked for: that takes a second server, "
                "and so a sandbox");
    heap->is_off = heap->allocator == NM_ALLOCATOR_UNKNOWN ||
                   heap->allocator == NM_ALLOCATOR_VALGRIND || target->no_sandbox;
    if (!heap->is_off) {
        runner->onlooker = look_on;
        runner->onlooker_context = heap;
    }
    return NM_OK;
}

static void close_heap(struct nm_stage *stage)
{
    struct heap_stage *heap = stage->state;
    nm_instance_close(&heap->own);
    nm_arena_free(&heap->random.arena);
    nm_arena_free(&heap->leaking.arena);
    nm_arena_free(&heap->showing_filling.arena);
    nm_map_free(&heap->sightings);
    nm_map_free(&heap->descriptors);
    nm_filled_runs_free(&heap->replies);
    nm_arena_free(&heap->arena);
}

/* The budget is for fencing kept cases, and is reached only at the start. */
const struct nm_stage_kind nm_heap_stage = {
    "heap",
    .percent = 2,
    .state_size = sizeof(struct heap_stage),
    .begin = begin,
    .run = run,
    .finish = finish,
    .close = close_heap,
};
