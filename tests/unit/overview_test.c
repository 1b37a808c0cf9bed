#include "unit/campaign_maker.h"
#include "unit/check.h"

#include <sys/time.h>

#define LIST(array)                                                                                \
    {                                                                                              \
        (array), NM_COUNT(array)                                                                   \
    }

static struct nm_store *store;
static struct nm_overview overview;

static void start(void)
{
    nm_overview_free(&overview);
    nm_store_close(store);
    store = open_campaign(scratch_folder(), NM_STORE_CREATE);
}

static void refresh(void)
{
    CHECK_OK(nm_overview_read(&overview, store, &err));
}

TEST(time_counts_once_while_workers_overlap_and_not_at_all_between_runs)
{
    start();
    put_worker(store, 1000, &(struct nm_stats){ .seconds = 60, .tests = 600 });
    put_worker(store, 1001, &(struct nm_stats){ .seconds = 19, .tests = 200 });
    put_worker(store, 1022, &(struct nm_stats){ .seconds = 40, .tests = 400 }); /* replaces it */
    put_worker(store, 9000, &(struct nm_stats){ .seconds = 38, .tests = 300 });
    refresh();
    CHECK(overview.total.seconds == 100 && overview.tests_per_second == 15);
    assert_int_equal(overview.most_workers, 2);
    const struct nm_stats_point *points = overview.series.items;
    CHECK(overview.series.count == 4 && points[2].seconds == 62 && points[2].tests == 1200);
    CHECK(points[3].seconds == 100 && points[3].tests == 1500);
}

TEST(coverage_is_a_union_over_the_latest_build_alone)
{
    start();
    put_worker(store, 1,
               &(struct nm_stats){ .coverage = { "afl", 7, NM_SPAN("\xff\xff"), 9, 16 } });
    put_worker(store, 2,
               &(struct nm_stats){ .coverage = { "afl", 8, NM_SPAN("\x03\x01"), 2, 12 } });
    put_worker(store, 3, &(struct nm_stats){ .coverage = { "afl", 8, NM_SPAN("\x06"), 1, 12 } });
    put_worker(store, 4, &(struct nm_stats){ 0 }); /* still starting */
    refresh();
    CHECK(overview.now.coverage == 4 && overview.other_builds == 1);
    CHECK(overview.total.coverage.total == 12 && overview.total.coverage.from_valid_sessions == 2);
}

TEST(lists_are_joined_by_name_and_old_warnings_lapse)
{
    struct nm_rule_stats rules_a[] = { { "r1", .covered = 1 }, { "r2", .cause = "old" } };
    struct nm_rule_stats rules_b[] = { { "r2", .violated = 1, .cause = "new" },
                                       { "r1", .covered = 2 } };
    struct nm_state_stats states_a[] = { { "in", true }, { "deep" } }, states_b[] = { { "in" } };
    struct nm_transition_stats moves_a[] = { { "a", "bc", "d", 1 } };
    struct nm_transition_stats moves_b[] = { { "a", "bc", "d", 2 }, { "ab", "c", "d", 4 } };
    const char *warning[] = { "the login is refused" };
    start();
    put_worker(store, 1,
               &(struct nm_stats){ .rules = LIST(rules_a),
                                   .states = LIST(states_a),
                                   .transitions = LIST(moves_a),
                                   .warnings = LIST(warning) });
    refresh();
    assert_int_equal(overview.total.warnings.count, 1);
    put_worker(store, 50,
               &(struct nm_stats){ .rules = LIST(rules_b),
                                   .states = LIST(states_b),
                                   .transitions = LIST(moves_b) });
    for (int again = 0; again < 2; again++) {
        refresh();
        const struct nm_stats *total = &overview.total;
        CHECK(total->rules.count == 2 && total->rules.items[0].covered == 3);
        assert_string_equal(total->rules.items[1].cause, "new");
        CHECK(overview.now.rules_covered == 1 && overview.now.rules_violated == 2);
        CHECK(total->states.items[0].reached && !total->states.items[1].reached);
        CHECK(total->transitions.count == 2 && total->transitions.items[0].hits == 3);
        assert_int_equal(total->warnings.count, 0);
    }
}

TEST(a_long_run_keeps_a_short_series_that_spans_it)
{
    start();
    struct nm_worker *worker = open_worker(store);
    for (uint64_t second = 1; second <= 600; second++) {
        struct nm_stats stats = { .seconds = (double)second, .tests = 10 * second };
        CHECK_OK(nm_worker_save(worker, &stats, false, &err));
    }
    refresh();
    CHECK(overview.series.count >= 60 && overview.series.count <= 130);
    CHECK(overview.running_workers == 1 && overview.total.tests == 6000);
    for (size_t i = 1; i < overview.series.count; i++) {
        const struct nm_stats_point *point = &overview.series.items[i];
        CHECK(point->seconds - point[-1].seconds <= 20 &&
              point->tests == 10 * (uint64_t)point->seconds);
    }
    nm_worker_close(worker);
}

TEST(a_worker_that_dies_on_this_machine_stops_counting_as_running_at_once)
{
    start();
    struct nm_worker *dying = open_worker(store), *living = open_worker(store);
    CHECK_OK(nm_worker_save(dying, &(struct nm_stats){ 0 }, false, &err));
    CHECK_OK(nm_worker_save(living, &(struct nm_stats){ 0 }, false, &err));
    nm_worker_close(dying);
    refresh();
    assert_int_equal(overview.running_workers, 1);
    nm_worker_close(living);
}

TEST(a_damaged_worker_file_leaves_the_others_counted)
{
    start();
    put_worker(store, 1, &(struct nm_stats){ .tests = 5 });
    put_worker(store, 2, &(struct nm_stats){ .tests = 7 });
    put_file(nm_store_path(store), "workers/00000000001/stats.json",
             "{\"stats\": {\"tests\": -1}}");
    refresh();
    assert_int_equal(overview.total.tests, 7);
}

TEST(asking_for_the_turn_to_publish_takes_it)
{
    start();
    CHECK(nm_overview_is_due(store));
    CHECK_OK(nm_overview_publish(&overview, store, &err));
    const char *summary = path_in(nm_store_path(store), "summary.json");
    CHECK(utimes(summary, (struct timeval[2]){ { 1 }, { 1 } }) == 0);
    CHECK(nm_overview_is_due(store));
    CHECK(nm_disk_age(nm_store_disk(store), "summary.json") < 3600);
}

RUN_TESTS(CASE(time_counts_once_while_workers_overlap_and_not_at_all_between_runs),
          CASE(coverage_is_a_union_over_the_latest_build_alone),
          CASE(lists_are_joined_by_name_and_old_warnings_lapse),
          CASE(a_long_run_keeps_a_short_series_that_spans_it),
          CASE(a_worker_that_dies_on_this_machine_stops_counting_as_running_at_once),
          CASE(a_damaged_worker_file_leaves_the_others_counted),
          CASE(asking_for_the_turn_to_publish_takes_it))
