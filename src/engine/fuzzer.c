#include "engine/fuzzer.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/campaign/cores.h"
#include "plan/test_file.h"

enum {
    SAVE_SECONDS = 1,
    BLOB_SECONDS = 30,
    AGING_COST = 4000000, /* recent yields halve each time so much has been spent */
    RULE_BATCH_ONE_IN = 40,
};

static const double attend_seconds = 0.05;
static const char filter_blob[] = "filter.bin", test_file_blob[] = "testfile.xml";

bool nm_fuzzer_has(const struct nm_fuzzer *fuzzer, unsigned part)
{
    return (fuzzer->campaign->method.parts & part) != 0;
}

bool nm_fuzzer_can_afford(const struct nm_fuzzer *fuzzer, enum nm_chore chore)
{
    static const uint64_t percent[NM_CHORES] = {
        [NM_CHORE_TRIM] = 10,  [NM_CHORE_TRACE] = 3,  [NM_CHORE_COMPARE] = 15,
        [NM_CHORE_SWEEP] = 20, [NM_CHORE_IMPORT] = 3, [NM_CHORE_SHARED_STATE] = 2,
    };
    return fuzzer->chore_costs[chore] * 100 <= fuzzer->cost * percent[chore];
}

bool nm_fuzzer_may_share(const struct nm_fuzzer *fuzzer)
{
    return fuzzer->campaign->chooses_executor && fuzzer->main.executor <= NM_EXECUTOR_FORK &&
           nm_fuzzer_has(fuzzer, NM_PART_SHARED_STATE) &&
           (fuzzer->shared.player != NULL || nm_fuzzer_can_afford_a_start(fuzzer));
}

bool nm_fuzzer_can_afford_a_start(const struct nm_fuzzer *fuzzer)
{
    enum { SLOW_SECONDS = 1, STARTS_OF_TESTING = 10 };
    return fuzzer->start_seconds < SLOW_SECONDS ||
           (fuzzer->began > 0 &&
            nm_clock_seconds() - fuzzer->began > STARTS_OF_TESTING * fuzzer->start_seconds);
}

struct nm_yield *nm_fuzzer_stage(const struct nm_fuzzer *fuzzer, enum nm_stage stage)
{
    return &fuzzer->strategy_yields[nm_strategy_count() + stage];
}

void nm_fuzzer_start_clock(struct nm_fuzzer *fuzzer)
{
    if (fuzzer->began == 0)
        fuzzer->began = nm_clock_seconds();
    if (fuzzer->member->began == 0)
        fuzzer->member->began = fuzzer->began;
}

bool nm_fuzzer_is_done(const struct nm_fuzzer *fuzzer)
{
    const struct nm_campaign *campaign = fuzzer->campaign;
    const struct nm_pool_member *member = fuzzer->member;
    if (member->stop)
        return true;
    if (member->began == 0)
        return false;
    uint64_t own_tests =
        (campaign->tests + campaign->workers - 1 - member->index) / campaign->workers;
    return (campaign->tests > 0 && member->tests >= own_tests) ||
           (campaign->seconds > 0 && nm_clock_seconds() - member->began >= campaign->seconds);
}

static void load_blobs(struct nm_fuzzer *fuzzer)
{
    struct nm_buffer blob = { 0 };
    struct nm_error err;
    if (fuzzer->filter != NULL && nm_worker_load_blob(fuzzer->worker, filter_blob, &blob) &&
        nm_filter_load(fuzzer->filter, nm_buffer_span(&blob), &err) != NM_OK)
        nm_fuzzer_warn(fuzzer, "%s is passed over: %s", filter_blob, err.text);
    nm_buffer_clear(&blob);
    if (nm_worker_load_blob(fuzzer->worker, test_file_blob, &blob) &&
        nm_test_file_read(&fuzzer->schedule->selector, &fuzzer->schedule->machine,
                          nm_buffer_span(&blob), &err) != NM_OK)
        nm_fuzzer_warn(fuzzer, "%s is passed over: %s", test_file_blob, err.text);
    nm_buffer_free(&blob);
}

static enum nm_status save_blobs(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    struct nm_schedule *schedule = fuzzer->schedule;
    struct nm_buffer *blob = &fuzzer->after;
    if (fuzzer->filter != NULL) {
        nm_buffer_clear(blob);
        nm_filter_save(fuzzer->filter, blob);
        NM_TRY(nm_worker_save_blob(fuzzer->worker, filter_blob, nm_buffer_span(blob), err));
    }
    if (schedule->selector.selections == 0)
        return NM_OK;
    nm_buffer_clear(blob);
    nm_test_file_write(&schedule->selector, &schedule->corpus, &schedule->machine, blob);
    return nm_worker_save_blob(fuzzer->worker, test_file_blob, nm_buffer_span(blob), err);
}

enum nm_status nm_fuzzer_settle(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    NM_TRY(nm_keep_novelties(fuzzer, err));
    double now = nm_clock_seconds();
    if (now - fuzzer->attended_at > attend_seconds) {
        fuzzer->attended_at = now;
        NM_TRY(nm_triage_attend(&fuzzer->triage, err));
    }
    if (fuzzer->began == 0 || now - fuzzer->saved_at < SAVE_SECONDS)
        return NM_OK;
    fuzzer->saved_at = now;
    NM_TRY(nm_sync(fuzzer, err));
    /* Often at first, when there is most to lose. */
    if (now - fuzzer->blobs_saved_at >= NM_MIN(BLOB_SECONDS, (now - fuzzer->began) / 2)) {
        fuzzer->blobs_saved_at = now;
        NM_TRY(save_blobs(fuzzer, err));
    }
    return nm_save_figures(fuzzer, false, err);
}

static const struct nm_case *find_donor(void *context, const struct nm_message *message,
                                        size_t *step)
{
    struct nm_fuzzer *fuzzer = context;
    const struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    struct nm_place place;
    if (!nm_corpus_pick(corpus, (uint32_t)message->index, &fuzzer->rng, &place))
        return NULL;
    *step = place.step;
    return corpus->entries.items[place.entry].steps;
}

static void prepare_choices(struct nm_fuzzer *fuzzer)
{
    const struct nm_campaign *campaign = fuzzer->campaign;
    const struct nm_protocol *protocol = fuzzer->protocol;
    struct nm_schedule *schedule = fuzzer->schedule = nm_schedule_new(protocol->message_count + 1);
    schedule->selector.states_by = campaign->states_by;
    schedule->selector.sequences_by = campaign->sequences_by;
    for (size_t i = 0; i < protocol->message_count; i++)
        schedule->message_weights[i] =
            protocol->messages[i].enabled ? protocol->messages[i].weight : 0;
    schedule->message_weights[protocol->unknown->index] = 1;

    fuzzer->mutator =
        (struct nm_mutator){ protocol, &fuzzer->rng, schedule->message_shares, find_donor, fuzzer };
    nm_mutator_init(&fuzzer->mutator);
    for (size_t i = 0; i < campaign->dictionary->list.count; i++)
        nm_words_add(&fuzzer->mutator.words[NM_WORDS_DICTIONARY],
                     campaign->dictionary->list.items[i]);
    nm_composer_init(&fuzzer->composer, protocol);
    if (campaign->filters) {
        struct nm_filter_options options = campaign->filter;
        options.seed = nm_rng_next(&fuzzer->rng);
        fuzzer->filter = nm_filter_new(options);
    }

    struct nm_arena *arena = &fuzzer->arena;
    fuzzer->strategy_yields = NM_NEW(arena, struct nm_yield, nm_strategy_count() + NM_STAGES);
    fuzzer->strategy_shares = NM_NEW(arena, double, nm_strategy_count());
    fuzzer->rule_yields = NM_NEW(arena, struct nm_yield, protocol->rule_count);
    fuzzer->rule_shares = NM_NEW(arena, double, protocol->rule_count);
    fuzzer->state_visits = NM_NEW(arena, struct nm_state_visit, protocol->state_count);
    fuzzer->step_hits =
        NM_NEW(arena, uint64_t, protocol->state_count * (protocol->message_count + 1));
}

/* Not where two servers could disturb each other, nor where --tests asks for a run that repeats:
 * the moment of a confirmation would then decide what is tested. */
static bool can_confirm_in_background(const struct nm_campaign *campaign)
{
    const struct nm_target_config *target = &campaign->server.target;
    return campaign->tests == 0 && target->executor != NM_EXECUTOR_CONNECT && !target->no_sandbox &&
           target->shares.count == 0 && target->forwards.count == 0;
}

static void prepare(struct nm_fuzzer *fuzzer)
{
    const struct nm_campaign *campaign = fuzzer->campaign;
    uint64_t seed = nm_mix(nm_mix(campaign->seed, fuzzer->member->index), fuzzer->member->deaths);
    /* Or a campaign resumed or joined with the same --rng would run the same tests again. */
    if (campaign->joined || !nm_store_is_new(campaign->store))
        seed = nm_span_hash(nm_span_of_text(nm_worker_name(fuzzer->worker)), seed);
    fuzzer->rng.state = seed;
    fuzzer->audit_rng.state = nm_rng_next(&fuzzer->rng);

    fuzzer->server = campaign->server;
    fuzzer->server.seed = nm_rng_next(&fuzzer->rng);
    fuzzer->server.times_cost = campaign->tests == 0;
    fuzzer->server.messages = &fuzzer->stats.messages;
    fuzzer->server.target.stop = &fuzzer->member->stop;
    fuzzer->server.target.coverage = nm_coverage_new();
    fuzzer->triage =
        (struct nm_triage){ .server = fuzzer->server,
                            .worker = fuzzer->worker,
                            .confirms_in_background = can_confirm_in_background(campaign) };
    nm_svcov_init(&fuzzer->svcov, fuzzer->protocol);
    fuzzer->svcov.landed_only = true;
    prepare_choices(fuzzer);
    load_blobs(fuzzer);
}

static void release(struct nm_fuzzer *fuzzer)
{
    nm_instance_close(&fuzzer->main);
    nm_instance_close(&fuzzer->shared);
    nm_coverage_free(fuzzer->server.target.coverage);
    nm_triage_free(&fuzzer->triage);
    nm_svcov_free(&fuzzer->svcov);
    nm_schedule_free(fuzzer->schedule);
    nm_mutator_free(&fuzzer->mutator);
    nm_composer_free(&fuzzer->composer);
    if (fuzzer->filter != NULL)
        nm_filter_free(fuzzer->filter);
    nm_worker_close(fuzzer->worker);
    nm_map_free(&fuzzer->known);
    nm_map_free(&fuzzer->tried);
    nm_buffer_free(&fuzzer->before);
    nm_buffer_free(&fuzzer->after);
    free(fuzzer->novelties.items);
    free(fuzzer->imports[0].items);
    free(fuzzer->imports[1].items);
    nm_map_free(&fuzzer->tree_places);
    nm_arena_free(&fuzzer->import_arena);
    nm_arena_free(&fuzzer->novelty_arena);
    nm_arena_free(&fuzzer->scratch);
    nm_arena_free(&fuzzer->arena);
}

static void age_yields(struct nm_fuzzer *fuzzer)
{
    /* Ever more slowly, as finds grow rare and it takes longer to tell a good choice. */
    if (fuzzer->cost - fuzzer->aged_at < NM_MAX(AGING_COST, fuzzer->cost / 8))
        return;
    fuzzer->aged_at = fuzzer->cost;
    nm_schedule_age(fuzzer->schedule);
    nm_yield_age(fuzzer->strategy_yields, nm_strategy_count() + NM_STAGES);
    nm_yield_age(fuzzer->rule_yields, fuzzer->protocol->rule_count);
}

static enum nm_status loop(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    bool has_rules = nm_fuzzer_has(fuzzer, NM_PART_RULES) && fuzzer->protocol->rule_count > 0;
    if (has_rules)
        NM_TRY(nm_run_witnesses(fuzzer, err));
    while (!nm_fuzzer_is_done(fuzzer)) {
        NM_TRY(nm_run_imports(fuzzer, err));
        if (nm_fuzzer_has(fuzzer, 1U << NM_LEVEL_CONTENT))
            NM_TRY(nm_run_sweep(fuzzer, err));
        if (nm_fuzzer_has(fuzzer, NM_PART_COMPARISONS))
            NM_TRY(nm_compare_new_cases(fuzzer, err));
        if (has_rules && nm_rng_one_in(&fuzzer->rng, RULE_BATCH_ONE_IN))
            NM_TRY(nm_run_rule_batch(fuzzer, err));
        else
            NM_TRY(nm_run_batch(fuzzer, err));
        age_yields(fuzzer);
        nm_advise(fuzzer);
        NM_TRY(nm_audit_now_and_then(fuzzer, err));
    }
    return NM_OK;
}

static enum nm_status fuzz(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    NM_TRY(nm_executor_choose(fuzzer, err));
    if (fuzzer->member->index == 0 && fuzzer->member->deaths == 0)
        nm_note("executor: %s (%s)", nm_executor_name(fuzzer->main.executor),
                fuzzer->executor_reason);
    NM_TRY(nm_run_valid_sessions(fuzzer, err));
    NM_TRY(nm_sync(fuzzer, err));
    if (nm_fuzzer_has(fuzzer, NM_PART_COMPARISONS)) {
        const struct nm_span *words;
        size_t count = nm_coverage_words(fuzzer->server.target.coverage, &words);
        for (size_t i = 0; i < count; i++)
            nm_words_add(&fuzzer->mutator.words[NM_WORDS_BINARY], words[i]);
    }
    return nm_fuzzer_has(fuzzer, NM_PART_SUITE) ? nm_run_suite(fuzzer, err) : loop(fuzzer, err);
}

static enum nm_status wrap_up(struct nm_fuzzer *fuzzer, bool failed, struct nm_error *err)
{
    if (fuzzer->began > 0)
        fuzzer->stats.seconds = nm_clock_seconds() - fuzzer->began;
    else if (failed)
        return NM_OK;
    /* Even after a failure, a suspect may be the very reason for it. */
    enum nm_status status = nm_triage_finish(&fuzzer->triage, err);
    if (!failed && status == NM_OK)
        status = nm_audit_sample(fuzzer, err);
    NM_TRY(save_blobs(fuzzer, err));
    NM_TRY(nm_save_figures(fuzzer, true, err));
    return status;
}

enum nm_status nm_fuzzer_run(const struct nm_campaign *campaign, struct nm_pool_member *member,
                             struct nm_error *err)
{
    struct nm_fuzzer fuzzer = { campaign, campaign->server.protocol, member };
    NM_TRY(nm_worker_open(campaign->store, &fuzzer.worker, err));
    if (!nm_core_claim() && member->index + 1 == campaign->workers && campaign->workers > 1)
        nm_warn("there are more workers than free cores");
    prepare(&fuzzer);

    enum nm_status status = fuzz(&fuzzer, err);
    struct nm_error ending;
    enum nm_status ended = wrap_up(&fuzzer, status != NM_OK, status == NM_OK ? err : &ending);
    /* Whoever stopped us may have signalled the server too. */
    if (status == NM_BAD_SERVER && member->stop)
        status = NM_OK;
    release(&fuzzer);
    return status != NM_OK ? status : ended;
}
