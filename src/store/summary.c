#include "store/json_text.h"
#include "store/layout.h"
#include "store/overview.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

enum { FRESH_SECONDS = 3 };

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *real(double value)
{
    return json_real(round(value * 1e6) / 1e6);
}

static json_t *unreached_states(const struct nm_stats *total)
{
    json_t *names = json_array();
    for (size_t i = 0; i < total->states.count; i++)
        if (!total->states.items[i].reached)
            json_array_append_new(names, json_string(total->states.items[i].name));
    return names;
}

static json_t *coverage(const struct nm_overview *overview)
{
    const struct nm_coverage_stats *stats = &overview->total.coverage;
    json_t *files = json_array();
    uint64_t edges = 0;
    for (size_t i = 0; i < stats->files.count; i++) {
        const struct nm_covered_file *file = &stats->files.items[i];
        json_array_append_new(files, json_pack("{ss so so}", "path", file->path, "covered",
                                               count(nm_bitmap_count(file->reached)), "total",
                                               count(file->total)));
        edges += nm_bitmap_count(strcmp(stats->source, "afl") == 0 ? file->reached : file->edges);
    }
    return json_pack("{ss so so so so so}", "source", stats->source, "covered",
                     count(overview->now.coverage), "from_valid_sessions",
                     count(stats->from_valid_sessions), "total", count(stats->total), "edges",
                     count(edges), "files", files);
}

static json_t *svcov(const struct nm_overview *overview)
{
    if (overview->total.rules.count == 0)
        return json_null();
    return json_pack("{so so so}", "rules", count(overview->total.rules.count), "covered",
                     count(overview->now.rules_covered), "violated",
                     count(overview->now.rules_violated));
}

static json_t *text_or_null(const char *text)
{
    return *text != '\0' ? json_string(text) : json_null();
}

static json_t *blockers(const struct nm_stats *total)
{
    json_t *list = json_array();
    for (size_t i = 0; i < NM_MIN(total->blockers.count, NM_LISTED_BLOCKERS); i++) {
        const struct nm_blocker_stats *blocker = &total->blockers.items[i];
        json_array_append_new(
            list,
            json_pack("{so so so so so so so so so ss so}", "function",
                      text_or_null(blocker->function), "file", text_or_null(blocker->file), "line",
                      blocker->line > 0 ? count(blocker->line) : json_null(), "behind",
                      count(blocker->behind), "wanted", text_or_null(blocker->wanted), "moves",
                      blocker->was_probed ? json_boolean(blocker->moves) : json_null(), "call",
                      text_or_null(blocker->call), "variable", text_or_null(blocker->variable),
                      "message", text_or_null(blocker->message), "module", blocker->module,
                      "offset", count(blocker->offset)));
    }
    return list;
}

static json_t *findings(const struct nm_overview *overview)
{
    json_t *list = json_array();
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_overview_finding *item = &overview->findings.items[i];
        const struct nm_finding *finding = &item->finding;
        json_array_append_new(list, json_pack("{ss ss ss ss+ sb so ss so}", "id", finding->id,
                                              "kind", finding->kind, "title", finding->title,
                                              "path", NM_FINDINGS "/", finding->id, "confirmed",
                                              finding->confirmed, "hits", count(item->hits),
                                              "state", finding->fixed ? "fixed" : "open",
                                              "first_test", count(finding->first_test)));
    }
    return list;
}

void nm_overview_summary(const struct nm_overview *overview, struct nm_buffer *out)
{
    const struct nm_stats *total = &overview->total;
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        { "format", count(NM_STORE_FORMAT) },
        { "protocol", json_string(overview->settings->protocol) },
        { "method", json_string(overview->settings->method) },
        { "executor", json_string(total->executor) },
        { "workers", count(overview->most_workers) },
        { "seconds", real(total->seconds) },
        { "tests", count(total->tests) },
        { "messages", count(total->messages) },
        { "tests_per_second", real(overview->tests_per_second) },
        { "stability", real(overview->stability) },
        { "stability_sample", count(total->audited) },
        { "invalid_rate", real(overview->invalid_rate) },
        { "filtered", count(total->filtered) },
        { "corpus", count(overview->corpus) },
        { "states", count(total->classes.count) },
        { "transitions", count(total->transitions.count) },
        { "unreached_states", unreached_states(total) },
        { "only_before_login", json_boolean(total->only_before_login) },
        { "coverage", coverage(overview) },
        { "svcov", svcov(overview) },
        { "findings", findings(overview) },
        { "blockers", blockers(total) },
    };
    json_t *summary = json_object();
    for (size_t i = 0; i < NM_COUNT(members); i++)
        json_object_set_new(summary, members[i].name, members[i].value);
    nm_json_append(out, summary, JSON_INDENT(2));
}

enum nm_status nm_overview_publish(struct nm_overview *overview, const struct nm_store *store,
                                   struct nm_error *err)
{
    NM_TRY(nm_overview_read(overview, store, err));
    struct nm_buffer text = { 0 };
    nm_overview_summary(overview, &text);
    enum nm_status status = nm_store_write(store, NM_SUMMARY_FILE, nm_buffer_span(&text), err);
    nm_buffer_free(&text);
    return status;
}

bool nm_overview_is_due(const struct nm_store *store)
{
    const struct nm_disk *disk = nm_store_disk(store);
    if (fabs(nm_disk_age(disk, NM_SUMMARY_FILE)) < FRESH_SECONDS)
        return false;
    /* Take the turn now, or all who ask while this process is still reading would read too. */
    utimensat(disk->fd, NM_SUMMARY_FILE, NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}
