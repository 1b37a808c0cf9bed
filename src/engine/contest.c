#include "engine/contest.h"

#include "base/clock.h"

enum { MOST_PROBES = 12, LEAST_PROBES = 4, TIMED_ROUNDS = 3 };

/* Each probe costs a start. Past the second limit, even LEAST_PROBES is too many. */
enum { REFERENCE_SECONDS = 2, MOST_REFERENCE_SECONDS = 4 };

/* Each block of a traced probe costs a trap, so only the first few are compared by their code. */
enum { TRACED_PROBES = 4 };

/* Sessions a second. Nothing that makes real connections runs at twice this. */
static const double unbeatable_rate = 1000;

/* The share of a fast executor's blocks that `restart` must reach too. The reverse cannot hold:
 * only `restart` runs the code that accepts a connection. */
static const double least_overlap = 0.9;

struct probe {
    struct nm_case test;
    uint64_t behaviour;
    struct nm_map features;
    bool varies; /* even under `restart` */
};

struct contest {
    struct nm_runner *runner;
    struct nm_composer *composer;
    struct nm_player_config server;
    struct probe probes[MOST_PROBES];
    size_t count;
    struct nm_instance reference;
    struct nm_buffer reason;
    struct nm_arena arena;
};

static const struct nm_message *pick_enabled(const struct nm_protocol *protocol, struct nm_rng *rng)
{
    size_t index = nm_rng_below(rng, protocol->message_count);
    for (size_t left = protocol->message_count; left > 0 && !protocol->messages[index].enabled;
         left--)
        index = (index + 1) % protocol->message_count;
    return &protocol->messages[index];
}

/* Valid sessions, and in every other one a field emptied, for the server's error paths. */
static void make_probes(struct contest *contest)
{
    const struct nm_seeds *seeds = &contest->runner->job->campaign->seeds;
    struct nm_composer *composer = contest->composer;
    struct nm_rng rng = { 1 };
    for (size_t i = 0; i < MOST_PROBES; i++) {
        struct nm_case test;
        if (i < seeds->count && i < MOST_PROBES / 3 &&
            !nm_case_has_company(&seeds->items[i].test)) {
            test = nm_case_clone(&contest->arena, &seeds->items[i].test);
        } else {
            const struct nm_protocol *protocol = contest->server.protocol;
            nm_composer_begin(composer, &contest->arena, i % 3 == 2 ? &rng : NULL);
            if (!nm_compose_message(composer, pick_enabled(protocol, &rng)))
                continue;
            nm_compose_suffix(composer);
            test = nm_case_clone(&contest->arena, &composer->test);
        }
        if (test.steps.count == 0)
            continue;
        struct nm_node *root = test.steps.items[nm_rng_below(&rng, test.steps.count)].root;
        for (struct nm_node *node = root; i % 2 == 1 && node; node = nm_node_walk(root, node))
            if (nm_node_is_leaf(node) && node->type->head == NM_CONTENT && !node->type->derived &&
                node->type->kind == NM_BYTES && !nm_node_is_fixed(node))
                nm_node_set_bytes(&contest->arena, node, NM_SPAN(""));
        contest->probes[contest->count++].test = test;
    }
}

static enum nm_status play(struct contest *contest, struct nm_instance *instance,
                           const struct probe *probe, bool traces, struct nm_run *run,
                           struct nm_error *err)
{
    size_t prefix = probe->test.steps.count / 2;
    NM_TRY(nm_player_prepare(instance->player, &probe->test, prefix, err));
    if (traces)
        nm_target_trace(nm_player_target(instance->player));
    return nm_runner_elsewhere(contest->runner, instance, &probe->test,
                               &(struct nm_play_options){ .prefix = prefix }, run, err);
}

static uint64_t behaviour_of(const struct nm_run *run)
{
    return nm_mix(nm_run_replies_hash(run), run->result.outcome);
}

static enum nm_status take_reference(struct contest *contest, double *rate, struct nm_error *err)
{
    NM_TRY(nm_instance_open(&contest->reference, contest->server, NM_EXECUTOR_RESTART, err));
    double start = nm_clock_seconds();
    for (size_t i = 0; i < contest->count; i++) {
        struct probe *probe = &contest->probes[i];
        struct nm_run run;
        NM_TRY(play(contest, &contest->reference, probe, i < TRACED_PROBES, &run, err));
        probe->behaviour = behaviour_of(&run);
        for (size_t f = 0; f < run.result.feature_count; f++)
            nm_map_add(&probe->features, run.result.features[f]);
        double taken = nm_clock_seconds() - start;
        if (taken > (i + 1 >= LEAST_PROBES ? REFERENCE_SECONDS : MOST_REFERENCE_SECONDS))
            contest->count = i + 1;
    }
    *rate = (double)contest->count / (nm_clock_seconds() - start);
    return NM_OK;
}

/* Sets *objection, in the arena, unless the instance agrees with the reference. */
static enum nm_status compare(struct contest *contest, struct nm_instance *instance,
                              const char **objection, struct nm_error *err)
{
    size_t differing = 0, unfaithful = 0, features = 0, shared = 0;
    struct nm_arena *arena = &contest->arena;
    const char *cause = NULL;
    for (size_t i = 0; i < contest->count; i++) {
        struct probe *probe = &contest->probes[i];
        struct nm_run run;
        NM_TRY(play(contest, instance, probe, i < TRACED_PROBES, &run, err));
        if (run.result.outcome == NM_OUTCOME_UNFAITHFUL) {
            unfaithful++;
            cause = nm_arena_text(arena, run.result.fault.report);
            continue;
        }
        features += run.result.feature_count;
        for (size_t f = 0; f < run.result.feature_count; f++)
            shared += nm_map_find(&probe->features, run.result.features[f]) != NULL;
        if (behaviour_of(&run) == probe->behaviour || probe->varies)
            continue;
        NM_TRY(play(contest, &contest->reference, probe, false, &run, err));
        probe->varies = behaviour_of(&run) != probe->behaviour;
        differing += !probe->varies;
    }
    bool by_blocks = nm_coverage_source(contest->server.target.coverage) == NM_COVERAGE_BREAKPOINTS;
    /* A running server keeps state by design, and the alternative is far slower. */
    size_t tolerated = instance->traits->keeps_state ? contest->count / 4 : 0;
    if (differing > tolerated)
        *objection = nm_arena_format(arena, "other replies or outcomes in %zu of %zu", differing,
                                     contest->count);
    else if (unfaithful * 2 > contest->count)
        *objection = nm_arena_format(arena, "cannot run %zu of %zu sessions, as %s", unfaithful,
                                     contest->count, cause);
    else if (by_blocks && (double)shared < least_overlap * (double)features)
        *objection = nm_arena_format(arena, "only %zu of its %zu blocks agree", shared, features);
    return NM_OK;
}

/* Each case several times running, as in a batch. The best round counts: noise only slows. */
static enum nm_status time_instance(struct contest *contest, struct nm_instance *instance,
                                    double *rate, struct nm_error *err)
{
    double seconds = 0;
    size_t count = NM_MIN(contest->count, LEAST_PROBES);
    for (size_t i = 0; i < count; i++) {
        double best = 0;
        for (size_t round = 0; round < TIMED_ROUNDS; round++) {
            struct nm_run run;
            double start = nm_clock_seconds();
            NM_TRY(play(contest, instance, &contest->probes[i], false, &run, err));
            double taken = nm_clock_seconds() - start;
            best = round == 0 ? taken : NM_MIN(best, taken);
        }
        seconds += best;
    }
    *rate = (double)count / seconds;
    return NM_OK;
}

/* Gives 0 for an executor that is ruled out. */
static double audition(struct contest *contest, enum nm_executor_kind executor)
{
    struct nm_instance instance = { 0 };
    struct nm_error err;
    const char *objection = NULL;
    double rate = 0;
    enum nm_status status = nm_instance_open(&instance, contest->server, executor, &err);
    if (status == NM_OK)
        status = compare(contest, &instance, &objection, &err);
    if (status == NM_OK && objection == NULL)
        status = time_instance(contest, &instance, &rate, &err);
    nm_instance_close(&instance);
    if (status != NM_OK)
        objection =
            nm_arena_format(&contest->arena, "%.*s", (int)strcspn(err.text, "\n"), err.text);
    if (objection != NULL)
        nm_buffer_printf(&contest->reason, "%s: %s; ", nm_executor_traits(executor)->name,
                         objection);
    else
        nm_buffer_printf(&contest->reason, "%s agrees with restart, at %.0f sessions a second; ",
                         nm_executor_traits(executor)->name, rate);
    return objection != NULL ? 0 : rate;
}

static enum nm_status hold_contest(struct contest *contest, enum nm_executor_kind *winner,
                                   struct nm_error *err)
{
    make_probes(contest);
    double restart_rate, best = 0;
    NM_TRY(take_reference(contest, &restart_rate, err));
    *winner = NM_EXECUTOR_RESTART;
    for (enum nm_executor_kind next = NM_EXECUTOR_SNAPSHOT; next < NM_EXECUTOR_RESTART; next++) {
        /* A snapshot forks when it must, so a fork is never the faster of the two. */
        if (contest->count == 0 || contest->runner->job->member->stop || best >= unbeatable_rate ||
            (next == NM_EXECUTOR_FORK && *winner == NM_EXECUTOR_SNAPSHOT))
            continue;
        /* Saved sessions are apart from each other, which is worth some speed. */
        double rate = audition(contest, next);
        if (rate > 2 * best) {
            best = rate;
            *winner = next;
        }
    }
    nm_buffer_printf(&contest->reason, "restart runs %.*f", restart_rate < 10, restart_rate);
    return NM_OK;
}

enum nm_status nm_choose_executor(struct nm_runner *runner, struct nm_composer *composer,
                                  struct nm_error *err)
{
    enum nm_executor_kind executor = runner->server.target.executor;
    if (!runner->job->campaign->chooses_executor)
        return nm_runner_use(runner, executor, "as asked", err);

    /* With coverage of its own: the campaign's must hold only what its kept cases reach. */
    struct contest contest = { runner, composer, runner->server };
    contest.server.target.coverage = nm_coverage_new_beside(runner->seen->coverage);
    enum nm_status status = hold_contest(&contest, &executor, err);
    const char *reason = nm_arena_text(&runner->job->arena, nm_buffer_span(&contest.reason));
    nm_instance_close(&contest.reference);
    nm_coverage_free(contest.server.target.coverage);
    for (size_t i = 0; i < MOST_PROBES; i++)
        nm_map_free(&contest.probes[i].features);
    nm_buffer_free(&contest.reason);
    nm_arena_free(&contest.arena);
    NM_TRY(status);
    return nm_runner_use(runner, executor, reason, err);
}
