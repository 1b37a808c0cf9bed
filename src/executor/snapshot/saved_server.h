/* The server under the snapshot executors, and what its slots hold on our side. Only snapshot.c and
 * saved_server.c use this. */
#ifndef NM_EXECUTOR_SNAPSHOT_SAVED_SERVER_H
#define NM_EXECUTOR_SNAPSHOT_SAVED_SERVER_H

#include "executor/executor.h"
#include "executor/shim_link.h"
#include "executor/snapshot/company.h"
#include "executor/snapshot/family.h"
#include "executor/snapshot/outcome.h"

struct side_offer {
    enum nm_side_offer kind;
    uint16_t port;
};

struct slot {
    struct nm_file_mark *files; /* NULL while it holds nothing */
    struct side_offer offer;    /* made, but not yet passed on */
};

struct snapshot {
    struct nm_target target;
    struct nm_target_config config;
    struct nm_shim_link *link;
    struct nm_shared_session *shared;
    struct nm_server *server; /* NULL when the next session must start one */
    int callee;               /* where a client calls, or -1 */
    int socket;               /* the real connection, which stays open and silent */
    struct nm_snapshot_faults faults;

    struct nm_conductor *family; /* NULL while one process runs the sessions */
    bool wants_family, family_has_failed;
    uint64_t sessions, calls_for_family;

    struct nm_buffer greeting;
    uint32_t greeting_size;

    struct slot slots[NM_SLOTS + 1];
    struct nm_file_mark *current_files; /* NULL when they may be as in no slot */

    bool in_session, is_stuck, skips_hang_up;
    size_t slot;
    struct side_offer offer;
    struct nm_snapshot_company company;
    uint64_t cost;
};

void nm_snapshot_clear_slot(struct snapshot *snapshot, size_t index);
void nm_snapshot_fill_slot(struct snapshot *snapshot, size_t index, struct nm_file_mark *files);
bool nm_snapshot_restore_files(struct snapshot *snapshot, struct nm_file_mark *files);

/* Starts it afresh, and takes the first snapshot, once it has greeted. */
NM_MUST_USE enum nm_status nm_snapshot_start_server(struct snapshot *snapshot,
                                                    struct nm_error *err);
void nm_snapshot_stop_server(struct snapshot *snapshot);

struct nm_span nm_snapshot_reply(const struct nm_shared_session *shared);
void nm_snapshot_keep_greeting(struct snapshot *snapshot);

#endif
