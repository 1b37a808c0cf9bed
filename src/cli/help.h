#ifndef NM_CLI_HELP_H
#define NM_CLI_HELP_H

#include "cli/command.h"

#include <stdio.h>

void nm_help_overview(FILE *out);
void nm_help_command(FILE *out, const struct nm_command *command);

#endif
