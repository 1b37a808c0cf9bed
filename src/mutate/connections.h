/* Changes that give a case several connections, or alter what those do. Such a case has a stage of
 * its own, so these are not among the strategies that nm_strategy_at gives. */
#ifndef NM_MUTATE_CONNECTIONS_H
#define NM_MUTATE_CONNECTIONS_H

#include "mutate/mutate.h"

enum { NM_ADD_CLIENT, NM_OUTLIVE, NM_DISTURB_TRANSFER, NM_CONNECTION_STRATEGIES = 10 };

/* Does one of its messages use a second connection? */
bool nm_case_has_transfer(const struct nm_case *test);

/* The mutation must have a step, and no prefix. */
extern const struct nm_strategy nm_connection_strategies[NM_CONNECTION_STRATEGIES];

#endif
