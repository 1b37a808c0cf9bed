/* A command is a row of data and one function. Help, the man page and completion come from the
 * rows. The build lists each src/cli/commands/NAME.c, which defines nm_command_NAME. */
#ifndef NM_CLI_COMMAND_H
#define NM_CLI_COMMAND_H

#include "cli/args.h"

enum { NM_MAX_OPTION_GROUPS = 8 };

struct nm_command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *examples; /* whole lines */
    size_t least_operands;
    bool takes_server;                                         /* "-- SERVER [ARG...]" */
    const struct nm_option_use *options[NM_MAX_OPTION_GROUPS]; /* each ends with zeroes */

    /* Sets *found for exit status 1. */
    enum nm_status (*run)(const struct nm_args *args, bool *found, struct nm_error *err);
};

/* The command's options in order, each in the command's words; NM_OPT_NONE after the last. */
enum nm_option_id nm_command_option(const struct nm_command *command, size_t place,
                                    struct nm_option *out);

/* Ends with NULL. */
extern const struct nm_command *const nm_commands[];

#endif
