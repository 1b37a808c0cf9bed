/* Brings the processes that a server has when our connection comes into its family. */
#ifndef NM_EXECUTOR_SNAPSHOT_RECRUIT_H
#define NM_EXECUTOR_SNAPSHOT_RECRUIT_H

#include "executor/snapshot/bell.h"

/* False when one that has loaded our library does not answer. */
bool nm_recruit_all(struct nm_server *server, struct nm_shared_session *shared);

#endif
