/* A description of tests/servers/awkward, and a way to write its cases. */
#ifndef NM_TESTS_AWKWARD_PROTOCOL_H
#define NM_TESTS_AWKWARD_PROTOCOL_H

#include "described.h"
#include "play/player.h"

void awkward_describe(struct described *d);

/* The rig's server under this executor. */
struct nm_player_config awkward_config(const struct described *d, enum nm_executor_kind executor);

/* Default messages, by their names, with spaces between. */
struct nm_case awkward_case(struct described *d, const char *names);

#endif
