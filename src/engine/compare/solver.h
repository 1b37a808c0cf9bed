/* For a comparison on the frontier whose operand does not stand in the message as it is: learns
 * which bytes move the operand, and how, and works out what they must be. */
#ifndef NM_ENGINE_COMPARE_SOLVER_H
#define NM_ENGINE_COMPARE_SOLVER_H

#include "engine/compare/prober.h"

/* Works on the case's last message. `tried` keeps a comparer from being worked on again and again
 * for one type of message and one `variant` of it. */
NM_MUST_USE enum nm_status nm_solve_message(struct nm_prober *prober, const struct nm_case *test,
                                            unsigned variant, struct nm_map *tried,
                                            struct nm_error *err);

#endif
