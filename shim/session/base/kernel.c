#include "session/base/kernel.h"

#include "session/base/calls_x86_64.h"
#include "session/base/state.h"

#include <sys/prctl.h>

long nm_pass(struct nm_syscall *call)
{
    const long *args = call->args;
    NM_PROGRESS->kernel_calls++;
    return nm_kernel_for_server(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

bool nm_dispatch_calls(void)
{
    const struct nm_object *library = nm_object_at((uintptr_t)nm_dispatch_calls);
    return nm_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, library->code,
                  library->code_end - library->code, NULL) == 0;
}
