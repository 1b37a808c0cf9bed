/* What the campaign folder costs at scale, with simulated workers.
 *
 * usage: sync_bench FOLDER CASES WORKERS      FOLDER must not exist, and is left behind.
 *
 * Each case and each statistics file is about as large as those of an FTP campaign. */
#include "base/clock.h"
#include "base/rng.h"
#include "store/overview.h"
#include "store/worker.h"

#include <stdio.h>

enum { BLOCKS = 32000, FEATURES = 4000, TRANSITIONS = 1500, RULES = 70, NEW_CASES = 100 };
enum { IDLE_SYNCS = 10000, SAMPLES = 100 };

struct bench {
    struct nm_store *store;
    struct nm_worker **workers;
    size_t worker_count, cases, received;
    uint32_t features[FEATURES];
    struct nm_stats stats;
    struct nm_arena arena;
    struct nm_rng rng;
    struct nm_error error;
    double wall, cpu;
};

static void must(struct bench *bench, enum nm_status status)
{
    if (status == NM_OK)
        return;
    fprintf(stderr, "%s\n", bench->error.text);
    exit(1);
}

static void start_clocks(struct bench *bench)
{
    bench->wall = nm_clock_seconds();
    bench->cpu = (double)clock() / CLOCKS_PER_SEC;
}

static void print_row(struct bench *bench, const char *step, size_t times)
{
    double wall = bench->wall, cpu = bench->cpu, scale = 1000 / (double)times;
    start_clocks(bench);
    printf("| %s | %.4f | %.4f |\n", step, (bench->cpu - cpu) * scale,
           (bench->wall - wall) * scale);
}

static void invent_figures(struct bench *bench)
{
    struct nm_arena *arena = &bench->arena;
    for (uint32_t i = 0, block = 0; i < FEATURES; i++)
        bench->features[i] = block +=
            nm_rng_one_in(&bench->rng, 3) ? 2 + nm_rng_below(&bench->rng, 30) : 1;
    uint8_t *bitmap = NM_NEW(arena, uint8_t, BLOCKS / 8);
    nm_rng_fill(&bench->rng, bitmap, BLOCKS / 8);
    bench->stats.coverage =
        (struct nm_coverage_stats){ "breakpoints", 1, nm_span_of(bitmap, BLOCKS / 8), 0, BLOCKS };
    for (size_t i = 0; i < TRANSITIONS; i++)
        NM_ARENA_PUSH(arena, bench->stats.transitions,
                      (struct nm_transition_stats){ nm_arena_format(arena, "%zu", 200 + i / 50),
                                                    nm_arena_format(arena, "CMD%zu", i % 50), "500",
                                                    i });
    for (size_t i = 0; i < RULES; i++)
        NM_ARENA_PUSH(arena, bench->stats.rules,
                      (struct nm_rule_stats){ nm_arena_format(arena, "rule-%zu", i),
                                              "RFC 959 5.3.2",
                                              nm_arena_format(arena, "%080zu", i) });
}

static void keep_cases(struct bench *bench, size_t count, size_t writers)
{
    for (size_t i = 0; i < count; i++) {
        char text[300];
        snprintf(text, sizeof text, "%0280zu", bench->cases++);
        struct nm_kept kept = { nm_span_of_text(text), 1, bench->features, FEATURES };
        must(bench, nm_worker_keep(bench->workers[i % writers], &kept, &bench->error));
    }
}

static enum nm_status count_case(void *bench, const struct nm_kept *kept, struct nm_error *err)
{
    (void)kept, (void)err;
    ((struct bench *)bench)->received++;
    return NM_OK;
}

static void sync_worker(struct bench *bench, struct nm_worker *worker)
{
    struct nm_sync_handler handler = { .on_case = count_case, .context = bench };
    must(bench, nm_worker_sync(worker, &handler, &bench->error));
}

static void save_all(struct bench *bench, const struct nm_stats *stats)
{
    for (size_t i = 0; i < bench->worker_count; i++)
        must(bench, nm_worker_save(bench->workers[i], stats, false, &bench->error));
}

static void measure_syncs(struct bench *bench, size_t cases)
{
    struct nm_worker *reader;
    must(bench, nm_worker_open(bench->store, &reader, &bench->error));
    start_clocks(bench);
    keep_cases(bench, cases, 1);
    print_row(bench, "keeping a case", cases);
    sync_worker(bench, reader);
    print_row(bench, "the first sync, of everything", 1);
    for (size_t i = 0; i < IDLE_SYNCS; i++)
        sync_worker(bench, reader);
    print_row(bench, "a sync with nothing new", IDLE_SYNCS);
    keep_cases(bench, NEW_CASES, NM_MIN(bench->worker_count, 4));
    start_clocks(bench);
    sync_worker(bench, reader);
    print_row(bench, "a sync with 100 new cases", 1);
    nm_worker_close(reader);
}

static void measure_summaries(struct bench *bench)
{
    struct nm_overview overview = { 0 };
    for (int second = 1; second <= SAMPLES; second++)
        save_all(bench, &(struct nm_stats){ .seconds = second });
    start_clocks(bench);
    save_all(bench, &bench->stats);
    print_row(bench, "saving a worker's statistics", bench->worker_count);
    must(bench, nm_overview_publish(&overview, bench->store, &bench->error));
    print_row(bench, "a summary, every worker's file changed", 1);
    must(bench, nm_overview_publish(&overview, bench->store, &bench->error));
    print_row(bench, "a summary, none changed", 1);
    nm_overview_free(&overview);
}

int main(int argc, char **argv)
{
    uint64_t cases, workers;
    if (argc != 4 || !nm_span_to_number(nm_span_of_text(argv[2]), 10, &cases) || cases == 0 ||
        !nm_span_to_number(nm_span_of_text(argv[3]), 10, &workers) || workers == 0) {
        fputs("usage: sync_bench FOLDER CASES WORKERS\n", stderr);
        return 2;
    }
    static struct bench bench;
    struct nm_settings settings = { .protocol = "simulated" };
    must(&bench, nm_store_open(argv[1], NM_STORE_CREATE, &settings, NM_SPAN(""), &bench.store,
                               &bench.error));
    bench.workers = NM_NEW(&bench.arena, struct nm_worker *, workers);
    for (; bench.worker_count < workers; bench.worker_count++)
        must(&bench, nm_worker_open(bench.store, &bench.workers[bench.worker_count], &bench.error));
    invent_figures(&bench);

    puts("| Step | CPU ms | Elapsed ms |\n|---|---|---|");
    measure_syncs(&bench, cases);
    measure_summaries(&bench);
    if (bench.received == bench.cases)
        return 0;
    fprintf(stderr, "%zu cases were kept, but %zu arrived\n", bench.cases, bench.received);
    return 1;
}
