#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/protocol_options.h"
#include "plan/suite.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_MARKING, "which repeated steps are fuzzed again: by SFSNP's rule, after each new "
                      "predecessor, or all" },
    { NM_OPT_PATHS, "your own paths, one a line: STATE MESSAGE STATE ..." },
    { NM_OPT_JSON },
    { 0 },
};

static void print_json(const struct nm_paths *paths, struct nm_mark_counts counts, json_t *cases)
{
    json_t *all = json_array();
    for (size_t i = 0; i < paths->all.count; i++) {
        json_t *steps = json_array();
        for (size_t at = 0; at < paths->all.items[i].count; at++) {
            const struct nm_path_step *step = &paths->all.items[i].items[at];
            json_array_append_new(
                steps,
                json_pack("{so so so sb}", "from", nm_json_text(paths->states.items[step->from]),
                          "message", nm_json_text(paths->messages.items[step->message]), "to",
                          nm_json_text(paths->states.items[step->to]), "fuzz", step->fuzz));
        }
        json_array_append_new(all, json_pack("{so}", "steps", steps));
    }
    nm_json_print(json_pack("{sI sI so so}", "steps", (json_int_t)counts.steps, "fuzzed",
                            (json_int_t)counts.fuzzed, "cases", cases, "paths", all));
}

static void print_path(const struct nm_paths *paths, const struct nm_test_path *path)
{
    struct nm_buffer line = { 0 }, safe = { 0 };
    nm_buffer_add_text(&line, paths->states.items[path->items[0].from]);
    for (size_t at = 0; at < path->count; at++) {
        const struct nm_path_step *step = &path->items[at];
        nm_buffer_printf(&line, " %s%s %s", step->fuzz ? "~" : "",
                         paths->messages.items[step->message], paths->states.items[step->to]);
    }
    nm_text_printable(&safe, nm_buffer_span(&line));
    puts(nm_buffer_text(&safe));
    nm_buffer_free(&line);
    nm_buffer_free(&safe);
}

/* `protocol` is NULL for paths that stand alone, which give no cases to count. */
static void show(const struct nm_args *args, const struct nm_protocol *protocol,
                 struct nm_paths *paths)
{
    struct nm_mark_counts counts = nm_paths_mark(paths, nm_args_choice(args, NM_OPT_MARKING));
    struct nm_suite *suite = protocol == NULL ? NULL : nm_suite_new(protocol, paths);
    if (nm_args_has(args, NM_OPT_JSON)) {
        print_json(paths, counts,
                   suite == NULL ? json_null() : json_integer((json_int_t)nm_suite_size(suite)));
    } else {
        for (size_t i = 0; i < paths->all.count; i++)
            print_path(paths, &paths->all.items[i]);
        printf("\n%zu paths, %zu steps, of which %zu are fuzzed (marked ~)", paths->all.count,
               counts.steps, counts.fuzzed);
        if (suite != NULL)
            printf("; --method sfsnp runs %zu cases", nm_suite_size(suite));
        puts(".");
    }
    nm_suite_free(suite);
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const char *file = nm_args_text(args, NM_OPT_PATHS);
    struct nm_paths paths = { 0 };
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT,
                       "plan takes one PROTOCOL; give a file of paths with --paths");
    struct nm_span text = { 0 };
    if (file != NULL)
        NM_TRY(nm_paths_read_text(file, args->arena, &text, err));
    if (args->operands.count == 0) {
        if (file == NULL)
            return nm_fail(err, NM_BAD_INPUT, "plan needs a PROTOCOL, or --paths FILE");
        NM_TRY(nm_paths_parse(&paths, file, text, args->arena, err));
        show(args, NULL, &paths);
        return NM_OK;
    }
    struct nm_protocol *protocol;
    NM_TRY(nm_protocol_from_args(args->operands.items[0], args, &protocol, err));
    enum nm_status status = nm_suite_paths(protocol, file, text, args->arena, &paths, err);
    if (status == NM_OK)
        show(args, protocol, &paths);
    nm_protocol_free(protocol);
    return status;
}

const struct nm_command nm_command_plan = {
    .name = "plan",
    .operands = "PROTOCOL",
    .summary = "Show the test sequences of --method sfsnp, and which steps are fuzzed.",
    .examples = "nearmiss plan smtp --marking pair\n"
                "nearmiss plan --paths my-paths.txt\n",
    .options = { options, nm_param_options, nm_message_options },
    .run = run,
};
