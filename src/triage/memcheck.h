/* A second opinion on what the heap guard has seen, from a tool that shares no code with it. */
#ifndef NM_TRIAGE_MEMCHECK_H
#define NM_TRIAGE_MEMCHECK_H

#include "triage/scenario.h"

enum nm_opinion { NM_OPINION_NONE, NM_OPINION_AGREES, NM_OPINION_DISAGREES };

/* Plays the scenario on the plain server under Valgrind's Memcheck. It has no opinion where it is
 * not installed, gets less far than `seen` did, or reports only what may be another fault. *note
 * says which, for a finding's text. */
enum nm_opinion nm_ask_memcheck(const struct nm_scenario *scenario, struct nm_player_config config,
                                const struct nm_run *seen, const struct nm_fault *fault,
                                struct nm_arena *arena, const char **note);

#endif
