#include "unit/campaign_maker.h"

#include "unit/check.h"

static struct nm_arena texts;

const struct nm_settings toy_settings = { .protocol = "toy", .method = "auto", .executor = "auto" };

const char *path_in(const char *folder, const char *name)
{
    return nm_arena_format(&texts, "%s/%s", folder, name);
}

const char *text_of_file(const char *folder, const char *name)
{
    struct nm_buffer content = { 0 };
    CHECK_OK(nm_file_read(path_in(folder, name), SIZE_MAX, &content, &err));
    const char *text = nm_arena_text(&texts, nm_buffer_span(&content));
    nm_buffer_free(&content);
    return text;
}

void put_file(const char *folder, const char *name, const char *text)
{
    CHECK_OK(nm_file_write(path_in(folder, name), nm_span_of_text(text), &err));
}

struct nm_store *open_campaign(const char *path, enum nm_store_mode mode)
{
    struct nm_store *store;
    CHECK_OK(nm_store_open(path, mode, &toy_settings, NM_SPAN("protocol toy\n"), &store, &err));
    return store;
}

struct nm_worker *open_worker(const struct nm_store *store)
{
    struct nm_worker *worker;
    CHECK_OK(nm_worker_open(store, &worker, &err));
    return worker;
}

void keep_text(struct nm_worker *worker, const char *text)
{
    struct nm_kept kept = { .text = nm_span_of_text(text), .identity = 1 };
    CHECK_OK(nm_worker_keep(worker, &kept, &err));
}

bool add_crash(struct nm_worker *worker, const char *id, bool confirmed, const char *case_text)
{
    struct nm_finding finding = {
        .id = id, .kind = "crash", .title = "SIGSEGV in parse", .confirmed = confirmed
    };
    struct nm_finding_file file = { "case", nm_span_of_text(case_text) };
    bool added;
    CHECK_OK(nm_worker_add_finding(worker, &finding, &file, 1, &added, &err));
    return added;
}

void put_worker(const struct nm_store *store, double began, const struct nm_stats *stats)
{
    const struct nm_disk *disk = nm_store_disk(store);
    struct nm_worker_file file = { .host = "elsewhere",
                                   .opened = began,
                                   .began = began,
                                   .updated = began + stats->seconds,
                                   .stats = *stats };
    struct nm_disk_name name = nm_disk_name("%011.0f", began);
    CHECK_OK(nm_disk_make_folder(disk, path_in(NM_WORKERS, name.text), &err));
    CHECK_OK(nm_schema_save(&nm_worker_schema, &file, NM_SCHEMA_COMPACT, disk,
                            nm_worker_file_name(name.text).text, &err));
}
