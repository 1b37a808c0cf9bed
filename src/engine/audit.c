/* Stability: does a kept case draw the same replies from a freshly started server? Audits have
 * their own random numbers and no coverage, so they can go by the clock and still steer nothing. */
#include "engine/fuzzer.h"

#include "base/clock.h"

enum { LEAST_SAMPLE = 24, RECENT = 16, SECONDS_WHEN_STOPPED = 2 };
static const double share_of_time = 0.02;

static enum nm_status agrees(struct nm_fuzzer *fuzzer, const struct nm_entry *entry, bool *same,
                             struct nm_error *err)
{
    struct nm_player_config config = fuzzer->server;
    config.target.coverage = NULL;
    config.target.executor = NM_EXECUTOR_RESTART;
    config.seed = nm_rng_next(&fuzzer->audit_rng);
    /* A server that we do not start is as fresh as it gets. */
    bool is_connected = fuzzer->main.executor == NM_EXECUTOR_CONNECT;
    struct nm_player *player = is_connected ? fuzzer->main.player : NULL;
    if (!is_connected)
        NM_TRY(nm_player_open(&config, &player, err));
    struct nm_run run;
    enum nm_status status = nm_player_play(player, entry->steps, NULL, &run, err);
    *same = status == NM_OK && run.turn_count == entry->length;
    const struct nm_reply_state *states = fuzzer->schedule->machine.states.items;
    for (size_t i = 0; *same && i < entry->length; i++)
        *same = entry->visits[i].to == NM_MAX_REPLY_STATES - 1 ||
                strcmp(nm_turn_class(&run.turns[i]), states[entry->visits[i].to].name) == 0;
    if (!is_connected)
        nm_player_close(player);
    return status;
}

static enum nm_status audit_one(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    double start = nm_clock_seconds();
    bool same;
    NM_TRY(agrees(fuzzer, &corpus->entries.items[nm_rng_below(&fuzzer->audit_rng, corpus->entries.count)],
                  &same, err));
    fuzzer->audit_seconds += nm_clock_seconds() - start;
    fuzzer->stats.audited++;
    fuzzer->stats.stable += same;
    fuzzer->recent_audits = fuzzer->recent_audits << 1 | !same;
    return NM_OK;
}

enum nm_status nm_audit_now_and_then(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    if (fuzzer->began == 0 ||
        fuzzer->audit_seconds > share_of_time * (nm_clock_seconds() - fuzzer->began))
        return NM_OK;
    NM_TRY(audit_one(fuzzer, err));
    int disagreements = __builtin_popcountll(fuzzer->recent_audits & ((1U << RECENT) - 1));
    if (!fuzzer->campaign->chooses_executor || disagreements <= RECENT / 2)
        return NM_OK;
    fuzzer->recent_audits = 0;
    return nm_executor_step_down(fuzzer, err);
}

enum nm_status nm_audit_sample(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    uint64_t wanted = (LEAST_SAMPLE + fuzzer->campaign->workers - 1) / fuzzer->campaign->workers;
    double start = nm_clock_seconds();
    while (fuzzer->stats.audited < wanted && fuzzer->schedule->corpus.entries.count > 0 &&
           !(fuzzer->seat->stop && nm_clock_seconds() - start > SECONDS_WHEN_STOPPED)) {
        /* The tests are done, and their results stand whatever has become of the server. */
        enum nm_status status = audit_one(fuzzer, err);
        if (status != NM_OK)
            return status == NM_BAD_SERVER ? NM_OK : status;
    }
    return NM_OK;
}
