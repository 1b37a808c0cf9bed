/* Runs sessions on all the processes of a server together: see shim/family.h. */
#ifndef NM_EXECUTOR_SNAPSHOT_FAMILY_H
#define NM_EXECUTOR_SNAPSHOT_FAMILY_H

#include "executor/snapshot/bell.h"

struct nm_conductor;

/* Once the first member has taken our connection: makes members of the other processes, and runs
 * the greeting. NULL, with the reason in the shared memory, when they will not all take part. */
struct nm_conductor *nm_family_gather(struct nm_server *server, struct nm_shared_session *shared);
void nm_family_free(struct nm_conductor *family); /* NULL is allowed */

/* Opens a session from a snapshot, by the number that it was saved under. */
void nm_family_resume(struct nm_conductor *family, size_t snapshot);

/* Gives the order in the shared memory, as to a lone process, and turns to all who are then due.
 * False when a member is stuck. */
bool nm_family_obey(struct nm_conductor *family);

/* Whether the session that has just ended has replaced the snapshot that sessions begin from. The
 * reply is then the new greeting. */
bool nm_family_has_new_start(const struct nm_conductor *family);

/* Of the open session or the last one. */
uint64_t nm_family_cost(const struct nm_conductor *family);

#endif
