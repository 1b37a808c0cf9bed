/* Tells the user, once, of a campaign that is not working. */
#include "engine/stages/stage.h"

/* By then any server that understands us has shown it. */
enum { ADVICE_SECONDS = 20, ADVICE_TESTS = 10000 };

/* The class of every reply to a message, if there is just one; else NULL. */
static const char *only_answer(const struct nm_machine *machine)
{
    const char *name = NULL;
    for (size_t i = 0; i < machine->transitions.count; i++) {
        const struct nm_reply_state *state =
            &machine->states.items[machine->transitions.items[i].to];
        if (state->example.size > 0 && name != NULL && name != state->name)
            return NULL;
        name = state->example.size > 0 ? state->name : name;
    }
    return name;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    (void)err;
    struct nm_work *work = stage->work;
    struct nm_job *job = &work->job;
    bool *has_advised = stage->state;
    if (*has_advised || (nm_job_seconds(job) < ADVICE_SECONDS && job->stats.tests < ADVICE_TESTS))
        return NM_OK;
    *has_advised = true;
    const char *answer = only_answer(&work->schedule->machine);
    if (answer != NULL && !work->protocol->plays_server)
        nm_job_warn(job,
                    "every message, valid or not, has drawn the reply class %s; check "
                    "the protocol, --port and what the description says of replies",
                    answer);
    if (work->runner.main.traits->is_remote)
        return NM_OK;
    if (nm_coverage_source(work->seen.coverage) == NM_COVERAGE_NONE)
        nm_job_warn(job, "no coverage can be had from this server, so replies and rules are "
                         "the only guide; if a library does its work, name that with "
                         "--cover-library");
    else if (nm_coverage_covered(work->seen.coverage) <= job->stats.coverage.from_valid_sessions)
        nm_job_warn(job, "coverage has not moved beyond the valid sessions; check that the "
                         "server speaks this protocol on this port, and name a library that "
                         "does its work with --cover-library");
    return NM_OK;
}

const struct nm_stage_kind nm_advice_stage = { "advice", .state_size = sizeof(bool), .run = run };
