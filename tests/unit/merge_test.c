#include "base/rng.h"
#include "store/merge.h"
#include "unit/campaign_maker.h"
#include "unit/check.h"

enum { ROUNDS = 8, GOALS = 24 };

static const char *merge_into(const char *path, bool distil, const char **inputs)
{
    struct nm_names names = { inputs };
    while (inputs[names.count] != NULL)
        names.count++;
    struct nm_store *store;
    CHECK_OK(nm_merge(&names, path, distil, &store, &err));
    nm_store_close(store);
    return path;
}
#define MERGE_INTO(path, ...) merge_into((path), false, (const char *[]){ __VA_ARGS__, NULL })
#define MERGE(...) MERGE_INTO(scratch_folder(), __VA_ARGS__)
#define DISTIL(...) merge_into(scratch_folder(), true, (const char *[]){ __VA_ARGS__, NULL })

/* Of every name and byte below the path. */
static uint64_t digest(const char *path)
{
    struct nm_arena arena = { 0 };
    struct nm_buffer content = { 0 };
    struct nm_names names = { 0 };
    if (nm_path_is_folder(path))
        CHECK_OK(nm_folder_list(path, &arena, &names, &err));
    else
        CHECK_OK(nm_file_read(path, SIZE_MAX, &content, &err));
    uint64_t hash = nm_span_hash(nm_buffer_span(&content), 0);
    for (size_t i = 0; i < names.count; i++)
        hash = nm_span_hash(nm_span_of_text(names.items[i]),
                            nm_mix(hash, digest(path_in(path, names.items[i]))));
    nm_buffer_free(&content);
    nm_arena_free(&arena);
    return hash;
}

/* The cases and findings come from small pools, so that campaigns overlap and disagree. */
static void work_at_random(struct nm_worker *worker, struct nm_rng *rng)
{
    static const char *const rules[] = { "", "", "0", "1", "2" };
    for (size_t cases = nm_rng_between(rng, 10, 20); cases > 0; cases--) {
        struct nm_rng of_case = { nm_rng_below(rng, 60) };
        struct nm_disk_name text =
            nm_disk_name("case %*d", (int)(of_case.state % 7), (int)of_case.state);
        uint32_t features[8];
        for (size_t i = 0; i < NM_COUNT(features); i++)
            features[i] = (uint32_t)nm_rng_below(&of_case, GOALS);
        uint64_t transition = nm_rng_below(&of_case, 4);
        struct nm_kept kept = { nm_span_of_text(text.text),
                                nm_rng_between(rng, 1, 2),
                                features,
                                NM_COUNT(features),
                                &transition,
                                1,
                                rules[nm_rng_below(&of_case, NM_COUNT(rules))] };
        CHECK_OK(nm_worker_keep(worker, &kept, &err));
    }
    for (size_t findings = nm_rng_below(rng, 4); findings > 0; findings--)
        add_crash(worker, nm_disk_name("f%zu", nm_rng_below(rng, 3)).text, nm_rng_one_in(rng, 2),
                  &"shrinking"[nm_rng_below(rng, 3)]);
    struct nm_stats stats = { .seconds = 1, .tests = nm_rng_below(rng, 1000) };
    CHECK_OK(nm_worker_save(worker, &stats, true, &err));
}

/* Where `earlier` is given, it gets a copy that was taken while the campaign ran. */
static const char *random_campaign(struct nm_rng *rng, const char **earlier)
{
    const char *path = scratch_folder();
    struct nm_store *store = open_campaign(path, NM_STORE_CREATE);
    struct nm_worker *worker = open_worker(store);
    work_at_random(worker, rng);
    if (earlier != NULL) {
        *earlier = MERGE(path);
        work_at_random(worker, rng);
    }
    nm_worker_close(worker);
    nm_store_close(store);
    return path;
}

TEST(merging_is_commutative_associative_and_idempotent)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        struct nm_rng rng = { seed };
        const char *old_a, *a = random_campaign(&rng, &old_a);
        const char *b = random_campaign(&rng, NULL), *c = random_campaign(&rng, NULL);
        const char *all = MERGE(a, b, c);
        uint64_t expected = digest(all);
        CHECK(digest(MERGE(a, b)) != expected);
        CHECK(digest(MERGE(c, a, b)) == expected);
        CHECK(digest(MERGE(MERGE(c, b), a)) == expected);
        CHECK(digest(MERGE(b, all, old_a, all)) == expected);
        CHECK(digest(MERGE_INTO(all, a, c)) == expected);
    }
}

static uint64_t tests_in(const char *path)
{
    struct nm_store *store = open_campaign(path, NM_STORE_READ);
    struct nm_overview overview = { 0 };
    CHECK_OK(nm_overview_read(&overview, store, &err));
    uint64_t tests = overview.total.tests;
    nm_overview_free(&overview);
    nm_store_close(store);
    return tests;
}

/* A bit for each goal. */
struct reach {
    uint64_t features[3], transitions, rules;
    size_t cases;
};

static enum nm_status add_reach(void *context, const struct nm_kept *kept, struct nm_error *err)
{
    (void)err;
    struct reach *reach = context;
    CHECK(kept->identity != 0);
    for (size_t i = 0; i < kept->feature_count; i++)
        reach->features[kept->identity] |= UINT64_C(1) << kept->features[i];
    reach->transitions |= UINT64_C(1) << kept->transitions[0];
    reach->rules |= *kept->rule == '\0' ? 0 : UINT64_C(1) << (*kept->rule - '0');
    reach->cases++;
    return NM_OK;
}

static void add_reach_of(const char *path, struct reach *reach)
{
    struct nm_store *store = open_campaign(MERGE(path), NM_STORE_RESUME);
    struct nm_worker *worker = open_worker(store);
    CHECK_OK(nm_worker_sync(worker, &(struct nm_sync_handler){ add_reach, NULL, reach }, &err));
    nm_worker_close(worker);
    nm_store_close(store);
}

TEST(distilling_keeps_every_goal_in_fewer_cases_whatever_the_order)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        struct nm_rng rng = { seed };
        const char *a = random_campaign(&rng, NULL), *b = random_campaign(&rng, NULL);
        const char *small = DISTIL(a, b);
        struct reach before = { 0 }, after = { 0 };
        add_reach_of(a, &before);
        add_reach_of(b, &before);
        add_reach_of(small, &after);
        assert_memory_equal(&before, &after, offsetof(struct reach, cases));
        CHECK(after.cases < before.cases * 3 / 4);
        CHECK(digest(DISTIL(b, a)) == digest(small));
        CHECK(digest(DISTIL(small)) == digest(small));
    }
}

TEST(merging_into_a_campaign_adds_to_it_and_counts_no_test_twice)
{
    struct nm_rng rng = { 1 };
    const char *a = random_campaign(&rng, NULL), *b = random_campaign(&rng, NULL);
    uint64_t tests = tests_in(a) + tests_in(b), corpus = digest(path_in(MERGE(a, b), "corpus"));
    MERGE_INTO(MERGE_INTO(a, b), a, b);
    assert_int_equal(tests_in(a), tests);
    CHECK(digest(path_in(a, "corpus")) == corpus);
    struct nm_store *store;
    CHECK_FAILS(nm_merge(&(struct nm_names){ &b, 1 }, a, true, &store, &err), "a new folder");
}

TEST(of_two_versions_of_a_finding_the_confirmed_and_smaller_one_stays)
{
    const char *cases[] = { "x", "longer", "short" }, *paths[NM_COUNT(cases)];
    for (size_t i = 0; i < NM_COUNT(cases); i++) {
        struct nm_store *store = open_campaign(paths[i] = scratch_folder(), NM_STORE_CREATE);
        struct nm_worker *worker = open_worker(store);
        add_crash(worker, "f1", i > 0, cases[i]);
        nm_worker_close(worker);
        nm_store_close(store);
    }
    assert_string_equal(text_of_file(MERGE(paths[0], paths[2], paths[1]), "findings/f1/case"),
                        "short");
}

RUN_TESTS(CASE(merging_is_commutative_associative_and_idempotent),
          CASE(distilling_keeps_every_goal_in_fewer_cases_whatever_the_order),
          CASE(merging_into_a_campaign_adds_to_it_and_counts_no_test_twice),
          CASE(of_two_versions_of_a_finding_the_confirmed_and_smaller_one_stays))
