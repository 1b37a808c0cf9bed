#ifndef NM_STORE_DISTIL_H
#define NM_STORE_DISTIL_H

#include "base/span.h"

struct nm_distil_case {
    struct nm_span note; /* as the journal holds it; a case with an empty one is never chosen */
    size_t size;         /* of its text */
    bool chosen;
};

/* Chooses few and small cases that reach every feature, transition and rule that all do. Distilling
 * the chosen ones again chooses them all. */
void nm_distil(struct nm_distil_case *cases, size_t count);

#endif
