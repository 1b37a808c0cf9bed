#include "session/process/exits.h"

#include "session/base/calls_x86_64.h"
#include "session/base/state.h"
#include "session/threads/threads.h"

long nm_on_exit_group(struct nm_syscall *call)
{
    if (nm_session.role != NM_SERVING)
        nm_sys(SYS_exit_group, call->args[0]);
    nm_session_stop(NM_SESSION_FINISHED);
}

long nm_on_exit(struct nm_syscall *call)
{
    nm_thread_end();
    return nm_on_exit_group(call);
}
