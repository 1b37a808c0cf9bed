/* Why a rule has no witness. */
#ifndef NM_RULES_NO_WITNESS_H
#define NM_RULES_NO_WITNESS_H

#include "rules/valid.h"

/* Makes a few more attempts, and says in a sentence what stood in their way. It restarts the
 * composer. */
const char *nm_why_no_witness(struct nm_composer *composer, const struct nm_rule *rule,
                              struct nm_arena *arena);

#endif
