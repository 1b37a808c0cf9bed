/* A short value hides a long comparison, and a word hides one of numbers. So a message is probed in
 * other forms too. */
#ifndef NM_ENGINE_COMPARE_VARIANTS_H
#define NM_ENGINE_COMPARE_VARIANTS_H

#include "engine/compare/prober.h"

enum nm_variant { NM_AS_IT_IS, NM_WITH_LONG_VALUES, NM_WITH_NUMBERS, NM_VARIANTS };

/* The case with its last message in that form. False where that is no different. */
NM_MUST_USE bool nm_case_variant(struct nm_work *work, const struct nm_case *test,
                                 enum nm_variant variant, struct nm_arena *arena,
                                 struct nm_case *out);

#endif
