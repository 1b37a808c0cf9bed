/* Runs a campaign's stored findings again when the server has been rebuilt. Each stays open, is
 * fixed, is open again, or moves to the id that it has now. */
#ifndef NM_TRIAGE_RECHECK_H
#define NM_TRIAGE_RECHECK_H

#include "triage/evidence.h"

/* Where builds cannot be told apart, as under an interpreter, every start counts as a rebuild. */
NM_MUST_USE enum nm_status nm_recheck_findings(const struct nm_store *store,
                                               struct nm_player_config server,
                                               struct nm_error *err);

#endif
