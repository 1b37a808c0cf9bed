#include "base/log.h"
#include "cli/command.h"
#include "cli/results.h"
#include "report/source_pages.h"

static const struct nm_option_use options[] = { { NM_OPT_SOURCE }, { 0 } };

static enum nm_status write_source(const struct nm_store *store, struct nm_error *err)
{
    struct nm_overview overview = { 0 };
    enum nm_status status = nm_overview_read(&overview, store, err);
    if (status == NM_OK)
        status = nm_source_pages_write(store, &overview, err);
    if (status == NM_OK)
        nm_note("Source: %s/" NM_SOURCE_FOLDER "/index.html", nm_store_path(store));
    nm_overview_free(&overview);
    return status;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "report takes one campaign; join several with merge");
    struct nm_store *store;
    NM_TRY(nm_store_open(args->operands.items[0], NM_STORE_READ, NULL, (struct nm_span){ 0 },
                         &store, err));
    enum nm_status status = nm_results_publish(args, store, err);
    if (status == NM_OK && nm_args_has(args, NM_OPT_SOURCE))
        status = write_source(store, err);
    nm_store_close(store);
    return status;
}

const struct nm_command nm_command_report = {
    .name = "report",
    .operands = "OUT",
    .summary = "Write OUT/report.html, findings.sarif and junit.xml, for a campaign that has "
               "ended or still runs.",
    .examples = "nearmiss report out\n"
                "nearmiss report out --json\n"
                "nearmiss report out --source\n",
    .least_operands = 1,
    .options = { options, nm_results_options },
    .run = run,
};
