/* The rest of a row of like sessions, once its first ones have left something behind. */
#ifndef NM_TRIAGE_LEAK_ROW_H
#define NM_TRIAGE_LEAK_ROW_H

#include "executor/heap_link.h"

/* A stale pointer can hide a lost block or two, and three must be left. */
enum { NM_LEAK_SESSIONS = 6 };

/* Plays the case once more. The result lasts until the next call. */
typedef enum nm_status nm_row_player(void *context, enum nm_leak_step step,
                                     const struct nm_result **result, struct nm_error *err);

/* Goes on from so many sessions, for as long as each leaves something. The last one is judged. */
NM_MUST_USE enum nm_status nm_leak_row_finish(nm_row_player *play, void *context, size_t played,
                                              struct nm_error *err);

/* After that: a pool or a timer may yet bound the descriptors that seem lost. This goes on for at
 * most so many seconds, lets days pass, and judges again. */
NM_MUST_USE enum nm_status nm_leak_row_prolong(nm_row_player *play, void *context, double seconds,
                                               struct nm_error *err);

bool nm_is_descriptor_leak(const struct nm_fault *fault);

#endif
