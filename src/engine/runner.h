/* The only way to run a case. It owns the servers and counts the cost, lets the feedback weigh each
 * run, and hands every fault to triage. */
#ifndef NM_ENGINE_RUNNER_H
#define NM_ENGINE_RUNNER_H

#include "engine/budget.h"
#include "engine/feedback/feedback.h"
#include "engine/instance.h"
#include "engine/job.h"
#include "engine/lead_in.h"
#include "engine/orphans.h"
#include "triage/triage.h"

struct nm_runner {
    struct nm_job *job;
    struct nm_seen *seen;
    struct nm_player_config server;
    struct nm_triage triage;
    uint64_t cost;

    struct nm_instance main;
    const char *executor_reason;
    double start_seconds; /* that the main server took to start */

    struct nm_instance shared; /* one running server: for what `main` cannot run, or would hide */
    struct nm_budget sharing;
    bool shared_failed;

    bool may_fence; /* the heap guard is at work in the main server */
    struct nm_budget fencing;
    uint64_t fenced_tests;
    struct nm_lead_in lead_in;

    /* If not NULL, sees the run of every test. */
    void (*onlooker)(void *context, const struct nm_trial *trial, const struct nm_run *run);
    void *onlooker_context;

    struct nm_orphans orphans;
    NM_ARRAY(struct nm_novelty) novelties; /* that wait to be kept */
    struct nm_arena novelty_arena;
};

void nm_runner_init(struct nm_runner *runner, struct nm_job *job, struct nm_seen *seen,
                    uint64_t seed);
void nm_runner_free(struct nm_runner *runner);

/* Starts the main server, in place of any earlier one. The reason is for the user, and must last.
 */
NM_MUST_USE enum nm_status nm_runner_use(struct nm_runner *runner, enum nm_executor_kind executor,
                                         const char *reason, struct nm_error *err);

/* The main server's, for asking the next run to trace, watch or log. */
struct nm_target *nm_runner_target(const struct nm_runner *runner);

/* A server that is slow to start is not started again until tests have had their turn. */
bool nm_runner_can_afford_a_start(const struct nm_runner *runner);
/* May tests run on a second server, which keeps running? */
bool nm_runner_may_share(const struct nm_runner *runner);

NM_MUST_USE enum nm_status nm_runner_test(struct nm_runner *runner, const struct nm_trial *trial,
                                          struct nm_trial_result *result, struct nm_error *err);

/* Runs a case for a chore. It is no test, but neither new code nor a fault is lost. The run lasts
 * until the next call. */
NM_MUST_USE enum nm_status nm_runner_chore(struct nm_runner *runner, const struct nm_case *test,
                                           const struct nm_play_options *options,
                                           struct nm_run *run, struct nm_error *err);

/* The same on a server of the caller's, which is outside the campaign's cost and coverage. */
NM_MUST_USE enum nm_status nm_runner_elsewhere(struct nm_runner *runner,
                                               struct nm_instance *instance,
                                               const struct nm_case *test,
                                               const struct nm_play_options *options,
                                               struct nm_run *run, struct nm_error *err);

/* Hands the faults of a run to triage. For a caller that has played it itself, and sifted them. */
void nm_runner_report(struct nm_runner *runner, const struct nm_instance *instance,
                      const struct nm_trial *trial, const struct nm_run *run);

/* Takes what the run shows of the novelty's case, and cuts the case where the run ended. */
void nm_runner_observe(struct nm_runner *runner, struct nm_novelty *novelty,
                       const struct nm_run *run);

#endif
