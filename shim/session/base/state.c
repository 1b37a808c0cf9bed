#include "session/base/state.h"

struct nm_shim_session nm_session;
struct nm_family *nm_family;

static void (*way_out)(void);

bool nm_is_whole_server(void)
{
    if (nm_family)
        return nm_session.pid == nm_family->main_pid;
    return !nm_session.is_child && nm_shared->session.is_alone_on_port;
}

void nm_session_on_stop(void (*function)(void))
{
    way_out = function;
}

void nm_session_set_verdict(enum nm_session_status verdict)
{
    if (NM_PROGRESS->verdict == NM_SESSION_OPEN)
        NM_PROGRESS->verdict = verdict;
}

void nm_session_set_reason(const char *reason)
{
    if (NM_PROGRESS->verdict != NM_SESSION_OPEN)
        return;
    nm_shared->session.reason[0] = '\0';
    nm_append(nm_shared->session.reason, sizeof nm_shared->session.reason, reason);
    nm_session_set_verdict(NM_SESSION_UNFAITHFUL);
}

void nm_session_stop(enum nm_session_status verdict)
{
    nm_session_set_verdict(verdict);
    way_out();
    __builtin_unreachable();
}

void nm_session_give_up(const char *reason)
{
    nm_session_set_reason(reason);
    nm_session_spoil();
    nm_session_stop(NM_SESSION_UNFAITHFUL);
}

void nm_session_call_for_family(const char *reason)
{
    NM_PROGRESS->needs_family = true;
    nm_session_give_up(reason);
}

void nm_session_end_member(int status)
{
    nm_session.has_ended = true;
    nm_session.exit_status = status;
    nm_session_stop(NM_SESSION_OPEN);
}

void nm_session_spoil(void)
{
    nm_session.can_rewind = false;
}

void nm_expect_answer(bool expects)
{
    nm_session.expects_answer = expects;
    nm_session.has_asked |= expects;
}
