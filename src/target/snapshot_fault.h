/* What became of the server in a session that ran inside the library. */
#ifndef NM_TARGET_SNAPSHOT_FAULT_H
#define NM_TARGET_SNAPSHOT_FAULT_H

#include "shim/shared.h"
#include "target/server.h"

/* All zeroes is a new one. It serves one start of the server. */
struct nm_snapshot_faults {
    struct nm_layout *layout; /* opened at the first fault; all forks lie alike */
    struct nm_buffer output;
    struct nm_arena arena;
};

void nm_snapshot_faults_free(struct nm_snapshot_faults *faults);

/* Sets the result's outcome and fault, which lasts until the next call. */
void nm_snapshot_faults_judge(struct nm_snapshot_faults *faults, struct nm_server *server,
                              const struct nm_shared_session *session, struct nm_result *result);

#endif
