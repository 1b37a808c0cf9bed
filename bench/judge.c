/* What judging a test costs, beside running it.
 *
 *     judge_bench PROTOCOL [NAME=VALUE...] -- SERVER [ARG...]
 *
 * It plays SFSNP's suite under the snapshot executor, the fastest, with each prefix saved and each
 * suffix cut to one message. After each test it judges that session once more, from where it was
 * saved, as the player does. Reading the fields is not counted: sending needs that anyway. */
#include "base/clock.h"
#include "crypto/hooks.h"
#include "plan/suite.h"
#include "play/player.h"
#include "protocol/compile.h"
#include "rules/svcov.h"

#include <stdio.h>

struct bench {
    struct nm_player *player;
    struct nm_judge saved, judge;
    struct nm_svcov svcov;
    uint64_t running, judging; /* nanoseconds */
};

static enum nm_status measure(struct bench *bench, struct nm_suite_case made, struct nm_error *err)
{
    const struct nm_play_options options = { .prefix = made.step };
    struct nm_run run;
    made.test.steps.count = NM_MIN(made.test.steps.count, made.step + 2);
    NM_TRY(nm_player_prepare(bench->player, &made.test, made.step, err));
    uint64_t start = nm_clock_nanoseconds();
    NM_TRY(nm_player_play(bench->player, &made.test, &options, &run, err));
    uint64_t running = nm_clock_nanoseconds() - start;
    if (run.resumed_at != made.step || run.turn_count <= made.step)
        return NM_OK;

    nm_judge_reset(&bench->saved);
    nm_judge_until(&bench->saved, run.session, run.turns[made.step].first_event);
    start = nm_clock_nanoseconds();
    nm_judge_branch(&bench->judge, &bench->saved);
    nm_judge_until(&bench->judge, run.session, SIZE_MAX);
    nm_svcov_add(&bench->svcov, &bench->judge);
    bench->judging += nm_clock_nanoseconds() - start;
    bench->running += running;
    return NM_OK;
}

static enum nm_status run_suite(const struct nm_protocol *protocol, char **server,
                                struct nm_error *err)
{
    const struct nm_player_config config = {
        .protocol = protocol, .target = { .executor = NM_EXECUTOR_SNAPSHOT, .command = server }
    };
    struct nm_arena arena = { 0 };
    struct nm_paths paths;
    struct bench bench = { 0 };
    NM_TRY(nm_suite_paths(protocol, NULL, NM_SPAN(""), &arena, &paths, err));
    NM_TRY(nm_player_open(&config, &bench.player, err));
    nm_paths_mark(&paths, NM_MARKING_PAPER);
    struct nm_suite *suite = nm_suite_new(protocol, &paths);
    nm_judge_init(&bench.saved, protocol);
    nm_judge_init(&bench.judge, protocol);
    nm_svcov_init(&bench.svcov, protocol);

    enum nm_status status = NM_OK;
    for (size_t i = 0; status == NM_OK && i < nm_suite_size(suite); i++) {
        nm_arena_reset(&arena);
        status = measure(&bench, nm_suite_case(suite, i, &arena), err);
    }
    double tests = (double)bench.svcov.tests;
    if (status == NM_OK)
        printf("| Protocol | Tests | Running, us | Judging, us | Share |\n|---|---|---|---|---|\n"
               "| %s | %.0f | %.1f | %.2f | %.2f%% |\n",
               protocol->name, tests, (double)bench.running / 1e3 / tests,
               (double)bench.judging / 1e3 / tests,
               100 * (double)bench.judging / (double)bench.running);
    nm_player_close(bench.player);
    nm_svcov_free(&bench.svcov);
    nm_judge_free(&bench.judge);
    nm_judge_free(&bench.saved);
    nm_suite_free(suite);
    nm_arena_free(&arena);
    return status;
}

int main(int argc, char **argv)
{
    int dashes = 2;
    while (dashes < argc && strcmp(argv[dashes], "--") != 0)
        dashes++;
    if (dashes + 1 >= argc) {
        fputs("usage: judge_bench PROTOCOL [NAME=VALUE...] -- SERVER [ARG...]\n", stderr);
        return 2;
    }
    const struct nm_compile_options options = {
        .hooks = nm_hook_families,
        .settings = { .items = (const char **)argv + 2, .count = (size_t)dashes - 2 },
    };
    struct nm_protocol *protocol = NULL;
    struct nm_error err;
    enum nm_status status = nm_protocol_load(argv[1], &options, &protocol, &err);
    if (status == NM_OK)
        status = run_suite(protocol, argv + dashes + 1, &err);
    if (status != NM_OK)
        fprintf(stderr, "judge_bench: %s\n", err.text);
    nm_protocol_free(protocol);
    return status == NM_OK ? 0 : 1;
}
