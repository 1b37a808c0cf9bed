/* What every part knows of the session, and how any part ends it. */
#ifndef NM_SHIM_SESSION_BASE_STATE_H
#define NM_SHIM_SESSION_BASE_STATE_H

#include "shim.h"

/* A child of the server is a helper, unless it goes on to wait for the connection. */
enum nm_process_role { NM_SERVING, NM_NEW_CHILD, NM_HELPER };

struct nm_shim_session {
    bool is_running;
    bool can_rewind; /* false before the first snapshot, under the fork executor, or if spoilt */
    enum nm_process_role role;
    int pid, parent_pid; /* as the server knows them */
    int group, led_by;   /* 0, or the process group and the session that it thinks it is in */
    bool is_child;       /* forked since the connection came */
    bool broke_own_pipe; /* so a SIGPIPE is not for a peer that has left */
    int reader_pid;      /* ours once this very process has read the connection */
    bool expects_answer;
    bool has_asked; /* in this step; the answer may come in parts */

    unsigned member; /* in a family */
    uint64_t signals_from_relatives;
    bool has_ended; /* and the others go on */
    int exit_status;
};

extern struct nm_shim_session nm_session;
/* NULL in a lone process. */
extern struct nm_family *nm_family;

static inline nm_members nm_own_bit(void)
{
    return nm_member_bit(nm_session.member);
}

#define NM_PROGRESS (&nm_shared->session.progress)

/* Whether this process is all that serves on the port. */
bool nm_is_whole_server(void);

/* Where a stopped session goes on, as with setjmp. The function does not return. */
void nm_session_on_stop(void (*function)(void));

/* The first verdict of a session stands. A reason comes with NM_SESSION_UNFAITHFUL. */
void nm_session_set_verdict(enum nm_session_status verdict);
void nm_session_set_reason(const char *reason);

/* These leave the server's code for good. */
_Noreturn void nm_session_stop(enum nm_session_status verdict);
_Noreturn void nm_session_give_up(const char *reason);
/* For a lone process, where the whole family could run the session. */
_Noreturn void nm_session_call_for_family(const char *reason);
/* For a member, with a status as wait gives it. */
_Noreturn void nm_session_end_member(int status);

/* Something has happened that only a new fork can undo. */
void nm_session_spoil(void);

/* The server has asked something of another process, whose answer is worth real time. */
void nm_expect_answer(bool expects);

#endif
