/* Judges, in one walk over a message, all the rules whose subjects are plain names. Looking for
 * each rule's subjects in turn would cost most of the time that judging takes. */
#ifndef NM_RULES_SWEEP_H
#define NM_RULES_SWEEP_H

#include "rules/predicate.h"

struct nm_sweep;

/* The caller frees it. */
NM_NEVER_NULL struct nm_sweep *nm_sweep_new(const struct nm_protocol *protocol);
void nm_sweep_free(struct nm_sweep *sweep); /* NULL is allowed */

/* Walks the message whose root is the situation's subject. */
void nm_sweep_message(struct nm_sweep *sweep, const struct nm_situation *situation);

/* What nm_rule_truths would give. Ask once after each walk, for every rule of that message. */
unsigned nm_sweep_take(struct nm_sweep *sweep, const struct nm_situation *situation,
                       const struct nm_rule *rule);

#endif
