#include "cli/results.h"

#include "cli/recorded.h"
#include "report/report.h"
#include "report/screen.h"

/* A run that joins others records nothing, but its reports must agree with its own exit status. */
static struct nm_settings as_given(const struct nm_args *args, const struct nm_settings *recorded)
{
    struct nm_settings settings = *recorded;
    if (nm_args_has(args, NM_OPT_FAIL_ON)) {
        memset(&settings.options, 0, sizeof settings.options);
        nm_record_options(args, &settings);
    }
    return settings;
}

enum nm_status nm_results_publish(const struct nm_args *args, const struct nm_store *store,
                                  struct nm_error *err)
{
    struct nm_overview overview = { 0 };
    enum nm_status status = nm_overview_publish(&overview, store, err);
    struct nm_settings settings = as_given(args, nm_store_settings(store));
    overview.settings = &settings;
    if (status == NM_OK)
        status = nm_report_write(store, &overview, err);
    if (status == NM_OK && nm_args_has(args, NM_OPT_JSON)) {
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
