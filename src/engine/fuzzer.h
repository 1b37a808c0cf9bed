/* One worker. Its stages share this state, and each has a file:
 *
 *     executor.c  which executor to use        valid.c     the valid sessions
 *     directed.c  cases made to break a rule   batch.c     the loop: choose, mutate, filter
 *     compare.c   words that the server wants  execute.c   run, observe, judge
 *     keep.c      what is new, and imports     audit.c     stability
 *     figures.c   statistics and advice        sweep.c     a fixed list of values
 *     fuzzer.c    their order, and when to stop
 *
 * What is tested next goes by cost: the time that tests took or, with --tests, a count that stands
 * for it, so that a seed repeats a run. */
#ifndef NM_ENGINE_FUZZER_H
#define NM_ENGINE_FUZZER_H

#include "cover/map/modules.h"
#include "engine/campaign/campaign.h"
#include "engine/campaign/pool.h"
#include "engine/instance.h"
#include "rules/svcov.h"
#include "rules/valid.h"
#include "triage/triage.h"

/* What cost goes to, beside the tests themselves. */
enum nm_chore {
    NM_CHORE_TRIM,
    NM_CHORE_TRACE,
    NM_CHORE_COMPARE,
    NM_CHORE_SWEEP,
    NM_CHORE_IMPORT,
    NM_CHORE_SHARED_STATE,
    NM_CHORES
};

/* Sources of tests that are no row of the mutation tables. Their yields follow the rows'. */
enum nm_stage { NM_STAGE_RULES, NM_STAGE_COMPARISONS, NM_STAGE_SWEEP, NM_STAGE_SUITE, NM_STAGES };

/* A case that brought something, and waits to be kept. */
struct nm_novelty {
    struct nm_case test;
    size_t focus;
    enum nm_merit merit;
    struct nm_features features;   /* the new ones */
    const struct nm_rule *rule;    /* newly covered, or NULL */
    const char *name;              /* of its file, if it has one already */
    const struct nm_visit *visits; /* one for each step; NULL until it has been run here */
    uint64_t cost;
    int exit_status;
};

struct nm_state_visit {
    bool reached;
    const char *refusal;
    uint64_t hits;
};

struct nm_fuzzer {
    const struct nm_campaign *campaign;
    const struct nm_protocol *protocol;
    struct nm_pool_member *member;
    struct nm_worker *worker;
    struct nm_rng rng;
    struct nm_arena arena;   /* for as long as the worker */
    struct nm_arena scratch; /* for one test */

    struct nm_player_config server;
    struct nm_instance main;
    struct nm_instance shared; /* one running server: for what `main` cannot run, or would hide */
    const char *executor_reason;
    bool shared_failed;

    struct nm_schedule *schedule;
    struct nm_mutator mutator;
    struct nm_composer composer;
    struct nm_filter *filter; /* or NULL */
    struct nm_yield *strategy_yields, *rule_yields;
    double *strategy_shares, *rule_shares;
    struct nm_buffer before, after; /* a message's bytes, for the filter */
    struct nm_map tried;            /* compared words, swept fields, and messages that close */
    size_t sweep_round, places_swept;
    uint32_t cases_compared, transitions_claimed;
    unsigned barren_batches; /* in a row, that gave no test */

    struct nm_svcov svcov;
    struct nm_triage triage;
    struct nm_map known; /* transitions and rules that some worker has kept a case for */
    NM_ARRAY(struct nm_novelty) novelties;
    struct nm_arena novelty_arena, import_arena;
    NM_ARRAY(struct nm_node *) trees;       /* of the kept steps, each once */
    struct nm_map tree_places;              /* by a step's hash: an index plus 1 */
    NM_ARRAY(struct nm_novelty) imports[2]; /* others' cases, to be run: those that matter first */
    size_t imports_done[2];

    struct nm_stats stats; /* the counters; figures.c adds the lists */
    struct nm_state_visit *state_visits;
    uint64_t *step_hits; /* by state and message */
    uint64_t cost, chore_costs[NM_CHORES], aged_at;
    double began, attended_at, saved_at, blobs_saved_at, audit_seconds;
    double start_seconds; /* that the main server took to start */
    bool advised;

    struct nm_rng audit_rng;
    uint64_t recent_audits; /* a bit for each, the latest lowest; set where it disagreed */
};

/* One case to run. */
struct nm_trial {
    const struct nm_case *test;
    size_t prefix, focus;
    bool gives_up; /* ends after the focus if that is rejected */
    bool is_valid;
    bool on_shared_server;
    struct nm_yield *source; /* to credit; NULL for what is no test, and is not counted as one */
};

struct nm_trial_result {
    struct nm_run run; /* void once `examined`, which runs other cases */
    bool examined;
    enum nm_outcome outcome;
    uint64_t cost;
    double gain;
    uint32_t message; /* the focus's type */
    bool invalid;
};

#define NM_STAGE_RESULT NM_MUST_USE enum nm_status

/* fuzzer.c */
NM_STAGE_RESULT nm_fuzzer_run(const struct nm_campaign *campaign, struct nm_pool_member *member,
                              struct nm_error *err);
bool nm_fuzzer_is_done(const struct nm_fuzzer *fuzzer);
bool nm_fuzzer_has(const struct nm_fuzzer *fuzzer, unsigned part);
bool nm_fuzzer_can_afford(const struct nm_fuzzer *fuzzer, enum nm_chore chore);
/* A server that is slow to start is not started again for a chore until tests have had their turn.
 */
bool nm_fuzzer_can_afford_a_start(const struct nm_fuzzer *fuzzer);
/* May tests run on a second server, which keeps running? */
bool nm_fuzzer_may_share(const struct nm_fuzzer *fuzzer);
struct nm_yield *nm_fuzzer_stage(const struct nm_fuzzer *fuzzer, enum nm_stage stage);
void nm_fuzzer_start_clock(struct nm_fuzzer *fuzzer);
/* Between tests: keeps what is new, and now and then saves the figures and meets the others. */
NM_STAGE_RESULT nm_fuzzer_settle(struct nm_fuzzer *fuzzer, struct nm_error *err);

/* executor.c */
NM_STAGE_RESULT nm_executor_choose(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_executor_step_down(struct nm_fuzzer *fuzzer, struct nm_error *err);

/* valid.c, directed.c, sweep.c, batch.c, compare.c */
NM_STAGE_RESULT nm_run_valid_sessions(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_witnesses(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_rule_batch(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_suite(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_sweep(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_batch(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_comparisons(struct nm_fuzzer *fuzzer, struct nm_place place,
                                   struct nm_error *err);

/* Throughout each valid session; where a case that brought code was changed, and just after. */
NM_STAGE_RESULT nm_compare_new_cases(struct nm_fuzzer *fuzzer, struct nm_error *err);

/* execute.c */
NM_STAGE_RESULT nm_execute(struct nm_fuzzer *fuzzer, const struct nm_trial *trial,
                           struct nm_trial_result *result, struct nm_error *err);
/* Runs a case for a chore. It is no test, but new code that it happens on is not lost. */
NM_STAGE_RESULT nm_execute_chore(struct nm_fuzzer *fuzzer, const struct nm_case *test,
                                 const struct nm_play_options *options, struct nm_run *run,
                                 struct nm_error *err);
/* Takes what the run shows of the novelty's case, and cuts the case where the run ended. */
void nm_novelty_observe(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                        const struct nm_run *run);
uint64_t nm_visit_key(const struct nm_fuzzer *fuzzer, const struct nm_visit *visit);
uint64_t nm_rule_key(const char *id);

/* keep.c */
NM_STAGE_RESULT nm_keep_novelties(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_sync(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_run_imports(struct nm_fuzzer *fuzzer, struct nm_error *err);

/* audit.c */
NM_STAGE_RESULT nm_audit_now_and_then(struct nm_fuzzer *fuzzer, struct nm_error *err);
NM_STAGE_RESULT nm_audit_sample(struct nm_fuzzer *fuzzer, struct nm_error *err);

/* figures.c */
NM_STAGE_RESULT nm_save_figures(struct nm_fuzzer *fuzzer, bool finished, struct nm_error *err);
void nm_advise(struct nm_fuzzer *fuzzer);
/* Goes into the report, and from the first worker to the terminal too. */
void nm_fuzzer_warn(struct nm_fuzzer *fuzzer, const char *format, ...) NM_PRINTF(2, 3);

#endif
