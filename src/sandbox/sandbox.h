/* The namespaces around a server: processes, mounts, users, network, IPC and host name.
 *
 * Root keeps all its user ids, but its powers end at the sandbox's edge. Anyone else becomes the
 * one user of the sandbox, its root, and changes of user are faked. */
#ifndef NM_SANDBOX_SANDBOX_H
#define NM_SANDBOX_SANDBOX_H

#include "sandbox/mounts.h"

/* In a one-user sandbox, the library to preload. */
#define NM_IDS_LIBRARY "/dev/.nearmiss-ids.so"

/* For a command that starts in `folder`, or in ours if that is NULL. The plan lives in the arena.
 */
NM_MUST_USE enum nm_status nm_sandbox_plan(char *const *command, const char *folder,
                                           struct nm_names shares, struct nm_arena *arena,
                                           struct nm_mount_plan *out, struct nm_error *err);

/* Like fork; the child is process 1 of a new sandbox. Sets the plan's flags, in both. */
pid_t nm_sandbox_fork(struct nm_mount_plan *plan);

/* In the parent, when the child asks. */
NM_MUST_USE enum nm_status nm_sandbox_map_ids(pid_t child, bool one_user, struct nm_error *err);

/* In the child. `ask_for_ids` returns once the parent has mapped them. */
NM_MUST_USE enum nm_status nm_sandbox_enter(const struct nm_mount_plan *plan,
                                            void (*ask_for_ids)(int channel), int channel,
                                            int *scratch, struct nm_error *err);

/* In the child: moves it into a new network that has only loopback. */
NM_MUST_USE enum nm_status nm_sandbox_new_network(struct nm_error *err);

/* Says what to do about a sandbox that could not be made. */
void nm_sandbox_advise(struct nm_error *err);

#endif
