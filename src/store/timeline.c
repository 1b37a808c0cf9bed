#include "store/timeline.h"

enum { MOST_POINTS = 200 };

static int order(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_first_test(const void *a, const void *b)
{
    const struct nm_life *left = a, *right = b;
    int by_time = order(left->file->began, right->file->began);
    return by_time != 0 ? by_time : strcmp(left->name, right->name);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct nm_life *)a)->name, ((const struct nm_life *)b)->name);
}

static int by_value(const void *a, const void *b)
{
    return order(*(const double *)a, *(const double *)b);
}

static double place_tests(struct nm_life *lives, size_t count)
{
    qsort(lives, count, sizeof *lives, by_first_test);
    double seconds = 0, run_began = 0, run_offset = 0;
    for (size_t i = 0; i < count; i++) {
        const struct nm_worker_file *file = lives[i].file;
        if (run_offset + (file->began - run_began) >= seconds) {
            run_began = file->began;
            run_offset = seconds;
        }
        lives[i].offset = run_offset + (file->began - run_began);
        seconds = NM_MAX(seconds, lives[i].offset + file->stats.seconds);
    }
    return seconds;
}

/* Expects the lives oldest first. */
static size_t most_at_once(const struct nm_life *lives, size_t count)
{
    double *ends = nm_alloc(count + 1, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = NM_MAX(lives[i].file->updated, lives[i].file->opened);
    qsort(ends, count, sizeof *ends, by_value);
    size_t most = 0;
    for (size_t i = 0, ended = 0; i < count; i++) {
        while (ended < i && ends[ended] < lives[i].file->opened)
            ended++;
        most = NM_MAX(most, i + 1 - ended);
    }
    free(ends);
    return most;
}

void nm_timeline_lay_out(struct nm_life *lives, size_t count, struct nm_overview *overview)
{
    overview->total.seconds = place_tests(lives, count);
    qsort(lives, count, sizeof *lives, by_name); /* a name starts with the time of opening */
    overview->most_workers = most_at_once(lives, count);

    size_t last_run = 0;
    double end = 0;
    for (size_t i = 0; i < count; i++) {
        if (lives[i].file->opened > end)
            last_run = i;
        end = NM_MAX(end, lives[i].file->updated);
    }
    for (size_t i = last_run; i < count; i++)
        lives[i].in_last_run = true;
}

static int by_seconds(const void *a, const void *b)
{
    return order(((const struct nm_stats_point *)a)->seconds,
                 ((const struct nm_stats_point *)b)->seconds);
}

/* Writes the life's samples, timed on the campaign's line, each with the tests since the last. */
static struct nm_stats_point *add_steps(const struct nm_life *life, uint64_t identity,
                                        struct nm_stats_point *out)
{
    const struct nm_worker_file *file = life->file;
    uint64_t tests = 0;
    for (size_t i = 0; i <= file->series.count; i++) {
        struct nm_stats_point step =
            i < file->series.count ? file->series.items[i] : nm_stats_point_of(&file->stats);
        step.seconds += life->offset;
        step.tests = NM_MAX(step.tests, tests) - tests;
        tests += step.tests;
        if (file->stats.coverage.identity != identity)
            step.coverage = 0;
        *out++ = step;
    }
    return out;
}

/* Workers share what they reach within seconds, so the best of them stands for all. */
void nm_timeline_series(const struct nm_life *lives, size_t count, struct nm_arena *arena,
                        struct nm_overview *overview)
{
    size_t step_count = 0;
    for (size_t i = 0; i < count; i++)
        step_count += lives[i].file->series.count + 1;
    struct nm_stats_point *steps = NM_NEW(arena, struct nm_stats_point, step_count), *end = steps;
    for (size_t i = 0; i < count; i++)
        end = add_steps(&lives[i], overview->total.coverage.identity, end);
    qsort(steps, step_count, sizeof *steps, by_seconds);

    struct nm_stats_point point = { 0 };
    double due = 0;
    for (const struct nm_stats_point *step = steps; step < end; step++) {
        point.seconds = step->seconds;
        point.tests += step->tests;
        point.coverage = NM_MAX(point.coverage, step->coverage);
        point.rules_covered = NM_MAX(point.rules_covered, step->rules_covered);
        point.rules_violated = NM_MAX(point.rules_violated, step->rules_violated);
        point.states = NM_MAX(point.states, step->states);
        if (point.seconds > due && point.seconds < overview->now.seconds) {
            NM_ARENA_PUSH(arena, overview->series, point);
            due = point.seconds + overview->now.seconds / MOST_POINTS;
        }
    }
    NM_ARENA_PUSH(arena, overview->series, overview->now);
}
