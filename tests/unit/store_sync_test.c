#include "base/rng.h"
#include "store/journal.h"
#include "store/stored_case.h"
#include "unit/campaign_maker.h"
#include "unit/check.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Lists a case by its text, with ? when it has no note, and a finding as !ID. */
static enum nm_status list_case(void *list, const struct nm_kept *kept, struct nm_error *err)
{
    (void)err;
    nm_buffer_add(list, kept->text);
    nm_buffer_add_text(list, kept->identity == 0 ? "? " : " ");
    return NM_OK;
}

static void list_finding(void *list, const struct nm_finding *finding)
{
    nm_buffer_printf(list, "!%s ", finding->id);
}

static const char *synced(struct nm_worker *worker)
{
    static struct nm_buffer list;
    nm_buffer_clear(&list);
    struct nm_sync_handler handler = { list_case, list_finding, &list };
    CHECK_OK(nm_worker_sync(worker, &handler, &err));
    return nm_buffer_text(&list);
}

struct pair {
    const char *path;
    struct nm_store *store;
    struct nm_worker *first, *second;
};

static struct pair open_pair(void)
{
    const char *path = scratch_folder();
    struct nm_store *store = open_campaign(path, NM_STORE_CREATE);
    return (struct pair){ path, store, open_worker(store), open_worker(store) };
}

static void close_pair(struct pair *pair)
{
    nm_worker_close(pair->first);
    nm_worker_close(pair->second);
    nm_store_close(pair->store);
}

static const char *file_of(const char *text)
{
    return path_in("corpus", nm_stored_case_name(nm_span_of_text(text)).text);
}

TEST(a_worker_learns_each_of_the_others_cases_once_and_never_its_own)
{
    struct pair pair = open_pair();
    keep_text(pair.first, "a");
    keep_text(pair.second, "b");
    keep_text(pair.first, "both");
    keep_text(pair.second, "both");
    add_crash(pair.first, "f1", true, "x");
    keep_text(pair.first, "c");
    assert_string_equal(synced(pair.second), "a !f1 c ");
    assert_string_equal(synced(pair.second), "");
    keep_text(pair.second, "d");
    assert_string_equal(synced(pair.first), "b d ");
    struct nm_worker *resumed = open_worker(pair.store);
    assert_string_equal(synced(resumed), "a b both !f1 c d ");
    nm_worker_close(resumed);
    close_pair(&pair);
}

TEST(damage_costs_only_the_damaged_file)
{
    struct pair pair = open_pair();
    const char *texts[] = { "torn", "unnoted", "whole", "beyond a gap" };
    for (size_t i = 0; i < NM_COUNT(texts); i++)
        keep_text(pair.first, texts[i]);
    put_file(pair.path, file_of("torn"), "");
    put_file(pair.path, "journal/00000001", "c");
    CHECK(rename(path_in(pair.path, "journal/00000003"), path_in(pair.path, "journal/00000004")) ==
          0);
    put_file(pair.path, "corpus/zz-by-hand", "mine");
    put_file(pair.path, "corpus/zz-copy", "whole");
    const char *list = synced(pair.second);
    CHECK(strstr(list, "whole ") == list && strstr(list, "unnoted? ") != NULL);
    CHECK(strstr(list, "beyond a gap? ") != NULL && strstr(list, "mine? ") != NULL);
    assert_int_equal(strlen(list), strlen("whole unnoted? beyond a gap? mine? "));
    close_pair(&pair);
}

TEST(one_id_is_one_finding_and_a_confirmed_one_wins)
{
    struct pair pair = open_pair();
    CHECK(add_crash(pair.first, "f1", false, "first"));
    CHECK(!add_crash(pair.second, "f1", false, "second"));
    CHECK(add_crash(pair.second, "f1", true, "confirmed"));
    CHECK(!add_crash(pair.first, "f1", true, "late"));
    assert_string_equal(text_of_file(pair.path, "findings/f1/case"), "confirmed");
    close_pair(&pair);
}

TEST(a_blob_comes_from_the_youngest_worker_that_saved_it)
{
    struct pair pair = open_pair();
    struct nm_buffer blob = { 0 };
    CHECK(!nm_worker_load_blob(pair.first, "filter", &blob));
    CHECK_OK(nm_worker_save_blob(pair.first, "filter", NM_SPAN("old"), &err));
    usleep(2000); /* names tell ages apart to the millisecond */
    struct nm_worker *younger = open_worker(pair.store);
    CHECK(nm_worker_load_blob(younger, "filter", &blob));
    CHECK_OK(nm_worker_save_blob(younger, "filter", NM_SPAN("new"), &err));
    CHECK(nm_worker_load_blob(pair.first, "filter", &blob));
    CHECK_BYTES(nm_buffer_span(&blob), "oldnew");
    nm_buffer_free(&blob);
    nm_worker_close(younger);
    close_pair(&pair);
}

static size_t count_of(const char *text, char wanted)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == wanted;
    return count;
}

TEST(writers_that_race_lose_nothing_and_agree_on_a_finding)
{
    enum { WRITERS = 4, EACH = 100 };
    struct pair pair = open_pair();
    synced(pair.first); /* from here on it learns by the journal alone */
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() != 0)
            continue;
        struct nm_worker *worker = open_worker(pair.store);
        for (int i = 0; i < EACH; i++) {
            keep_text(worker, nm_disk_name("#%d.%d", writer, i).text);
            add_crash(worker, nm_disk_name("f%d", i / 10).text, true, "x");
        }
        _exit(0);
    }
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);
    const char *list = synced(pair.first);
    assert_int_equal(count_of(list, '#'), WRITERS * EACH);
    assert_int_equal(count_of(list, '!'), EACH / 10);
    close_pair(&pair);
}

TEST(a_write_that_fails_leaves_nothing_and_can_be_repeated)
{
    struct pair pair = open_pair();
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    signal(SIGXFSZ, SIG_IGN);
    struct nm_kept kept = { .text = NM_SPAN("longer than the limit"), .identity = 1 };
    struct nm_finding finding = { .id = "f1" };
    struct nm_error failure;
    bool added;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, usual.rlim_max }) == 0);
    enum nm_status keeping = nm_worker_keep(pair.first, &kept, &failure);
    enum nm_status adding = nm_worker_add_finding(pair.first, &finding, NULL, 0, &added, &failure);
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(keeping == NM_SYSTEM && adding == NM_SYSTEM);
    CHECK(!nm_path_exists(path_in(pair.path, "findings/f1")));
    assert_string_equal(synced(pair.second), "");
    CHECK_OK(nm_worker_keep(pair.first, &kept, &err));
    assert_string_equal(synced(pair.second), "longer than the limit ");
    close_pair(&pair);
}

TEST(a_note_gives_back_any_set_of_features_and_no_part_of_it_passes_for_whole)
{
    enum { SPAN = 300 };
    struct nm_rng rng = { 1 };
    struct nm_arena arena = { 0 };
    struct nm_buffer bytes = { 0 };
    for (int round = 0; round < 100; round++) {
        uint32_t base = round % 2 ? UINT32_MAX - (SPAN - 1) : 0, features[4 * SPAN];
        bool present[SPAN] = { false };
        size_t count = nm_rng_below(&rng, NM_COUNT(features)), at = 0;
        for (size_t i = 0; i < count; i++) {
            features[i] = base + (uint32_t)nm_rng_below(&rng, SPAN);
            present[features[i] - base] = true;
        }
        uint64_t key = nm_rng_next(&rng);
        struct nm_journal_note read, note = { .kept = { .name = "n",
                                                        .rule = "r",
                                                        .identity = ~key,
                                                        .features = features,
                                                        .feature_count = count,
                                                        .transitions = &key,
                                                        .transition_count = 1 } };
        nm_buffer_clear(&bytes);
        nm_journal_encode(&note, &bytes);
        CHECK(nm_journal_decode(nm_buffer_span(&bytes), &arena, &read));
        for (uint32_t i = 0; i < SPAN; i++)
            CHECK(!present[i] ||
                  (at < read.kept.feature_count && read.kept.features[at++] == base + i));
        CHECK(at == read.kept.feature_count && read.kept.transitions[0] == key);
        CHECK(read.kept.identity == ~key && strcmp(read.kept.rule, "r") == 0);
        CHECK(!nm_journal_decode(nm_span_of(bytes.bytes, nm_rng_below(&rng, bytes.size)), &arena,
                                 &read));
    }
    nm_buffer_free(&bytes);
    nm_arena_free(&arena);
}

RUN_TESTS(CASE(a_worker_learns_each_of_the_others_cases_once_and_never_its_own),
          CASE(damage_costs_only_the_damaged_file),
          CASE(one_id_is_one_finding_and_a_confirmed_one_wins),
          CASE(a_blob_comes_from_the_youngest_worker_that_saved_it),
          CASE(writers_that_race_lose_nothing_and_agree_on_a_finding),
          CASE(a_write_that_fails_leaves_nothing_and_can_be_repeated),
          CASE(a_note_gives_back_any_set_of_features_and_no_part_of_it_passes_for_whole))
