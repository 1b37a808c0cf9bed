/* What a campaign records of its command line, and how a later command takes that up. */
#ifndef NM_CLI_RECORDED_H
#define NM_CLI_RECORDED_H

#include "cli/command.h"
#include "executor/target.h"
#include "store/store.h"

void nm_record_options(const struct nm_args *args, struct nm_settings *settings);

/* The findings that --ignore named. */
void nm_record_ignored(const struct nm_names *ids, struct nm_arena *arena,
                       struct nm_settings *settings);
struct nm_names nm_recorded_ignored(const struct nm_settings *settings, struct nm_arena *arena);

/* The arguments, after those recorded options that the command knows and the user did not give.
 * Each --set adds to the recorded ones. */
struct nm_args nm_args_with_recorded(const struct nm_args *args, const struct nm_command *command,
                                     const struct nm_settings *settings);

/* The TARGET given; failing that the recorded command, which is printed first. `settings` may be
 * NULL. */
NM_MUST_USE enum nm_status nm_target_or_recorded(const struct nm_args *args,
                                                 const struct nm_settings *settings,
                                                 struct nm_target_config *config,
                                                 struct nm_error *err);

#endif
