#include "base/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

pid_t nm_fork_dependent(void)
{
    pid_t parent = getpid();
    fflush(NULL);
    pid_t pid = fork();
    /* A parent that died before this call sends no signal, so look. */
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return pid;
}
