/* A fault that raises no signal shows only on a server that runs under the heap guard, and each
 * kind in a way of its own. These ways stand in for the plain server of a scenario. */
#ifndef NM_TRIAGE_SCRUTINY_H
#define NM_TRIAGE_SCRUTINY_H

#include "store/finding.h"
#include "triage/scenario.h"

/* As nm_scenario_play, but in each of the ways in turn, each on fresh servers, until one shows a
 * symptom. With no ways, it is just that function. Where the server is not `plain`, the slower
 * checks are left out. */
NM_MUST_USE enum nm_status nm_scenario_scrutinise(const struct nm_scenario *scenario,
                                                  const struct nm_player_config *config,
                                                  unsigned ways, struct nm_showing *showing,
                                                  struct nm_error *err);

/* The ways in which one of the guard's faults can show. Its title will do for its cause. */
unsigned nm_ways_for_cause(const char *cause);
/* The same for a stored finding; none, if it is not the guard's. */
unsigned nm_ways_for_finding(const struct nm_finding *finding);

#endif
