/* Edges and loop counts, from detours in the code that a server's processes share. */
#include "awkward_rig.h"
#include "cover/map/modules.h"

static struct nm_coverage *coverage;

static void open_refined(int executor, const char *script, bool by_edges, bool by_loops)
{
    rig_close();
    nm_coverage_free(coverage);
    rig.config.coverage = coverage = nm_coverage_new();
    nm_coverage_refine(coverage, by_edges, by_loops);
    rig_open(executor, script);
}

/* A session of one command, which must give the number. */
static size_t count_new(const char *command, long expected)
{
    rig_begin();
    assert_int_equal(strtol(rig_say("%s", command), NULL, 10), expected);
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
    return rig.result.new_feature_count;
}

static size_t count_known_edges(void)
{
    const struct nm_module *module = nm_coverage_module(coverage, 0);
    size_t count = 0;
    for (size_t i = 0; i < module->graph.edges.count; i++)
        count += nm_module_knows_edge(module, i);
    return count;
}

static void check_edge_is_new_once(void)
{
    count_new("skip 1", 8);
    count_new("skip 1", 8);
    size_t blocks = nm_coverage_covered(coverage), edges = count_known_edges();
    assert_int_equal(count_new("skip 0", 7), 1);
    uint32_t edge = rig.result.new_features[0];
    CHECK(nm_coverage_covered(coverage) == blocks && count_known_edges() == edges + 1);
    assert_int_equal(count_new("skip 0", 7), 0);
    for (int skips = 0; skips < 2; skips++) {
        nm_target_watch(rig.target, &edge, 1);
        count_new(skips ? "skip 0" : "skip 1", skips ? 7 : 8);
        assert_int_equal(rig.result.feature_count, skips);
    }
}

static void check_only_a_higher_class_is_new(void)
{
    count_new("turn 2", 4);
    assert_int_equal(count_new("turn 4", 8), 0);
    assert_int_equal(count_new("turn 20", 40), 3);
    CHECK(count_new("turn 9", 18) == 0 && count_new("turn 32", 64) == 0);
    assert_int_equal(count_new("turn 1000", 2000), 3);
    uint32_t top = rig.result.new_features[2];
    assert_int_equal(count_new("turn 50000", 100000), 0);
    for (int is_long = 0; is_long < 2; is_long++) {
        nm_target_watch(rig.target, &top, 1);
        count_new(is_long ? "turn 129" : "turn 128", is_long ? 258 : 256);
        assert_int_equal(rig.result.feature_count, is_long);
    }
}

TEST(an_edge_and_a_higher_count_are_new_once_under_every_executor_and_in_every_build)
{
    static const char *const scripts[] = { "exec ./winding", "exec ./winding-fixed",
                                           "exec ./winding-asan" };
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_RESTART; executor++) {
        for (size_t i = 0; i < (executor % 2 == 0 ? NM_COUNT(scripts) : 1); i++) {
            open_refined(executor, scripts[i], true, true);
            check_edge_is_new_once();
            check_only_a_higher_class_is_new();
        }
    }
}

TEST(each_can_be_left_out)
{
    for (int by_edges = 0; by_edges < 2; by_edges++) {
        open_refined(NM_EXECUTOR_SNAPSHOT, "exec ./winding", by_edges, !by_edges);
        count_new("skip 1", 8);
        count_new("turn 2", 4);
        assert_int_equal(count_new("skip 0", 7), by_edges);
        assert_int_equal(count_new("turn 5", 10), !by_edges);
    }
}

TEST(a_fault_in_moved_code_has_its_true_place)
{
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_REUSE; executor += 2) {
        for (int has_asan = 0; has_asan < 2; has_asan++) {
            uint64_t offsets[2], sites[2];
            for (int moves = 0; moves < 2; moves++) {
                open_refined(executor, has_asan ? "exec ./winding-asan" : "exec ./winding", moves,
                             moves);
                CHECK(rig_session("peek 8") != NM_OUTCOME_FINISHED);
                assert_string_equal(rig_own_frame()->function, "peek");
                offsets[moves] = rig_own_frame()->offset;
                sites[moves] = rig.result.fault.site;
            }
            CHECK(offsets[0] == offsets[1] && sites[0] == sites[1]);
        }
        open_refined(executor, "exec ./winding", true, true);
        assert_int_equal(rig_session("spin 1"), NM_OUTCOME_HUNG);
        assert_string_equal(rig_own_frame()->function, "spin");
    }
}

TEST(code_is_moved_from_under_a_running_thread)
{
    for (int round = 0; round < 2; round++) {
        open_refined(NM_EXECUTOR_REUSE, "exec ./winding restless", true, true);
        count_new("turn 3", 6);
        count_new("skip 1", 8);
        assert_int_equal(rig.result.sessions_before, 1);
    }
}

static size_t count_traps_in(const char *function)
{
    const struct nm_module *module = nm_coverage_module(coverage, 0);
    const struct nm_graph *graph = &module->graph;
    size_t count = 0;
    for (size_t i = 0; i < module->detours.traps.count; i++) {
        uint32_t block = graph->edges.items[module->detours.traps.items[i].edge].from;
        const char *name = graph->functions.items[graph->blocks.items[block].function].name;
        count += name != NULL && strstr(name, function) != NULL;
    }
    return count;
}

TEST(a_sanitizer_and_its_checks_get_no_traps)
{
    open_refined(NM_EXECUTOR_REUSE, "exec ./winding-asan", true, false);
    CHECK(count_traps_in("skip") == 1 && count_traps_in("obey") == 0);
    CHECK(count_traps_in("__asan") == 0 && count_traps_in("__interceptor") == 0);
}

RUN_RIG_TESTS(
    RIG_CASE(an_edge_and_a_higher_count_are_new_once_under_every_executor_and_in_every_build),
    RIG_CASE(each_can_be_left_out), RIG_CASE(a_fault_in_moved_code_has_its_true_place),
    RIG_CASE(code_is_moved_from_under_a_running_thread),
    RIG_CASE(a_sanitizer_and_its_checks_get_no_traps))
