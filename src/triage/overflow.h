/* A value that overflows a buffer on the stack by a few bytes sends the server anywhere, and each
 * place would seem a fault of its own. A little more of it fails in the function that is to blame.
 * These are the cases that tell whether a crash is of that kind. */
#ifndef NM_TRIAGE_OVERFLOW_H
#define NM_TRIAGE_OVERFLOW_H

#include "message/case.h"

enum { NM_OVERFLOW_LENGTHS = 2 };

struct nm_overflow_probes {
    struct nm_case filled; /* as long, with only the value's end kept: does its content matter? */
    struct nm_case longer[NM_OVERFLOW_LENGTHS];
};

/* They vary the case's longest value. False when that is too short to overflow a buffer. */
bool nm_overflow_probes(const struct nm_case *test, struct nm_arena *arena,
                        struct nm_overflow_probes *out);

#endif
