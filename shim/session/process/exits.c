#include "session/process/exits.h"

#include "session/base/calls_x86_64.h"
#include "session/base/state.h"
#include "session/stacks/report.h"
#include "session/threads/threads.h"

#include <sys/wait.h>

long nm_on_exit_group(struct nm_syscall *call)
{
    int status = (uint8_t)call->args[0];
    nm_try_suspect_at_exit(status);
    NM_PROGRESS->any_has_failed |= status != 0;
    if (nm_session.role != NM_SERVING)
        nm_sys(SYS_exit_group, status);
    NM_PROGRESS->has_server_ended = nm_is_whole_server();
    if (status != 0 && nm_is_whole_server())
        nm_report_exit(status);
    if (nm_family && !nm_is_whole_server())
        nm_session_end_member(W_EXITCODE(status, 0));
    nm_session_stop(NM_SESSION_FINISHED);
}

long nm_on_exit(struct nm_syscall *call)
{
    nm_thread_end();
    return nm_on_exit_group(call);
}
