/* What became of the server in a session that ran inside the library. */
#ifndef NM_EXECUTOR_SNAPSHOT_OUTCOME_H
#define NM_EXECUTOR_SNAPSHOT_OUTCOME_H

#include "executor/target.h"
#include "process/server.h"
#include "shim/shared.h"

/* All zeroes is a new one. It serves one start of the server. */
struct nm_snapshot_faults {
    struct nm_address_space *layout; /* opened at the first fault; all forks lie alike */
    uint64_t program;                /* that it is the layout of */
    struct nm_buffer output;
    struct nm_arena arena;
};

void nm_snapshot_faults_free(struct nm_snapshot_faults *faults);

/* Sets the result's outcome and fault, which lasts until the next call. */
void nm_snapshot_faults_judge(struct nm_snapshot_faults *faults, struct nm_server *server,
                              const struct nm_shared_session *session, struct nm_result *result);

#endif
