/* The earlier sessions that a case needs are files beside it: history-1, ... for a finding's
 * `case`, and NAME.history-1, ... for any other. */
#ifndef NM_INPUTS_HISTORY_H
#define NM_INPUTS_HISTORY_H

#include "triage/scenario.h"

/* `number` starts at 1. */
const char *nm_history_path(const char *case_path, size_t number, struct nm_arena *arena);

bool nm_history_is_named(const char *path);

/* Appends them, the oldest first. */
NM_MUST_USE enum nm_status nm_history_read(const char *case_path,
                                           const struct nm_protocol *protocol,
                                           struct nm_arena *arena, struct nm_scenario *out,
                                           struct nm_error *err);

/* Writes the last session as the case, and the others as its whole history. */
NM_MUST_USE enum nm_status nm_history_write(const char *case_path,
                                            const struct nm_scenario *scenario,
                                            struct nm_arena *arena, struct nm_error *err);

#endif
