/* A second opinion on what the heap guard has seen, from a tool that shares no code with it. */
#ifndef NM_TRIAGE_MEMCHECK_H
#define NM_TRIAGE_MEMCHECK_H

#include "triage/scenario.h"

enum nm_opinion { NM_OPINION_NONE, NM_OPINION_AGREES, NM_OPINION_DISAGREES };

/* Plays the scenario on the plain server under Valgrind's Memcheck. It has no opinion where it is
 * not installed, or gets less far than `turns`. *note says which, for a finding's text. */
enum nm_opinion nm_ask_memcheck(const struct nm_scenario *scenario, struct nm_player_config config,
                                size_t turns, struct nm_arena *arena, const char **note);

#endif
