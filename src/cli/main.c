#include "base/log.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/outputs.h"
#include "cli/protocol_options.h"

#include <errno.h>

enum { EXIT_NOTHING_FOUND, EXIT_FOUND, EXIT_BAD_INPUT, EXIT_SERVER_OR_MACHINE };

static enum nm_status find_command(const char *name, const struct nm_command **out,
                                   struct nm_error *err)
{
    struct nm_suggestion near = { .typed = name };
    for (const struct nm_command *const *command = nm_commands; *command != NULL; command++) {
        if (strcmp((*command)->name, name) == 0) {
            *out = *command;
            return NM_OK;
        }
        nm_suggestion_offer(&near, (*command)->name);
    }
    if (near.best != NULL)
        return nm_fail(err, NM_BAD_INPUT, "no command '%s'; did you mean %s?", name, near.best);
    return nm_fail(err, NM_BAD_INPUT, "no command '%s'; see nearmiss --help", name);
}

static enum nm_status dispatch(char **argv, struct nm_arena *arena, bool *found,
                               struct nm_error *err)
{
    if (strcmp(argv[0], "--version") == 0) {
        puts("nearmiss " NM_VERSION);
        return NM_OK;
    }
    bool wants_help =
        !strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h");
    if (wants_help && argv[1] == NULL) {
        nm_help_overview(stdout);
        return NM_OK;
    }
    const struct nm_command *command;
    NM_TRY(find_command(argv[wants_help], &command, err));
    struct nm_args args = { .wants_help = true };
    if (!wants_help)
        NM_TRY(nm_args_parse(command, argv + 1, arena, &args, err));
    if (args.wants_help) {
        nm_help_command(stdout, command);
        return NM_OK;
    }
    nm_outputs_watch_inputs(&args);
    NM_TRY(nm_settings_fetch(&args, err));
    return command->run(&args, found, err);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        nm_help_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    struct nm_arena arena = { 0 };
    struct nm_error err = { 0 };
    bool found = false;
    enum nm_status status = dispatch(argv + 1, &arena, &found, &err);
    nm_arena_free(&arena);
    if (fflush(stdout) != 0 && errno != EPIPE && status == NM_OK)
        status = nm_fail_errno(&err, errno, "cannot write the result");
    if (status == NM_OK)
        return found ? EXIT_FOUND : EXIT_NOTHING_FOUND;
    nm_note("nearmiss: %s", err.text);
    return status == NM_BAD_INPUT ? EXIT_BAD_INPUT : EXIT_SERVER_OR_MACHINE;
}
