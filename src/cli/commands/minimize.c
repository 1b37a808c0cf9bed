#include "base/json.h"
#include "base/log.h"
#include "cli/history.h"
#include "cli/protocol_options.h"
#include "cli/stored_case.h"
#include "cli/target_options.h"
#include "triage/minimise.h"

#include <stdio.h>

extern const struct nm_command nm_command_minimize;

struct shrinking {
    struct nm_scenario scenario; /* its last case is the one that shrinks */
    struct nm_player_config server;
    struct nm_showing showing;
    uint64_t wanted;
    size_t runs;
};

/* A case's effect is its finding. Without one, it is its last message's type and reply. */
static enum nm_status effect_of(struct shrinking *shrinking, const struct nm_case *test,
                                uint64_t *effect, struct nm_error *err)
{
    const struct nm_showing *showing = &shrinking->showing;
    shrinking->scenario.items[shrinking->scenario.count - 1] = *test;
    shrinking->runs++;
    NM_TRY(nm_scenario_play(&shrinking->scenario, &shrinking->server, &shrinking->showing, err));
    *effect = 0;
    if (showing->symptoms.count > 0) {
        *effect = showing->symptoms.items[0].signature;
    } else if (showing->run.turn_count > 0) {
        const struct nm_turn *last = &showing->run.turns[showing->run.turn_count - 1];
        *effect = nm_span_hash(nm_span_of_text(nm_turn_class(last)), last->message->index);
    }
    return NM_OK;
}

static enum nm_status ask(void *context, const struct nm_case *candidate,
                          enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct shrinking *shrinking = context;
    uint64_t effect;
    NM_TRY(effect_of(shrinking, candidate, &effect, err));
    *answer = effect == shrinking->wanted ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return NM_OK;
}

static enum nm_status shrink_on(struct shrinking *shrinking, bool plain, struct nm_case *test,
                                struct nm_arena *arena, struct nm_error *err)
{
    shrinking->server.target.plain = plain;
    NM_TRY(effect_of(shrinking, test, &shrinking->wanted, err));
    return nm_minimise(test, (struct nm_shrink_oracle){ ask, shrinking }, arena, err);
}

/* A plain server is slow to give its verdict, so it only checks what a quick one found. */
static enum nm_status shrink(struct shrinking *shrinking, struct nm_case *test,
                             struct nm_arena *arena, struct nm_error *err)
{
    uint64_t before, after;
    struct nm_case smaller = *test;
    NM_TRY(effect_of(shrinking, test, &before, err));
    NM_TRY(shrink_on(shrinking, false, &smaller, arena, err));
    shrinking->server.target.plain = true;
    NM_TRY(effect_of(shrinking, &smaller, &after, err));
    if (after != before)
        return shrink_on(shrinking, true, test, arena, err);
    *test = smaller;
    return NM_OK;
}

static size_t size_of(const struct nm_case *test)
{
    size_t size = 0;
    for (size_t i = 0; i < test->steps.count; i++)
        size += nm_node_size(test->steps.items[i].root);
    return size;
}

static enum nm_status minimize(struct nm_case_loader *loader, struct shrinking *shrinking,
                               struct nm_error *err)
{
    const struct nm_args *args = loader->args;
    const char *out;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "minimize takes one case");
    NM_TRY(nm_args_required(args, "output", &out, err));
    NM_TRY(nm_case_load(loader, args->operands.items[0], err));
    shrinking->scenario = loader->scenario;
    shrinking->server = loader->server;
    struct nm_case original = loader->scenario.items[loader->scenario.count - 1], test = original;
    NM_TRY(shrink(shrinking, &test, &loader->arena, err));

    shrinking->scenario.items[shrinking->scenario.count - 1] = test;
    NM_TRY(nm_history_write(out, &shrinking->scenario, &loader->arena, err));
    if (shrinking->scenario.count > 1)
        nm_note("it comes after earlier sessions: keep the history files beside it");
    if (nm_args_has(args, "json"))
        nm_json_print(json_pack("{s:o, s:I, s:I, s:I}", "output", nm_json_text(out), "messages",
                                (json_int_t)test.steps.count, "bytes", (json_int_t)size_of(&test),
                                "runs", (json_int_t)shrinking->runs));
    else
        printf("%zu messages and %zu bytes became %zu and %zu, in %zu runs\n", original.steps.count,
               size_of(&original), test.steps.count, size_of(&test), shrinking->runs);
    return NM_OK;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    struct nm_case_loader loader = { args, &nm_command_minimize };
    struct shrinking shrinking = { 0 };
    enum nm_status status = minimize(&loader, &shrinking, err);
    nm_showing_free(&shrinking.showing);
    nm_case_loader_free(&loader);
    return status;
}

static const struct nm_option options[] = {
    { "output", 'o', "FILE", "where the smaller case goes" },
    { "json", 0, NULL, "print the result as JSON" },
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
