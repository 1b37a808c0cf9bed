/* This process as a member of a family: its birth, its turns and its end. */
#ifndef NM_SHIM_SESSION_PROCESS_MEMBERS_H
#define NM_SHIM_SESSION_PROCESS_MEMBERS_H

#include "session/base/calls_x86_64.h"

/* For a process that is older than the session. */
void nm_member_enrol(void);
/* For a member's new program: takes over its place and its descriptors. */
bool nm_member_is_heir(void);
void nm_member_succeed(void);

/* Takes in what the others have done. */
void nm_member_begin_turn(void);
/* True when another member must run before this one can know that it is idle. */
bool nm_member_gives_way(void);
void nm_member_end_turn(void);
/* Tells the others that it has ended, with nm_session.exit_status. */
void nm_member_bury(void);

/* As the system call does, with `clone` to make the process. The child returns in its own turn. */
long nm_member_fork(struct nm_syscall *call, long flags);
void nm_member_prepare_to_exec(void);
long nm_member_wait(struct nm_syscall *call);
long nm_member_kill(int pid, int signal);

#endif
