/* Values worth giving an operand, to turn a test of values true or false. They are only guesses:
 * the caller keeps those that have the effect it wants. */
#ifndef NM_RULES_CANDIDATES_H
#define NM_RULES_CANDIDATES_H

#include "message/eval.h"
#include "protocol/rule.h"

struct nm_candidate {
    struct nm_value value;
    const char *how;
};

struct nm_candidates {
    struct nm_candidate *items;
    size_t count, capacity;
};

/* For an operand that is `now`, where the test's other operand, if it has one, is `other`. The
 * nearest misses come first. `largest` bounds numbers. The list lives in scope->arena;
 * `text` is only worked in. */
struct nm_candidates nm_candidates_for(const struct nm_scope *scope,
                                       const struct nm_predicate *predicate,
                                       const struct nm_value *now, const struct nm_value *other,
                                       uint64_t largest, struct nm_rng *rng,
                                       struct nm_buffer *text);

#endif
