#include "store/overview.h"

#include "base/log.h"
#include "store/covered_files.h"
#include "store/lock.h"
#include "store/timeline.h"

struct cached_file {
    uint64_t stamp;
    struct nm_arena arena;
    void *value; /* NULL when the file is damaged */
};

struct nm_overview_cache {
    const struct nm_disk *disk;
    NM_ARRAY(struct cached_file) files;
    struct nm_map places;  /* in files, from 1, by the hash of the name */
    struct nm_map named;   /* damaged findings, by the hash of the id */
    struct nm_arena arena; /* for one reading */
};

static uint64_t hash_of(const char *text)
{
    return nm_span_hash(nm_span_of_text(text), 0);
}

/* The file's value, or NULL. It is parsed only when it has changed. */
static const void *load(struct nm_overview_cache *cache, const struct nm_schema *schema,
                        const char *name)
{
    uint64_t stamp = nm_disk_stamp(cache->disk, name);
    if (stamp == 0)
        return NULL;
    uint64_t *place = nm_map_at(&cache->places, hash_of(name));
    if (*place == 0) {
        NM_PUSH(cache->files, (struct cached_file){ 0 });
        *place = cache->files.count;
    }
    struct cached_file *file = &cache->files.items[*place - 1];
    if (file->stamp == stamp)
        return file->value;
    file->stamp = stamp;
    nm_arena_reset(&file->arena);
    file->value = nm_arena_alloc(&file->arena, 1, schema->size);
    struct nm_error err;
    if (nm_schema_load(schema, cache->disk, name, &file->arena, file->value, &err) != NM_OK) {
        nm_warn("%s; it is passed over", err.text);
        file->value = NULL;
    }
    return file->value;
}

static void join_coverage(struct nm_overview *overview, const struct nm_life *lives, size_t count)
{
    struct nm_coverage_stats *total = &overview->total.coverage;
    struct nm_map builds = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct nm_coverage_stats *coverage = &lives[i].file->stats.coverage;
        if (coverage->bitmap.size > 0 || coverage->files.count > 0) {
            *total = (struct nm_coverage_stats){ coverage->source, coverage->identity };
            nm_map_add(&builds, coverage->identity);
        }
    }
    overview->other_builds = NM_MAX(builds.count, 1) - 1;
    nm_map_free(&builds);

    for (size_t i = 0; i < count; i++)
        if (lives[i].file->stats.coverage.identity == total->identity)
            nm_covered_files_join(total, &lives[i].file->stats.coverage, &overview->cache->arena);
    nm_covered_files_sort(total);
}

/* Workers share their coverage, so the one that looked last speaks for all. */
static void join_blockers(struct nm_overview *overview, const struct nm_life *lives, size_t count)
{
    double latest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct nm_stats *stats = &lives[i].file->stats;
        if (stats->coverage.identity != overview->total.coverage.identity ||
            lives[i].file->updated < latest ||
            (stats->blockers.count == 0 && !lives[i].file->finished))
            continue;
        latest = lives[i].file->updated;
        overview->total.blockers = stats->blockers;
    }
}

static void join_warnings(struct nm_overview *overview, const struct nm_life *lives, size_t count)
{
    struct nm_map said = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct nm_names *warnings = &lives[i].file->stats.warnings;
        for (size_t at = 0; lives[i].in_last_run && at < warnings->count; at++)
            if (nm_map_add(&said, hash_of(warnings->items[at])))
                NM_ARENA_PUSH(&overview->cache->arena, overview->total.warnings,
                              warnings->items[at]);
    }
    nm_map_free(&said);
}

static bool is_running(const struct nm_disk *disk, const struct nm_life *life)
{
    if (!nm_worker_file_is_alive(life->file))
        return false;
    return strcmp(life->file->host, nm_worker_host().text) != 0 ||
           !nm_lock_worker_is_gone(disk, life->name);
}

static void list_worker(struct nm_overview *overview, const struct nm_life *life)
{
    const struct nm_stats *stats = &life->file->stats;
    struct nm_overview_worker worker = {
        .name = life->name,
        .host = life->file->host,
        .executor = stats->executor,
        .seconds = stats->seconds,
        .tests = stats->tests,
        .imported = stats->imported,
        .imported_used = stats->imported_used,
        .running = is_running(overview->cache->disk, life),
        .finished = life->file->finished,
    };
    NM_ARENA_PUSH(&overview->cache->arena, overview->workers, worker);
    overview->running_workers += worker.running;
}

static void read_workers(struct nm_overview *overview)
{
    struct nm_overview_cache *cache = overview->cache;
    struct nm_names names = nm_disk_list(cache->disk, NM_WORKERS, &cache->arena);
    struct nm_life *lives = NM_NEW(&cache->arena, struct nm_life, names.count);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        lives[count].name = names.items[i];
        lives[count].file =
            load(cache, &nm_worker_schema, nm_worker_file_name(names.items[i]).text);
        count += lives[count].file != NULL;
    }
    nm_timeline_lay_out(lives, count, overview);

    struct nm_schema_joiner joiner = { .arena = &cache->arena };
    for (size_t i = 0; i < count; i++) {
        nm_schema_join(&nm_stats_schema, &joiner, &overview->total, &lives[i].file->stats);
        list_worker(overview, &lives[i]);
    }
    nm_map_free(&joiner.places);
    join_coverage(overview, lives, count);
    join_blockers(overview, lives, count);
    join_warnings(overview, lives, count);
    overview->now = nm_stats_point_of(&overview->total);
    nm_timeline_series(lives, count, &cache->arena, overview);
}

static int by_age(const void *a, const void *b)
{
    const struct nm_finding *left = a, *right = b; /* each is its item's first member */
    if (left->found != right->found)
        return left->found < right->found ? -1 : 1;
    return strcmp(left->id, right->id);
}

/* NULL for one that is damaged, which is named once. */
static const struct nm_finding *load_finding(struct nm_overview *overview, const char *id)
{
    struct nm_overview_cache *cache = overview->cache;
    struct nm_disk_name name = nm_finding_file_name(id);
    const struct nm_finding *finding = load(cache, &nm_finding_schema, name.text);
    if (finding != NULL && *finding->kind != '\0')
        return finding;
    /* A folder that is gone is being replaced, and a file that does not parse has been named. */
    if (nm_disk_has(cache->disk, nm_disk_name(NM_FINDINGS "/%s", id).text) &&
        (finding != NULL || !nm_disk_has(cache->disk, name.text)) &&
        nm_map_add(&cache->named, hash_of(id)))
        nm_warn("%s/%s: it %s; the finding is passed over", overview->path, name.text,
                finding != NULL ? "gives no kind" : "is missing");
    return NULL;
}

static void read_findings(struct nm_overview *overview, const struct nm_store *store)
{
    struct nm_overview_cache *cache = overview->cache;
    const struct nm_finding_stats *counts = overview->total.findings.items;
    struct nm_map places = { 0 };
    for (size_t i = 0; i < overview->total.findings.count; i++)
        *nm_map_at(&places, hash_of(counts[i].id)) = i;

    struct nm_names ids = nm_finding_ids(store, &cache->arena);
    for (size_t i = 0; i < ids.count; i++) {
        const struct nm_finding *finding = load_finding(overview, ids.items[i]);
        if (finding == NULL)
            continue;
        struct nm_overview_finding item = { .finding = *finding };
        item.finding.id = ids.items[i];
        const uint64_t *place = nm_map_find(&places, hash_of(ids.items[i]));
        if (place != NULL) {
            item.hits = counts[*place].hits;
            item.ignored = counts[*place].ignored;
        }
        for (size_t n = 0; n < finding->former_ids.count; n++) {
            const uint64_t *former = nm_map_find(&places, hash_of(finding->former_ids.items[n]));
            item.hits += former != NULL && former != place ? counts[*former].hits : 0;
        }
        /* A finding is on disk before its worker has saved the hit that brought it. */
        item.hits = NM_MAX(item.hits, 1);
        overview->standing_findings += nm_finding_stands(finding);
        overview->fixed_findings += finding->fixed;
        NM_ARENA_PUSH(&cache->arena, overview->findings, item);
    }
    nm_map_free(&places);
    if (overview->findings.count > 1)
        qsort(overview->findings.items, overview->findings.count, sizeof *overview->findings.items,
              by_age);
}

static double share(uint64_t part, uint64_t whole, double of_nothing)
{
    return whole == 0 ? of_nothing : (double)NM_MIN(part, whole) / (double)whole;
}

enum nm_status nm_overview_read(struct nm_overview *overview, const struct nm_store *store,
                                struct nm_error *err)
{
    struct nm_overview_cache *cache = overview->cache;
    if (cache == NULL)
        cache = nm_alloc(1, sizeof *cache);
    cache->disk = nm_store_disk(store);
    nm_arena_reset(&cache->arena);
    *overview = (struct nm_overview){
        .path = nm_store_path(store),
        .settings = nm_store_settings(store),
        .total = { .executor = nm_store_settings(store)->executor,
                   .executor_reason = "",
                   .coverage.source = "none" },
        .corpus = nm_disk_count(cache->disk, NM_CORPUS),
    };
    overview->cache = cache;
    read_workers(overview);
    read_findings(overview, store);

    struct nm_stats *total = &overview->total;
    total->suite_done = NM_MIN(total->suite_done, total->suite_total);
    overview->tests_per_second = total->seconds >= 1e-6 ? (double)total->tests / total->seconds : 0;
    overview->invalid_rate = share(total->invalid, total->tests, 0);
    overview->stability = share(total->stable, total->audited, 1);
    if (!nm_disk_has(cache->disk, NM_CAMPAIGN_FILE))
        return nm_fail(err, NM_SYSTEM, "%s: the campaign folder has been removed", overview->path);
    return NM_OK;
}

void nm_overview_free(struct nm_overview *overview)
{
    struct nm_overview_cache *cache = overview->cache;
    *overview = (struct nm_overview){ 0 };
    if (cache == NULL)
        return;
    for (size_t i = 0; i < cache->files.count; i++)
        nm_arena_free(&cache->files.items[i].arena);
    free(cache->files.items);
    nm_map_free(&cache->places);
    nm_map_free(&cache->named);
    nm_arena_free(&cache->arena);
    free(cache);
}
