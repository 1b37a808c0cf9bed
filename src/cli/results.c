#include "cli/results.h"

#include "cli/recorded.h"
#include "crypto/hooks.h"
#include "inputs/stored_protocol.h"
#include "report/masked.h"
#include "report/report.h"
#include "report/screen.h"
#include "store/layout.h"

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

static void mask_secrets(struct nm_overview *overview, const struct nm_store *store,
                         struct nm_arena *arena)
{
    struct nm_compile_options options = { nm_hook_families, nm_stored_settings(store, arena),
                                          .ignore_unknown_settings = true };
    struct nm_protocol *protocol;
    struct nm_error ignored; /* a description that does not compile marks nothing */
    if (options.settings.count == 0 ||
        nm_stored_protocol(store, options, &protocol, &ignored) != NM_OK)
        return;
    if (protocol->has_stand_ins)
        nm_overview_mask(overview, protocol, arena);
    nm_protocol_free(protocol);
}

enum nm_status nm_results_publish(const struct nm_args *args, const struct nm_store *store,
                                  struct nm_error *err)
{
    struct nm_overview overview = { 0 };
    struct nm_buffer summary = { 0 };
    enum nm_status status = nm_overview_read(&overview, store, err);
    if (status == NM_OK) {
        mask_secrets(&overview, store, args->arena);
        nm_overview_summary(&overview, &summary);
        status = nm_store_write(store, NM_SUMMARY_FILE, nm_buffer_span(&summary), err);
    }
    struct nm_settings settings = as_given(args, nm_store_settings(store));
    overview.settings = &settings;
    if (status == NM_OK)
        status = nm_report_write(store, &overview, err);
    if (status == NM_OK && nm_args_has(args, NM_OPT_JSON))
        fputs(nm_buffer_text(&summary), stdout);
    else if (status == NM_OK)
        nm_screen_summary(stdout, &overview);
    nm_buffer_free(&summary);
    nm_overview_free(&overview);
    return status;
}
