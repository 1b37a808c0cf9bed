/* Files that a command writes at a place of the user's choosing. */
#ifndef NM_CLI_OUTPUTS_H
#define NM_CLI_OUTPUTS_H

#include "cli/args.h"

/* From here on, each file that is read counts as one of the command's inputs. So do the
 * operands, and the files that the server's command names. */
void nm_outputs_watch_inputs(const struct nm_args *args);

/* For an input that has not been read yet. */
void nm_outputs_protect(const char *path);

/* NM_BAD_INPUT if the path leads to an input, or, without --force, to any file. */
NM_MUST_USE enum nm_status nm_output_check(const struct nm_args *args, const char *path,
                                           struct nm_error *err);

/* For a measurement that is taken again and again. The last one, known by how its file starts,
 * needs no --force. `starts` ends with NULL. */
NM_MUST_USE enum nm_status nm_output_check_repeated(const struct nm_args *args, const char *path,
                                                    const char *const *starts,
                                                    struct nm_error *err);

#endif
