#include "cli/results.h"

#include "report/report.h"
#include "report/screen.h"

const struct nm_option nm_results_options[] = {
    { "json", 0, NULL, "print the summary as JSON" },
    { 0 },
};

enum nm_status nm_results_publish(const struct nm_args *args, const struct nm_store *store,
                                  struct nm_error *err)
{
    struct nm_overview overview = { 0 };
    enum nm_status status = nm_overview_publish(&overview, store, err);
    if (status == NM_OK)
        status = nm_report_write(store, &overview, err);
    if (status == NM_OK && nm_args_has(args, "json")) {
        struct nm_buffer text = { 0 };
        nm_overview_summary(&overview, &text);
        fputs(nm_buffer_text(&text), stdout);
        nm_buffer_free(&text);
    } else if (status == NM_OK) {
        nm_screen_summary(stdout, &overview);
    }
    nm_overview_free(&overview);
    return status;
}
