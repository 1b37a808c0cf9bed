/* One attempt at a message that breaks one rule, to follow the case that a composer holds. */
#ifndef NM_RULES_BREAKER_H
#define NM_RULES_BREAKER_H

#include "rules/valid.h"

struct nm_attempt {
    const struct nm_rule *rule;
    const struct nm_message *message; /* for a rule on unknown messages, the one to disguise */
    size_t variant;                   /* which way to break it: 0 is the nearest miss */
    bool varied;                      /* start from a varied message, not the default one */
    bool may_change_past; /* add to the composer's case, or edit it, as the rule needs */

    /* Results. */
    struct nm_step step; /* in the composer's arena; not added to its case */
    const char *how;
    bool changed_past;               /* set even when the attempt fails */
    bool confirmed;                  /* see struct nm_witness */
    const struct nm_rule *companion; /* another that was broken along with it, or NULL */
};

/* True when the judge finds that the step violates the rule and nothing else is wrong. For a live
 * rule, also when it was broken as far as can be told without replies. */
NM_MUST_USE bool nm_break_rule(struct nm_composer *composer, struct nm_attempt *attempt,
                               struct nm_rng *rng);

/* Does the rule's guard or target use a test from `first` to `last`? */
bool nm_rule_uses(const struct nm_rule *rule, enum nm_test first, enum nm_test last);

#endif
