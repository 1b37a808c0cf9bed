#include "unit/campaign_maker.h"
#include "unit/check.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_REFUSED(path, mode, words)                                                           \
    do {                                                                                           \
        struct nm_store *refused;                                                                  \
        CHECK_FAILS(nm_store_open((path), (mode), &toy_settings, NO_DESCRIPTION, &refused, &err),  \
                    (words));                                                                      \
    } while (0)

static const char *stopped_campaign(void)
{
    const char *path = scratch_folder();
    nm_store_close(open_campaign(path, NM_STORE_CREATE));
    return path;
}

TEST(settings_come_back_byte_for_byte_without_what_reaches_outside)
{
    const char *command[] = { "./my server", "caf\xe9\n\\x41", "" };
    struct nm_setting options[] = { { "share", "/etc" }, { "set", "user=\xff" }, { "no-sandbox" } };
    struct nm_settings settings = { .protocol = "toy",
                                    .command = { command, NM_COUNT(command) },
                                    .options = { options, NM_COUNT(options) } };
    const char *path = path_in(scratch_folder(), "not/yet there");
    struct nm_store *store;
    CHECK_OK(nm_store_open(path, NM_STORE_CREATE, &settings, NM_SPAN("text"), &store, &err));
    nm_store_close(store);
    CHECK(strstr(text_of_file(path, "campaign.json"), "/etc") == NULL);

    store = open_campaign(path, NM_STORE_READ);
    const struct nm_settings *read = nm_store_settings(store);
    CHECK(read->command.count == 3 && read->command.items[3] == NULL && read->options.count == 1);
    for (size_t i = 0; i < NM_COUNT(command); i++)
        assert_string_equal(read->command.items[i], command[i]);
    assert_string_equal(read->options.items[0].value, "user=\xff");
    CHECK_BYTES(nm_store_description(store), "text");
    nm_store_close(store);
}

TEST(a_folder_cannot_ask_to_leave_the_sandbox)
{
    const char *path = stopped_campaign();
    put_file(path, "campaign.json",
             "{\"format\": 1, \"campaign\": {\"protocol\": \"toy\", \"options\": ["
             "{\"name\": \"no-sandbox\"}, {\"name\": \"forward\", \"value\": \"22\"}]}}");
    struct nm_store *store = open_campaign(path, NM_STORE_READ);
    assert_int_equal(nm_store_settings(store)->options.count, 0);
    nm_store_close(store);
}

TEST(creating_overwrites_neither_a_campaign_nor_other_files)
{
    CHECK_REFUSED(stopped_campaign(), NM_STORE_CREATE, "--resume");
    const char *path = scratch_folder();
    put_file(path, "description.nm", "mine");
    CHECK_REFUSED(path, NM_STORE_CREATE, "not empty");
    CHECK_REFUSED(path, NM_STORE_JOIN, "not empty");
    CHECK_REFUSED(path, NM_STORE_RESUME, "not a campaign folder");
    assert_string_equal(text_of_file(path, "description.nm"), "mine");
}

TEST(a_creation_that_was_cut_short_can_be_repeated)
{
    const char *path = scratch_folder();
    put_file(path, "lock", "");
    put_file(path, "description.nm", "half");
    nm_store_close(open_campaign(path, NM_STORE_CREATE));
    assert_string_equal(text_of_file(path, "description.nm"), "protocol toy\n");
}

TEST(a_running_campaign_can_be_joined_but_not_resumed)
{
    const char *path = scratch_folder();
    struct nm_store *running = open_campaign(path, NM_STORE_CREATE);
    CHECK_REFUSED(path, NM_STORE_CREATE, "already holds a campaign");
    CHECK_REFUSED(path, NM_STORE_RESUME, "still running");
    nm_store_close(open_campaign(path, NM_STORE_JOIN));
    nm_store_close(running);
    put_file(path, ".draft-0123", "left by a kill");
    nm_store_close(open_campaign(path, NM_STORE_RESUME));
    CHECK(!nm_path_exists(path_in(path, ".draft-0123")));
}

TEST(a_live_worker_on_another_machine_bars_a_resume_without_any_lock)
{
    const char *path = scratch_folder();
    struct nm_store *store = open_campaign(path, NM_STORE_CREATE);
    put_worker(store, nm_disk_time() + 10, &(struct nm_stats){ .seconds = 5 });
    nm_store_close(store);
    CHECK_REFUSED(path, NM_STORE_RESUME, "running on elsewhere");
}

TEST(of_many_that_join_at_once_exactly_one_creates)
{
    enum { JOINERS = 6, CREATED = 10, JOINED = 11 };
    const char *path = path_in(scratch_folder(), "out");
    for (int i = 0; i < JOINERS; i++) {
        struct nm_store *store;
        struct nm_error err;
        if (fork() == 0)
            _exit(nm_store_open(path, NM_STORE_JOIN, &toy_settings, NO_DESCRIPTION, &store, &err)
                      ? 1
                  : nm_store_is_new(store) ? CREATED
                                           : JOINED);
    }
    int created = 0, joined = 0;
    for (int status; wait(&status) > 0;) {
        created += WEXITSTATUS(status) == CREATED;
        joined += WEXITSTATUS(status) == JOINED;
    }
    assert_int_equal(created, 1);
    assert_int_equal(joined, JOINERS - 1);
}

TEST(a_newer_format_or_another_protocol_is_refused_by_name)
{
    const char *path = stopped_campaign();
    put_file(path, "campaign.json", "{\"format\": 1, \"campaign\": {\"protocol\": \"other\"}}");
    CHECK_REFUSED(path, NM_STORE_JOIN, "for the protocol other, not toy");
    put_file(path, "campaign.json", "{\"format\": 7, \"campaign\": [\"changed\"]}");
    CHECK_REFUSED(path, NM_STORE_READ, "has format 7");
    put_file(path, "campaign.json", "{\"format\": 1, \"campaign\": {\"command\": 3}}");
    CHECK_REFUSED(path, NM_STORE_READ, "campaign.json: a value of the wrong kind at \"command\"");
}

TEST(links_and_pipes_in_a_folder_lead_nowhere)
{
    const char *path = stopped_campaign(), *outside = scratch_folder();
    put_file(outside, "precious", "kept");
    CHECK(symlink(path_in(outside, "precious"), path_in(path, "report.html")) == 0);
    CHECK(mkfifo(path_in(path, "summary.json"), 0600) == 0);
    CHECK(rmdir(path_in(path, "corpus")) == 0 && symlink(outside, path_in(path, "corpus")) == 0);
    CHECK_REFUSED(path, NM_STORE_RESUME, "corpus: not a folder");

    struct nm_store *store = open_campaign(path, NM_STORE_READ);
    struct nm_overview overview = { 0 };
    struct nm_buffer stolen = { 0 };
    CHECK(nm_disk_read(nm_store_disk(store), "corpus/precious", &stolen) != 0);
    CHECK(nm_disk_read(nm_store_disk(store), "report.html", &stolen) != 0);
    CHECK_OK(nm_store_write(store, "report.html", NM_SPAN("page"), &err));
    CHECK_OK(nm_overview_publish(&overview, store, &err));
    assert_int_equal(overview.corpus, 0);
    assert_string_equal(text_of_file(outside, "precious"), "kept");
    nm_overview_free(&overview);
    nm_store_close(store);
}

TEST(only_a_new_campaign_that_holds_nothing_is_abandoned)
{
    const char *path = path_in(scratch_folder(), "out");
    nm_store_abandon(open_campaign(path, NM_STORE_CREATE));
    CHECK(!nm_path_exists(path));

    struct nm_store *store = open_campaign(path, NM_STORE_CREATE);
    struct nm_worker *worker = open_worker(store);
    add_crash(worker, "abc", true, "case");
    nm_worker_close(worker);
    nm_store_abandon(store);
    struct nm_arena arena = { 0 };
    assert_string_equal(nm_path_name(nm_store_locate(path_in(path, "findings/abc/case"), &arena)),
                        "out");
    nm_arena_free(&arena);

    path = stopped_campaign();
    nm_store_abandon(open_campaign(path, NM_STORE_RESUME));
    CHECK(nm_path_exists(path_in(path, "campaign.json")));
}

RUN_TESTS(CASE(settings_come_back_byte_for_byte_without_what_reaches_outside),
          CASE(a_folder_cannot_ask_to_leave_the_sandbox),
          CASE(creating_overwrites_neither_a_campaign_nor_other_files),
          CASE(a_creation_that_was_cut_short_can_be_repeated),
          CASE(a_running_campaign_can_be_joined_but_not_resumed),
          CASE(a_live_worker_on_another_machine_bars_a_resume_without_any_lock),
          CASE(of_many_that_join_at_once_exactly_one_creates),
          CASE(a_newer_format_or_another_protocol_is_refused_by_name),
          CASE(links_and_pipes_in_a_folder_lead_nowhere),
          CASE(only_a_new_campaign_that_holds_nothing_is_abandoned))
