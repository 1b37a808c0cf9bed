/* Stability: does a kept case draw the same replies from a freshly started server? Audits have
 * their own random numbers and no coverage, so they can go by the clock and still steer nothing. */
#include "engine/fuzzer.h"

#include "base/clock.h"

enum { LEAST_SAMPLE = 24, RECENT = 16, RESTARTING_SECONDS = 2 };
static const double share_of_time = 0.02;

/* Starts a server unless *player holds one. One that we do not start is as fresh as it gets. */
static enum nm_status play(struct nm_fuzzer *fuzzer, struct nm_player **player,
                           const struct nm_case *test, struct nm_run *run, struct nm_error *err)
{
    if (fuzzer->main.executor == NM_EXECUTOR_CONNECT)
        return nm_instance_play(&fuzzer->main, test, NULL, run, err);
    struct nm_player_config config = fuzzer->server;
    config.target.coverage = NULL;
    config.target.executor = NM_EXECUTOR_REUSE;
    config.seed = nm_rng_next(&fuzzer->audit_rng);
    if (*player == NULL)
        NM_TRY(nm_player_open(&config, player, err));
    return nm_player_play(*player, test, NULL, run, err);
}

static enum nm_status audit_one(struct nm_fuzzer *fuzzer, struct nm_player **player,
                                struct nm_error *err)
{
    const struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    const struct nm_entry *entry =
        &corpus->entries.items[nm_rng_below(&fuzzer->audit_rng, corpus->entries.count)];
    struct nm_run run;
    NM_TRY(play(fuzzer, player, entry->steps, &run, err));
    bool same = run.turn_count == entry->length;
    const struct nm_reply_state *states = fuzzer->schedule->machine.states.items;
    for (size_t i = 0; same && i < entry->length; i++)
        same = entry->visits[i].to == NM_MAX_REPLY_STATES - 1 ||
               strcmp(nm_turn_class(&run.turns[i]), states[entry->visits[i].to].name) == 0;
    fuzzer->stats.audited++;
    fuzzer->stats.stable += same;
    fuzzer->recent_audits = fuzzer->recent_audits << 1 | !same;
    return NM_OK;
}

enum nm_status nm_audit_now_and_then(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    if (fuzzer->began == 0 || !nm_fuzzer_can_afford_a_start(fuzzer) ||
        fuzzer->audit_seconds > share_of_time * (nm_clock_seconds() - fuzzer->began))
        return NM_OK;
    double start = nm_clock_seconds();
    struct nm_player *player = NULL;
    enum nm_status status = audit_one(fuzzer, &player, err);
    nm_player_close(player);
    NM_TRY(status);
    fuzzer->audit_seconds += nm_clock_seconds() - start;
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
    struct nm_player *player = NULL;
    enum nm_status status = NM_OK;
    while (status == NM_OK && fuzzer->stats.audited < wanted &&
           fuzzer->schedule->corpus.entries.count > 0) {
        /* A server that is slow to start is started once for the rest of the sample. */
        if (nm_clock_seconds() - start < RESTARTING_SECONDS) {
            nm_player_close(player);
            player = NULL;
        } else if (fuzzer->member->stop) {
            break;
        }
        status = audit_one(fuzzer, &player, err);
    }
    nm_player_close(player);
    /* The tests are done, and their results stand whatever has become of the server. */
    return status == NM_BAD_SERVER ? NM_OK : status;
}
