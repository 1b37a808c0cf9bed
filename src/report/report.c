#include "report/report.h"

static const struct {
    const char *name;
    void (*write)(const struct nm_overview *overview, struct nm_buffer *out);
} documents[] = {
    { "report.html", nm_report_html },
    { "findings.sarif", nm_report_sarif },
    { "junit.xml", nm_report_junit },
};

enum nm_status nm_report_write(const struct nm_store *store, const struct nm_overview *overview,
                               struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < NM_COUNT(documents) && status == NM_OK; i++) {
        nm_buffer_clear(&text);
        documents[i].write(overview, &text);
        status = nm_store_write(store, documents[i].name, nm_buffer_span(&text), err);
    }
    nm_buffer_free(&text);
    return status;
}
