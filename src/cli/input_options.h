/* INPUT operands, and the options that say how to read them. */
#ifndef NM_CLI_INPUT_OPTIONS_H
#define NM_CLI_INPUT_OPTIONS_H

#include "cli/args.h"
#include "inputs/inputs.h"

/* Its paths are the operands from `first` on. */
struct nm_inputs nm_inputs_from(const struct nm_args *args, size_t first);

#endif
