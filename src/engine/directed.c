/* Cases made to be wrong in exactly one way. Workers share a fixed list out by their members. */
#include "engine/fuzzer.h"

#include "rules/witness.h"

enum { WITNESSES_A_RULE = 6, DRAWS_A_BATCH = 8, BATCH_COST = 20000 };

static bool is_ours(const struct nm_fuzzer *fuzzer, size_t index)
{
    return index % fuzzer->campaign->workers == fuzzer->member->index;
}

static enum nm_status run_witness(struct nm_fuzzer *fuzzer, const struct nm_witness *witness,
                                  struct nm_error *err)
{
    struct nm_trial trial = { &witness->test, .focus = witness->step, .gives_up = true,
                              .source = nm_fuzzer_stage(fuzzer, NM_STAGE_RULES) };
    struct nm_trial_result result;
    NM_TRY(nm_execute(fuzzer, &trial, &result, err));
    nm_yield_record(&fuzzer->rule_yields[witness->rule->index], result.cost, result.gain);
    return nm_fuzzer_settle(fuzzer, err);
}

enum nm_status nm_run_witnesses(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    struct nm_witnesses witnesses = { 0 };
    nm_witnesses_find_all(&fuzzer->composer, WITNESSES_A_RULE, fuzzer->campaign->seed, &arena,
                          &witnesses);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < witnesses.count && status == NM_OK && !nm_fuzzer_is_done(fuzzer); i++)
        if (is_ours(fuzzer, i))
            status = run_witness(fuzzer, &witnesses.items[i], err);
    nm_arena_free(&arena);
    return status;
}

/* More for a rule whose violations have found code, or that this server has yet to be sent. */
enum nm_status nm_run_rule_batch(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_protocol *protocol = fuzzer->protocol;
    for (size_t i = 0; i < protocol->rule_count; i++) {
        bool is_open =
            fuzzer->svcov.tallies[i].covered == 0 && protocol->rules[i].implied_by.count == 0;
        fuzzer->rule_shares[i] = is_open ? 8 : 1;
    }
    nm_yield_weigh(fuzzer->rule_yields, fuzzer->rule_shares, protocol->rule_count);
    uint64_t cost_limit = fuzzer->cost + BATCH_COST;
    for (size_t i = 0; i < DRAWS_A_BATCH && fuzzer->cost < cost_limit && !nm_fuzzer_is_done(fuzzer);
         i++) {
        size_t rule = nm_rng_weighted(&fuzzer->rng, fuzzer->rule_shares, protocol->rule_count);
        struct nm_witness witness;
        nm_arena_reset(&fuzzer->scratch);
        if (nm_witness_draw(&fuzzer->composer, &protocol->rules[rule], &fuzzer->rng,
                            &fuzzer->scratch, &witness))
            NM_TRY(run_witness(fuzzer, &witness, err));
        else
            nm_yield_record(&fuzzer->rule_yields[rule], BATCH_COST, 0);
    }
    return NM_OK;
}

enum nm_status nm_run_suite(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_suite *suite = fuzzer->campaign->suite;
    fuzzer->stats.suite_total = nm_suite_size(suite);
    uint64_t done_before = fuzzer->member->tests; /* by a worker that died in this member */
    for (size_t i = 0; i < nm_suite_size(suite) && !nm_fuzzer_is_done(fuzzer); i++) {
        if (!is_ours(fuzzer, i) || i / fuzzer->campaign->workers < done_before)
            continue;
        nm_arena_reset(&fuzzer->scratch);
        struct nm_suite_case next = nm_suite_case(suite, i, &fuzzer->scratch);
        struct nm_trial trial = { &next.test, next.step, next.step, .gives_up = true,
                                  .source = nm_fuzzer_stage(fuzzer, NM_STAGE_SUITE) };
        struct nm_trial_result result;
        NM_TRY(nm_execute(fuzzer, &trial, &result, err));
        fuzzer->stats.suite_done++;
        NM_TRY(nm_fuzzer_settle(fuzzer, err));
    }
    return NM_OK;
}
