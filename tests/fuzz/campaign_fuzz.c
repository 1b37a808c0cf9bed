/* The input stands in for the JSON files of a campaign folder, and every report is made from it. */
#include "base/json.h"
#include "base/log.h"
#include "fuzz/harness.h"
#include "report/panel.h"
#include "report/report.h"
#include "unit/campaign_maker.h"
#include "unit/check.h"

static void drop_line(void *context, const char *line)
{
    (void)context, (void)line;
}

static void check_json(void (*write)(const struct nm_overview *, struct nm_buffer *),
                       const struct nm_overview *overview)
{
    struct nm_buffer text = { 0 };
    write(overview, &text);
    json_t *json = json_loads(nm_buffer_text(&text), 0, NULL);
    CHECK(json != NULL);
    json_decref(json);
    nm_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const folders[] = { "workers/a", "workers/b", "findings/f" };
    static const char *const files[] = { "workers/a/stats.json", "workers/b/stats.json",
                                         "findings/f/finding.json" };
    static struct nm_store *store;
    if (store == NULL) {
        nm_log_redirect(drop_line, NULL);
        store = open_campaign(scratch_folder(), NM_STORE_CREATE);
        for (size_t i = 0; i < NM_COUNT(folders); i++)
            CHECK_OK(nm_disk_make_folder(nm_store_disk(store), folders[i], &err));
    }
    for (size_t i = 0; i < NM_COUNT(files); i++)
        CHECK_OK(nm_store_write(store, files[i], nm_span_of(data, size), &err));

    struct nm_overview overview = { 0 };
    CHECK_OK(nm_overview_read(&overview, store, &err));
    struct nm_arena arena = { 0 };
    struct nm_campaign_file file;
    struct nm_error refusal;
    if (nm_schema_parse(&nm_campaign_schema, nm_span_of(data, size), &arena, &file, &refusal) ==
        NM_OK)
        overview.settings = &file.campaign;
    check_json(nm_overview_summary, &overview);
    check_json(nm_report_sarif, &overview);
    struct nm_buffer text = { 0 };
    nm_report_html(&overview, &text);
    nm_report_junit(&overview, &text);
    nm_panel_draw(&(struct nm_panel){ .columns = 79 }, &overview, &text);
    CHECK(memchr(text.bytes, '\033', text.size) == NULL);
    nm_buffer_free(&text);
    nm_arena_free(&arena);
    nm_overview_free(&overview);
    return 0;
}
