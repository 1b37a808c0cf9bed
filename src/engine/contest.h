/* Chooses the fastest executor that agrees with `restart` on this server, by running the same few
 * cases under each and comparing their outcomes, their replies and their code. */
#ifndef NM_ENGINE_CONTEST_H
#define NM_ENGINE_CONTEST_H

#include "engine/runner.h"
#include "rules/valid.h"

/* Starts the runner's main server, under the winner or else as the user asked. */
NM_MUST_USE enum nm_status nm_choose_executor(struct nm_runner *runner,
                                              struct nm_composer *composer, struct nm_error *err);

#endif
