/* Sessions played in order on one freshly started server. Most faults need only one. */
#ifndef NM_TRIAGE_SCENARIO_H
#define NM_TRIAGE_SCENARIO_H

#include "triage/symptom.h"

struct nm_scenario {
    struct nm_case *items;
    size_t count, capacity;
};

/* The servers that it can be shown on; see scrutiny.h. A set of them is their sum. */
enum nm_way {
    NM_WAY_PLAIN = 1 << 0,
    NM_WAY_END_FENCED = 1 << 1,
    NM_WAY_START_FENCED = 1 << 2,
    NM_WAY_FILLINGS = 1 << 3,
    NM_WAY_LEAKS = 1 << 4,
    /* The kernel meets a fence with an error, and no fault: what it writes shows behind the other
     * fence. A block from the server's start may have none, and then shows in the reply. */
    NM_WAYS_OF_MISUSE = NM_WAY_END_FENCED | NM_WAY_START_FENCED | NM_WAY_FILLINGS,
};

/* What a scenario came to. All zeroes is an empty one, and one can be played into many times. */
struct nm_showing {
    struct nm_player *player;
    size_t played;   /* sessions; the last of them is the one described here */
    enum nm_way way; /* 0 for the plain one */
    struct nm_run run;
    struct nm_recording recording;
    struct nm_symptoms symptoms;
    struct nm_arena arena;
};

/* Stops at the first session that harms the server. */
NM_MUST_USE enum nm_status nm_scenario_play(const struct nm_scenario *scenario,
                                            const struct nm_player_config *config,
                                            struct nm_showing *showing, struct nm_error *err);

/* Of the server that it has open; 0 if unknown. */
uint64_t nm_showing_build(const struct nm_showing *showing);

/* Also stops the server. */
void nm_showing_free(struct nm_showing *showing);

/* The same server, as a finding is confirmed on it: no shim, no coverage, the real clock. */
struct nm_player_config nm_plain_config(struct nm_player_config config);

#endif
