#ifndef NM_REPORT_ADVICE_H
#define NM_REPORT_ADVICE_H

#include "store/overview.h"

/* What to try next, most pressing first: a sentence or two each, in the arena. A command to
 * type comes last, after a newline. */
struct nm_names nm_advice(const struct nm_overview *overview, struct nm_arena *arena);

#endif
