#include "base/json.h"
#include "base/log.h"
#include "cli/outputs.h"
#include "cli/stored_case.h"
#include "inputs/history.h"
#include "store/layout.h"
#include "triage/shrink_case.h"

#include <stdio.h>

extern const struct nm_command nm_command_minimize;

static size_t size_of(const struct nm_case *test)
{
    size_t size = 0;
    for (size_t i = 0; i < test->steps.count; i++)
        size += nm_node_size(test->steps.items[i].root);
    return size;
}

/* The case, and the history files that are written or removed with it. */
static enum nm_status check_outputs(struct nm_case_loader *loader, const char *out,
                                    struct nm_error *err)
{
    if (loader->store != NULL) {
        nm_outputs_protect(
            nm_arena_format(&loader->arena, "%s/" NM_CAMPAIGN_FILE, nm_store_path(loader->store)));
        nm_outputs_protect(nm_arena_format(&loader->arena, "%s/" NM_DESCRIPTION_FILE,
                                           nm_store_path(loader->store)));
    }
    NM_TRY(nm_output_check(loader->args, out, err));
    for (size_t number = 1;; number++) {
        const char *path = nm_history_path(out, number, &loader->arena);
        if (number >= loader->scenario.count && !nm_path_exists(path))
            return NM_OK;
        NM_TRY(nm_output_check(loader->args, path, err));
    }
}

static enum nm_status minimize(struct nm_case_loader *loader, struct nm_error *err)
{
    const struct nm_args *args = loader->args;
    const char *out;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "minimize takes one case");
    NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &out, err));
    NM_TRY(nm_case_load(loader, args->operands.items[0], err));
    NM_TRY(check_outputs(loader, out, err));
    struct nm_scenario *scenario = &loader->scenario;
    struct nm_case original = scenario->items[scenario->count - 1];
    size_t runs;
    NM_TRY(
        nm_shrink_last_case(scenario, &loader->server, loader->ways, &loader->arena, &runs, err));
    struct nm_case test = scenario->items[scenario->count - 1];
    NM_TRY(nm_history_write(out, scenario, &loader->arena, err));
    if (scenario->count > 1)
        nm_note("it comes after earlier sessions: keep the history files beside it");
    if (nm_args_has(args, NM_OPT_JSON))
        nm_json_print(json_pack("{s:o, s:I, s:I, s:I}", "output", nm_json_text(out), "messages",
                                (json_int_t)test.steps.count, "bytes", (json_int_t)size_of(&test),
                                "runs", (json_int_t)runs));
    else
        printf("%zu messages and %zu bytes became %zu and %zu, in %zu runs\n", original.steps.count,
               size_of(&original), test.steps.count, size_of(&test), runs);
    return NM_OK;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    struct nm_case_loader loader = { args, &nm_command_minimize };
    enum nm_status status = minimize(&loader, err);
    nm_case_loader_free(&loader);
    return status;
}

static const struct nm_option_use options[] = {
    { NM_OPT_OUTPUT, "where the smaller case goes", "FILE" },
    { NM_OPT_FORCE },
    { NM_OPT_JSON },
    { 0 },
};

const struct nm_command nm_command_minimize = {
    .name = "minimize",
    .operands = "CASE -o FILE [-- SERVER [ARG...]]",
    .summary = "Shrink a case, keeping its finding, or else the reply to its last message.",
    .examples = "nearmiss minimize out/findings/5f2c9a01/case -o small.case\n"
                "nearmiss minimize crash.case -o small.case -- ./server\n",
    .least_operands = 1,
    .takes_server = true,
    .options = { options, nm_case_options, nm_param_options, nm_target_options },
    .run = run,
};
