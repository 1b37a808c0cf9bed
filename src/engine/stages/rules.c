/* Witnesses: cases that are made to break exactly one rule. A fixed list of them comes first, and
 * then more are drawn at random. */
#include "engine/stages/stage.h"
#include "rules/witness.h"

enum {
    WITNESSES_A_RULE = 6,        /* enough to break it in each of its usual places */
    FIXED_LIST_COST = 2000000,   /* from here on, one is enough for most rules */
    FIXED_LIST_EFFORT = 3000000, /* a few seconds; the built-in descriptions need less */
    DRAWS_A_BATCH = 8,
    BATCH_COST = 20000, /* about that of a batch of mutations */
    OPEN_RULE_SHARE = 8,
};

struct rules {
    struct nm_yield *yields;
    double *shares;
};

static void open_rules(struct nm_stage *stage)
{
    struct nm_work *work = stage->work;
    *(struct rules *)stage->state =
        (struct rules){ NM_NEW(&work->job.arena, struct nm_yield, work->protocol->rule_count),
                        NM_NEW(&work->job.arena, double, work->protocol->rule_count) };
}

static enum nm_status run_witness(struct nm_stage *stage, const struct nm_witness *witness,
                                  struct nm_error *err)
{
    struct rules *rules = stage->state;
    struct nm_trial trial = { &witness->test, .focus = witness->step, .gives_up = true,
                              .source = &stage->yield };
    struct nm_trial_result result;
    NM_TRY(nm_work_test(stage->work, &trial, &result, err));
    nm_yield_record(&rules->yields[witness->rule->index], result.cost, result.gain);
    return NM_OK;
}

/* Each is a whole session, with no snapshot. Those that are passed over can still be drawn. */
static bool is_worth_running(const struct nm_stage *stage, const struct nm_rule *rule)
{
    return stage->yield.cost < FIXED_LIST_COST || rule->must_reject ||
           stage->work->seen.svcov.tallies[rule->index].covered == 0;
}

static enum nm_status run_fixed_list(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct nm_arena arena = { 0 };
    struct nm_witnesses witnesses = { 0 };
    nm_witnesses_find_all(&work->composer, WITNESSES_A_RULE, FIXED_LIST_EFFORT,
                          work->job.campaign->seed, &arena, &witnesses);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < witnesses.count && status == NM_OK && nm_stage_may_go_on(stage); i++)
        if (nm_job_owns(&work->job, i) && is_worth_running(stage, witnesses.items[i].rule))
            status = run_witness(stage, &witnesses.items[i], err);
    nm_arena_free(&arena);
    return status;
}

/* More for a rule whose violations have found code, or that this server has yet to be sent. */
static enum nm_status run_drawn(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct rules *rules = stage->state;
    const struct nm_protocol *protocol = work->protocol;
    for (size_t i = 0; i < protocol->rule_count; i++) {
        bool is_open =
            work->seen.svcov.tallies[i].covered == 0 && protocol->rules[i].implied_by.count == 0;
        rules->shares[i] = is_open ? OPEN_RULE_SHARE : 1;
    }
    nm_yield_weigh(rules->yields, rules->shares, protocol->rule_count);
    uint64_t limit = work->runner.cost + BATCH_COST;
    for (size_t i = 0; i < DRAWS_A_BATCH && work->runner.cost < limit && nm_stage_may_go_on(stage);
         i++) {
        size_t rule = nm_rng_weighted(&work->rng, rules->shares, protocol->rule_count);
        struct nm_witness witness;
        nm_arena_reset(&work->scratch);
        if (nm_witness_draw(&work->composer, &protocol->rules[rule], &work->rng, &work->scratch,
                            &witness))
            NM_TRY(run_witness(stage, &witness, err));
        else
            nm_yield_record(&rules->yields[rule], BATCH_COST, 0);
    }
    return NM_OK;
}

static void age(struct nm_stage *stage)
{
    nm_yield_age(((struct rules *)stage->state)->yields, stage->work->protocol->rule_count);
}

/* Drawing a witness costs as much as tens of mutations, hence so few rounds. */
const struct nm_stage_kind nm_rules_stage = {
    "break-rule",
    NM_PART_RULES,
    .one_in = 40,
    .state_size = sizeof(struct rules),
    .begin = run_fixed_list,
    .run = run_drawn,
    .open = open_rules,
    .age = age,
};
