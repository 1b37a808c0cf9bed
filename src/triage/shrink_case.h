/* Shrinking on request, of a case that need not be a finding. */
#ifndef NM_TRIAGE_SHRINK_CASE_H
#define NM_TRIAGE_SHRINK_CASE_H

#include "triage/scenario.h"

/* Replaces the scenario's last case with a smaller one, in the arena, that has the same finding,
 * or else the same reply to its last message. */
NM_MUST_USE enum nm_status nm_shrink_last_case(struct nm_scenario *scenario,
                                               const struct nm_player_config *server, unsigned ways,
                                               struct nm_arena *arena, size_t *runs,
                                               struct nm_error *err);

#endif
