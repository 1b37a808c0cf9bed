/* Coverage and comparisons from the preloaded library, under every executor that has it. */
#include "awkward_rig.h"
#include "cover/map/modules.h"

enum { MAX_FEATURES = 1024 };

struct trace {
    size_t count;
    uint32_t features[MAX_FEATURES];
};

static struct nm_coverage *coverage;

static void open_covered(enum nm_executor_kind executor, const char *script)
{
    rig_close();
    if (coverage)
        nm_coverage_free(coverage);
    rig.config.coverage = coverage = nm_coverage_new();
    rig_open(executor, script);
}

static size_t count_new(const char *line)
{
    assert_int_equal(rig_session(line), NM_OUTCOME_FINISHED);
    return rig.result.new_feature_count;
}

static void check_new_once(const char *line)
{
    CHECK(count_new(line) > 0);
    assert_int_equal(count_new(line), 0);
}

static struct trace trace(const char *line)
{
    nm_target_trace(rig.target);
    count_new(line);
    struct trace trace = { rig.result.feature_count };
    CHECK(trace.count > 0 && trace.count <= MAX_FEATURES);
    memcpy(trace.features, rig.result.features, trace.count * sizeof *trace.features);
    return trace;
}

static void check_same(struct trace a, struct trace b)
{
    assert_int_equal(a.count, b.count);
    assert_memory_equal(a.features, b.features, a.count * sizeof *a.features);
}

TEST(a_block_is_new_once_and_a_trace_is_the_same_under_every_executor)
{
    struct trace first = { 0 };
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_RESTART; executor++) {
        open_covered(executor, "./changer thread");
        check_new_once("global");
        check_new_once("heap");
        if (first.count == 0)
            first = trace("umask");
        check_same(trace("umask"), first);
        CHECK(count_new("umask") == 0 && rig.result.feature_count == 0);
        CHECK(count_new("alarm") > 0);
    }
}

TEST(a_watch_reports_only_the_features_that_it_names)
{
    open_covered(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    count_new("global");
    CHECK(count_new("heap") > 0);
    uint32_t feature = rig.result.new_features[0];
    nm_target_watch(rig.target, &feature, 1);
    count_new("global");
    assert_int_equal(rig.result.feature_count, 0);
    nm_target_watch(rig.target, &feature, 1);
    assert_int_equal(count_new("heap"), 0);
    CHECK(rig.result.feature_count == 1 && rig.result.features[0] == feature);
}

TEST(the_server_and_its_plug_ins_are_covered_but_not_its_wrapper_or_libc)
{
    open_covered(NM_EXECUTOR_SNAPSHOT, "ls > /dev/null; env -i ./changer fork");
    assert_int_equal(nm_coverage_module_count(coverage), 2);
    count_new("global");
    size_t before = nm_coverage_module(coverage, 1)->covered;
    CHECK(count_new("plug_in") > 0 && nm_coverage_module(coverage, 1)->covered > before);
}

TEST(coverage_survives_a_server_that_starts_itself_again_or_shuts_signals_out)
{
    static const char *const scripts[] = { "exec ./changer again", "exec ./changer deaf",
                                           "exec ./changer pool" };
    for (size_t i = 0; i < NM_COUNT(scripts); i++) {
        open_covered(NM_EXECUTOR_REUSE, scripts[i]);
        CHECK(count_new("global") > 0);
        open_covered(NM_EXECUTOR_SNAPSHOT, scripts[i]);
        CHECK(count_new("global") > 0);
    }
    open_covered(NM_EXECUTOR_REUSE, "exec ./changer seccomp");
    CHECK(count_new("global") > 0);
}

TEST(what_a_saved_or_unfaithful_session_reached_is_still_new_afterwards)
{
    bool saved;
    open_covered(NM_EXECUTOR_SNAPSHOT, "exec ./awkward");
    count_new("quiet");
    rig_begin();
    rig_say("count");
    CHECK_OK(nm_target_save(rig.target, 0, &saved, &err));
    CHECK(saved && count_new("count") > 0);
    rig_begin();
    rig_say("pieces");
    rig_say("shell true");
    CHECK(rig_end() == NM_OUTCOME_UNFAITHFUL && count_new("pieces") > 0);
}

static bool has_compared(const char *left, const char *right)
{
    const struct nm_comparison *comparisons = rig.result.compared.strings;
    for (size_t i = 0; i < rig.result.compared.string_count; i++)
        if (nm_span_equal(comparisons[i].left, nm_span_of_text(left)) &&
            nm_span_equal(comparisons[i].right, nm_span_of_text(right)))
            return true;
    return false;
}

static void probe(const char *line)
{
    rig_begin();
    nm_target_probe(rig.target, &(struct nm_probing){ .strings = true }, 0);
    rig_say("%s", line);
    rig_end();
}

TEST(a_comparison_that_fails_is_logged_when_that_is_asked_for)
{
    for (int executor = NM_EXECUTOR_SNAPSHOT; executor <= NM_EXECUTOR_REUSE; executor++) {
        open_covered(executor, "exec ./changer loop");
        count_new("guess cod");
        CHECK(!has_compared("cod", "swordfish"));
        probe("guess herring");
        CHECK(has_compared("herring", "swordfish"));
        probe("guess tuna");
        CHECK(has_compared("tuna", "swordfish") && !has_compared("herring", "swordfish"));
    }
}

TEST(cost_repeats_and_counts_the_work_done)
{
    open_covered(NM_EXECUTOR_SNAPSHOT, "exec ./changer loop");
    uint64_t costs[2][3];
    for (size_t turn = 0; turn < 2; turn++) {
        static const char *const lines[] = { "global", "create", "remap" };
        for (size_t i = 0; i < NM_COUNT(lines); i++) {
            count_new(lines[i]);
            costs[turn][i] = rig.result.cost;
        }
    }
    assert_memory_equal(costs[0], costs[1], sizeof costs[0]);
    CHECK(costs[0][0] < costs[0][1] && costs[0][1] < costs[0][2]);
}

RUN_RIG_TESTS(RIG_CASE(a_block_is_new_once_and_a_trace_is_the_same_under_every_executor),
              RIG_CASE(a_watch_reports_only_the_features_that_it_names),
              RIG_CASE(the_server_and_its_plug_ins_are_covered_but_not_its_wrapper_or_libc),
              RIG_CASE(coverage_survives_a_server_that_starts_itself_again_or_shuts_signals_out),
              RIG_CASE(what_a_saved_or_unfaithful_session_reached_is_still_new_afterwards),
              RIG_CASE(a_comparison_that_fails_is_logged_when_that_is_asked_for),
              RIG_CASE(cost_repeats_and_counts_the_work_done))
