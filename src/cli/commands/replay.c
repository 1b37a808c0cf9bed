#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/stored_case.h"
#include "inputs/files.h"
#include "shim/shared.h"
#include "triage/evidence.h"
#include "triage/scrutiny.h"

#include <stdio.h>

extern const struct nm_command nm_command_replay;

static void print_json(const char *path, const struct nm_showing *showing,
                       const struct nm_finding *finding, size_t barred)
{
    const struct nm_session *session = showing->run.session;
    json_t *replies = json_array();
    for (size_t i = 0; i < session->events.count; i++)
        if (session->events.items[i]->from == NM_SERVER)
            json_array_append_new(replies, nm_json_text(session->events.items[i]->class_name));
    nm_json_print(
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "input", nm_json_text(path), "replies", replies,
                  "finding", nm_json_text(finding->kind), "id", nm_json_text(finding->id), "title",
                  nm_json_text(finding->title), "refused_at",
                  barred == NM_NOT_FOUND ? json_null() : json_integer((json_int_t)barred)));
}

static void print_text(const char *path, const struct nm_showing *showing,
                       const struct nm_finding *finding, size_t barred, bool is_debugged)
{
    struct nm_buffer text = { 0 };
    nm_text_printable(&text, nm_span_of_text(path));
    if (showing->played > 1)
        nm_buffer_printf(&text, ", after %zu earlier session%s", showing->played - 1,
                         showing->played > 2 ? "s" : "");
    nm_buffer_add_text(&text, ":\n");
    for (size_t i = 0; i < finding->conversation.count; i++)
        nm_buffer_printf(&text, "  %s\n", finding->conversation.items[i]);
    if (finding->kind != NULL) {
        nm_buffer_printf(&text, "\nFinding %s (%s): ", finding->id, finding->kind);
        nm_text_printable(&text, nm_span_of_text(finding->title));
        nm_buffer_add_byte(&text, '\n');
        nm_finding_print_cause(finding, &text);
    } else if (is_debugged) {
        nm_buffer_add_text(&text, "Under gdb, nearmiss gives no verdict.\n");
    } else if (barred != NM_NOT_FOUND) {
        nm_buffer_printf(
            &text, "No verdict: the server refused message %zu, so the case did not do its job.\n",
            barred + 1);
    } else {
        nm_buffer_add_text(&text, "No finding.\n");
    }
    fputs(nm_buffer_text(&text), stdout);
    nm_buffer_free(&text);
}

static char *const *under_gdb(char *const *command, bool with_guard, struct nm_arena *arena)
{
    /* Both sides of a fork stay under gdb and run, since either may be the one that fails. */
    static const char *const gdb[] = {
        "gdb",  "-q",
        "-iex", "set detach-on-fork off",
        "-iex", "set schedule-multiple on",
        "-iex", "set non-stop on",
        "-iex", "set pagination off",
    };
    struct nm_names words = { 0 };
    for (size_t i = 0; i < NM_COUNT(gdb); i++)
        NM_ARENA_PUSH(arena, words, gdb[i]);
    if (with_guard)
        NM_ARENA_PUSH(arena, words, "-iex=set environment LD_PRELOAD=" NM_SHIM_PATH);
    NM_ARENA_PUSH(arena, words, "-ex=run");
    NM_ARENA_PUSH(arena, words, "--args");
    do
        NM_ARENA_PUSH(arena, words, *command);
    while (*command++ != NULL);
    return (char *const *)words.items;
}

struct tally {
    size_t findings, barred;
};

static enum nm_status replay(struct nm_case_loader *loader, const char *path,
                             struct nm_showing *showing, struct tally *tally, struct nm_error *err)
{
    NM_TRY(nm_case_load(loader, path, err));
    struct nm_player_config server = loader->server;
    unsigned ways = loader->ways;
    if (nm_args_has(loader->args, NM_OPT_GDB)) {
        if (server.target.command == NULL)
            return nm_fail(err, NM_BAD_INPUT, "--gdb needs a server that nearmiss starts");
        /* Only a misused block has a moment at which gdb could stop. */
        bool with_guard = ways == NM_WAYS_OF_MISUSE;
        if (with_guard)
            NM_TRY(nm_scenario_scrutinise(&loader->scenario, &server, ways, showing, err));
        ways = !with_guard                           ? 0
               : showing->way == NM_WAY_START_FENCED ? NM_WAY_START_FENCED
                                                     : NM_WAY_END_FENCED;
        server.target.command = under_gdb(server.target.command, with_guard, &loader->arena);
        server.target.interactive = true;
    }
    NM_TRY(nm_scenario_scrutinise(&loader->scenario, &server, ways, showing, err));
    struct nm_finding finding = { .conversation = nm_transcript(&showing->run, &loader->arena) };
    size_t barred = NM_NOT_FOUND;
    if (showing->symptoms.count > 0) {
        finding = nm_finding_of(&showing->run, &showing->symptoms.items[0], &loader->arena);
        tally->findings++;
    } else if (!server.target.interactive) {
        struct nm_precedent precedent = nm_case_precedent(loader);
        barred =
            nm_barred_step(&loader->scenario.items[showing->played - 1], &showing->run, &precedent);
        tally->barred += barred != NM_NOT_FOUND;
    }
    if (nm_args_has(loader->args, NM_OPT_JSON))
        print_json(path, showing, &finding, barred);
    else
        print_text(path, showing, &finding, barred, server.target.interactive);
    fflush(stdout);
    return NM_OK;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    struct nm_names cases = { 0 };
    for (size_t i = 0; i < args->operands.count; i++)
        NM_TRY(nm_case_files(args->operands.items[i], args->arena, &cases, err));
    /* A campaign that has found nothing is a regression suite that passes. */
    if (cases.count == 0 && nm_store_locate(args->operands.items[0], args->arena) == NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s holds no case", args->operands.items[0]);

    struct nm_case_loader loader = { args, &nm_command_replay };
    enum nm_status status = NM_OK;
    struct tally tally = { 0 };
    for (size_t i = 0; i < cases.count && status == NM_OK; i++) {
        struct nm_showing showing = { 0 };
        status = replay(&loader, cases.items[i], &showing, &tally, err);
        nm_showing_free(&showing);
    }
    nm_case_loader_free(&loader);
    if (status == NM_OK && cases.count != 1 && !nm_args_has(args, NM_OPT_JSON))
        printf("\n%zu cases, %zu with a finding\n", cases.count, tally.findings);
    *found = tally.findings > 0;
    if (status != NM_OK || tally.barred == 0)
        return status;
    status = nm_fail(err, NM_BAD_SERVER,
                     "%zu case%s refused before the message that mattered; if a login has changed, "
                     "give the new one with --set",
                     tally.barred, tally.barred == 1 ? " was" : "s were");
    if (!*found)
        return status;
    nm_warn("%s", err->text);
    return NM_OK;
}

static const struct nm_option_use options[] = {
    { NM_OPT_GDB },
    { NM_OPT_JSON, "print a line of JSON for each case" },
    { 0 },
};

const struct nm_command nm_command_replay = {
    .name = "replay",
    .operands = "CASE... [-- SERVER [ARG...]]",
    .summary =
        "Run stored cases, each on a fresh plain server, and show the conversation. A folder "
        "runs as a regression suite.",
    .examples = "nearmiss replay out/findings/5f2c9a01/case\n"
                "nearmiss replay out/findings -- ./fixed-server\n"
                "nearmiss replay out/findings/5f2c9a01 --gdb\n",
    .least_operands = 1,
    .takes_server = true,
    .options = { options, nm_case_options, nm_param_options, nm_target_options },
    .run = run,
};
