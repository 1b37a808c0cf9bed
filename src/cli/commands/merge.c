#include "store/merge.h"
#include "cli/command.h"
#include "cli/results.h"

static const struct nm_option_use options[] = {
    { NM_OPT_OUTPUT, "the folder for the result; a campaign already there is added to" },
    { NM_OPT_DISTIL },
    { 0 },
};

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const char *path;
    struct nm_store *store;
    NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &path, err));
    NM_TRY(nm_merge(&args->operands, path, nm_args_has(args, NM_OPT_DISTIL), &store, err));
    enum nm_status status = nm_results_publish(args, store, err);
    nm_store_close(store);
    return status;
}

const struct nm_command nm_command_merge = {
    .name = "merge",
    .operands = "OUT... -o OUT",
    .summary = "Join campaigns: their cases, findings and figures.",
    .examples = "nearmiss merge monday tuesday -o week\n"
                "nearmiss merge week --distil -o small\n",
    .least_operands = 1,
    .options = { options, nm_results_options },
    .run = run,
};
