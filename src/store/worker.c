#include "store/worker.h"

#include "store/journal.h"
#include "store/layout.h"
#include "store/lock.h"
#include "store/stored_case.h"

#include <inttypes.h>
#include <unistd.h>

enum { MOST_SAMPLES = 128 };

struct nm_worker {
    const struct nm_store *store;
    const struct nm_disk *disk;
    struct nm_disk_name name, host;
    int lock;
    struct nm_worker_file file;
    double sample_spacing;

    struct nm_journal journal;
    struct nm_map met; /* cases, by name and identity */
    bool has_synced;
    struct nm_arena note_arena;
    struct nm_buffer text;
};

enum nm_status nm_worker_open(const struct nm_store *store, struct nm_worker **out,
                              struct nm_error *err)
{
    struct nm_worker *worker = nm_alloc(1, sizeof *worker);
    worker->store = store;
    worker->disk = worker->journal.disk = nm_store_disk(store);
    worker->host = nm_worker_host();
    worker->file = (struct nm_worker_file){ .host = worker->host.text, .opened = nm_disk_time() };
    worker->sample_spacing = 0.5;
    /* Names sort by age, and stay apart when campaigns are merged. */
    worker->name = nm_disk_name("%011" PRIx64 "-%08" PRIx32, (uint64_t)(worker->file.opened * 1000),
                                (uint32_t)nm_disk_unique());
    enum nm_status status = nm_lock_open(worker->disk, &worker->lock, err);
    if (status == NM_OK) {
        nm_lock_worker(worker->lock, worker->name.text);
        status = nm_disk_make_folder(worker->disk,
                                     nm_disk_name(NM_WORKERS "/%s", worker->name.text).text, err);
    }
    if (status != NM_OK) {
        nm_worker_close(worker);
        worker = NULL;
    }
    *out = worker;
    return status;
}

void nm_worker_close(struct nm_worker *worker)
{
    if (worker == NULL)
        return;
    if (worker->lock >= 0)
        close(worker->lock);
    free(worker->file.series.items);
    nm_journal_free(&worker->journal);
    nm_map_free(&worker->met);
    nm_arena_free(&worker->note_arena);
    nm_buffer_free(&worker->text);
    free(worker);
}

const struct nm_store *nm_worker_store(const struct nm_worker *worker)
{
    return worker->store;
}

const char *nm_worker_name(const struct nm_worker *worker)
{
    return worker->name.text;
}

static uint64_t key_of(const char *name, uint64_t identity)
{
    return nm_span_hash(nm_span_of_text(name), identity);
}

static enum nm_status announce(struct nm_worker *worker, struct nm_journal_note *note,
                               struct nm_error *err)
{
    note->kept.worker = worker->name.text;
    note->kept.time = nm_disk_time();
    return nm_journal_append(&worker->journal, note, err);
}

enum nm_status nm_worker_keep(struct nm_worker *worker, const struct nm_kept *kept,
                              struct nm_error *err)
{
    struct nm_disk_name name = nm_stored_case_name(kept->text);
    uint64_t key = key_of(name.text, kept->identity);
    if (nm_map_find(&worker->met, key) != NULL)
        return NM_OK;
    /* The case goes first, so that a note never names a file that is not there. */
    NM_TRY(nm_stored_case_add(worker->disk, kept->text, err));
    struct nm_journal_note note = { .kept = *kept };
    note.kept.name = name.text;
    NM_TRY(announce(worker, &note, err));
    nm_map_add(&worker->met, key);
    return NM_OK;
}

static void hand_over_finding(struct nm_worker *worker, const struct nm_sync_handler *handler,
                              const char *id)
{
    struct nm_finding finding;
    struct nm_error damage; /* the overview warns of it */
    if (handler->on_finding != NULL &&
        nm_finding_read(worker->store, id, &worker->note_arena, &finding, &damage) == NM_OK)
        handler->on_finding(handler->context, &finding);
}

/* `noted` gathers the names that have a note. It is NULL after the first sync. */
static enum nm_status read_journal(struct nm_worker *worker, const struct nm_sync_handler *handler,
                                   struct nm_map *noted, struct nm_error *err)
{
    for (struct nm_journal_note note; nm_journal_next(&worker->journal, &worker->note_arena, &note);
         nm_arena_reset(&worker->note_arena)) {
        struct nm_kept *kept = &note.kept;
        if (noted != NULL)
            nm_map_add(noted, key_of(kept->name, note.is_finding));
        if (strcmp(kept->worker, worker->name.text) == 0)
            continue;
        if (note.is_finding) {
            hand_over_finding(worker, handler, kept->name);
        } else if (nm_map_add(&worker->met, key_of(kept->name, kept->identity)) &&
                   nm_stored_case_read(worker->disk, kept->name, &worker->text)) {
            kept->text = nm_buffer_span(&worker->text);
            NM_TRY(handler->on_case(handler->context, kept, err));
        }
    }
    return NM_OK;
}

/* A file has no note when its worker was killed between the two, or when a user put it there. */
static enum nm_status read_everything(struct nm_worker *worker,
                                      const struct nm_sync_handler *handler, struct nm_arena *arena,
                                      struct nm_map *noted, struct nm_error *err)
{
    struct nm_names cases = nm_disk_list(worker->disk, NM_CORPUS, arena);
    struct nm_names findings = nm_disk_list(worker->disk, NM_FINDINGS, arena);
    worker->journal.unread = 0;
    NM_TRY(read_journal(worker, handler, noted, err));
    for (size_t i = 0; i < findings.count; i++)
        if (nm_map_find(noted, key_of(findings.items[i], true)) == NULL)
            hand_over_finding(worker, handler, findings.items[i]);
    for (size_t i = 0; i < cases.count; i++) {
        if (nm_map_find(noted, key_of(cases.items[i], false)) != NULL ||
            !nm_stored_case_read(worker->disk, cases.items[i], &worker->text))
            continue;
        struct nm_kept kept = {
            .text = nm_buffer_span(&worker->text), .name = cases.items[i], .worker = "", .rule = ""
        };
        if (nm_map_add(noted, key_of(nm_stored_case_name(kept.text).text, false)))
            NM_TRY(handler->on_case(handler->context, &kept, err));
    }
    return NM_OK;
}

enum nm_status nm_worker_sync(struct nm_worker *worker, const struct nm_sync_handler *handler,
                              struct nm_error *err)
{
    if (worker->has_synced)
        return read_journal(worker, handler, NULL, err);
    struct nm_arena arena = { 0 };
    struct nm_map noted = { 0 };
    enum nm_status status = read_everything(worker, handler, &arena, &noted, err);
    nm_map_free(&noted);
    nm_arena_free(&arena);
    worker->has_synced = status == NM_OK;
    return status;
}

static enum nm_status place_finding(struct nm_worker *worker, const struct nm_finding *finding,
                                    const struct nm_finding_file *files, size_t count, bool replace,
                                    bool *added, struct nm_error *err)
{
    struct nm_buffer facts = { 0 };
    nm_schema_write(&nm_finding_schema, finding, NM_SCHEMA_INDENTED, &facts);
    struct nm_finding_file *all = nm_alloc(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = files[i];
    all[count] = (struct nm_finding_file){ NM_FINDING_FILE, nm_buffer_span(&facts) };
    enum nm_status status =
        nm_place_files(worker->disk, nm_disk_name(NM_FINDINGS "/%s", finding->id).text, all,
                       count + 1, replace, added, err);
    free(all);
    nm_buffer_free(&facts);
    return status;
}

enum nm_status nm_worker_add_finding(struct nm_worker *worker, const struct nm_finding *finding,
                                     const struct nm_finding_file *files, size_t file_count,
                                     bool *added, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    struct nm_finding old, dated = *finding;
    struct nm_error damage;
    bool exists = nm_disk_has(worker->disk, nm_disk_name(NM_FINDINGS "/%s", finding->id).text);
    bool is_known =
        exists && nm_finding_read(worker->store, finding->id, &arena, &old, &damage) == NM_OK;
    dated.found = is_known && old.fixed ? old.found : nm_disk_time();
    if (is_known) {
        dated.first_test = old.first_test;
        dated.former_ids = old.former_ids;
        dated.version_0_id = old.version_0_id;
    }
    enum nm_status status = NM_OK;
    *added = false;
    if (!is_known || (finding->confirmed && !nm_finding_stands(&old))) {
        status = place_finding(worker, &dated, files, file_count, exists, added, err);
    } else if (old.fixed) {
        old.fixed = false;
        status = nm_finding_revise(worker->store, old.id, &old, NM_SPAN(""), err);
        *added = status == NM_OK;
    }
    nm_arena_free(&arena);
    if (status != NM_OK || !*added)
        return status;
    struct nm_journal_note note = { .is_finding = true, .kept.name = finding->id };
    return announce(worker, &note, err);
}

/* A full series loses every other sample, so it covers a run of any length evenly. */
static void add_sample(struct nm_worker *worker, struct nm_stats_point sample)
{
    struct nm_worker_file *file = &worker->file;
    size_t count = file->series.count;
    if (count > 0 &&
        sample.seconds < file->series.items[count - 1].seconds + worker->sample_spacing)
        return;
    if (count == MOST_SAMPLES) {
        file->series.count /= 2;
        for (size_t i = 0; i < file->series.count; i++)
            file->series.items[i] = file->series.items[2 * i];
        worker->sample_spacing = sample.seconds / (double)file->series.count;
    }
    NM_PUSH(file->series, sample);
}

enum nm_status nm_worker_save(struct nm_worker *worker, const struct nm_stats *stats, bool finished,
                              struct nm_error *err)
{
    struct nm_worker_file *file = &worker->file;
    file->updated = nm_disk_time();
    if (stats->seconds > 0) {
        if (file->began == 0)
            file->began = NM_MAX(file->updated - stats->seconds, 1);
        add_sample(worker, nm_stats_point_of(stats));
    }
    file->saves++;
    file->finished = finished;
    file->stats = *stats;
    return nm_schema_save(&nm_worker_schema, file, NM_SCHEMA_COMPACT, worker->disk,
                          nm_worker_file_name(worker->name.text).text, err);
}

enum nm_status nm_worker_save_blob(struct nm_worker *worker, const char *name,
                                   struct nm_span content, struct nm_error *err)
{
    return nm_disk_replace(worker->disk,
                           nm_disk_name(NM_WORKERS "/%s/%s", worker->name.text, name).text, content,
                           err);
}

bool nm_worker_load_blob(const struct nm_worker *worker, const char *name, struct nm_buffer *out)
{
    struct nm_arena arena = { 0 };
    struct nm_names workers = nm_disk_list(worker->disk, NM_WORKERS, &arena);
    bool loaded = false;
    for (size_t i = workers.count, size = out->size; i-- > 0 && !loaded;) {
        struct nm_disk_name path = nm_disk_name(NM_WORKERS "/%s/%s", workers.items[i], name);
        loaded = nm_disk_read(worker->disk, path.text, out) == 0;
        if (!loaded)
            out->size = size;
    }
    nm_arena_free(&arena);
    return loaded;
}
