#include "cli/command.h"
#include "cli/results.h"

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "report takes one campaign; join several with merge");
    struct nm_store *store;
    NM_TRY(nm_store_open(args->operands.items[0], NM_STORE_READ, NULL, (struct nm_span){ 0 },
                         &store, err));
    enum nm_status status = nm_results_publish(args, store, err);
    nm_store_close(store);
    return status;
}

const struct nm_command nm_command_report = {
    .name = "report",
    .operands = "OUT",
    .summary = "Write OUT/report.html, findings.sarif and junit.xml, for a campaign that has "
               "ended or still runs.",
    .examples = "nearmiss report out\n"
                "nearmiss report out --json\n",
    .least_operands = 1,
    .options = { nm_results_options },
    .run = run,
};
