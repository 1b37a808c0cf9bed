/* State of the process as a whole: its working folder, umask, ids and limits. */
#include "session/process/process.h"

#include "session/base/calls_x86_64.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/process/stand_in.h"

#include <errno.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

struct ids {
    unsigned users[3], groups[3]; /* real, effective, saved */
};

static char saved_folder[PATH_MAX], folder_to_save[PATH_MAX];
static long saved_umask;
static struct ids saved_ids;
static bool changed_folder;                          /* since the connection came */
static bool left_folder, changed_umask, changed_ids; /* since saving */
static uint32_t changed_limits;
static struct rlimit saved_limits[RLIM_NLIMITS];

static struct ids read_ids(void)
{
    struct ids ids = { 0 };
    nm_sys(SYS_getresuid, &ids.users[0], &ids.users[1], &ids.users[2]);
    nm_sys(SYS_getresgid, &ids.groups[0], &ids.groups[1], &ids.groups[2]);
    return ids;
}

static bool has_saved_ids(void)
{
    struct ids ids = read_ids();
    for (size_t i = 0; i < NM_COUNT(ids.users); i++)
        if (ids.users[i] != saved_ids.users[i] || ids.groups[i] != saved_ids.groups[i])
            return false;
    return true;
}

static bool undo_ids(void)
{
    if (has_saved_ids())
        return true;
    const unsigned *users = saved_ids.users, *groups = saved_ids.groups;
    nm_sys(SYS_setresuid, -1, 0, -1);
    nm_sys(SYS_setresgid, groups[0], groups[1], groups[2]);
    nm_sys(SYS_setresuid, users[0], users[1], users[2]);
    return has_saved_ids();
}

/* By the time that the saved process runs, nearmiss may have removed the folder. */
void nm_process_prepare_to_save(void)
{
    if (nm_sys(SYS_getcwd, folder_to_save, sizeof folder_to_save) < 0)
        folder_to_save[0] = '\0';
}

void nm_process_save(void)
{
    memcpy(saved_folder, folder_to_save, sizeof saved_folder);
    saved_umask = nm_sys(SYS_umask, 0);
    nm_sys(SYS_umask, saved_umask);
    saved_ids = read_ids();
    left_folder = changed_umask = changed_ids = false;
    changed_limits = 0;
}

/* By its path, and only now: putting files back may have replaced the folder with another. */
void nm_process_resume(void)
{
    if (changed_folder)
        nm_sys(SYS_chdir, saved_folder);
}

bool nm_process_undo(void)
{
    if (changed_ids && !undo_ids())
        return false;
    for (unsigned resource = 0; changed_limits >> resource; resource++)
        if ((changed_limits >> resource & 1) &&
            nm_sys(SYS_prlimit64, 0, resource, &saved_limits[resource], NULL) < 0)
            return false;
    if (changed_umask)
        nm_sys(SYS_umask, saved_umask);
    return !left_folder || nm_sys(SYS_chdir, saved_folder) == 0;
}

long nm_on_chdir(struct nm_syscall *call)
{
    long result = nm_pass(call);
    if (result == 0)
        left_folder = changed_folder = true;
    return result;
}

long nm_on_umask(struct nm_syscall *call)
{
    changed_umask = true;
    return nm_pass(call);
}

/* setresuid and setresgid. */
long nm_on_set_ids(struct nm_syscall *call)
{
    bool is_only_effective = (int)call->args[0] == -1 && (int)call->args[2] == -1;
    changed_ids |= is_only_effective;
    return is_only_effective ? nm_pass(call) : nm_on_privilege_change(call);
}

long nm_on_prctl(struct nm_syscall *call)
{
    switch ((int)call->args[0]) {
    case PR_SET_NAME:
    case PR_SET_DUMPABLE:
    case PR_SET_PDEATHSIG:
    case PR_SET_VMA:
        return 0;
    case PR_GET_NAME:
    case PR_GET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_CAPBSET_READ:
        return nm_pass(call);
    case PR_SET_KEEPCAPS:
    case PR_SET_SECUREBITS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_CAPBSET_DROP:
    case PR_CAP_AMBIENT:
        return nm_on_privilege_change(call);
    case PR_SET_SECCOMP: /* a filter would forbid our own calls; with none, it only asks */
        return call->args[1] == SECCOMP_MODE_FILTER && !call->args[2] ? -EFAULT : 0;
    case PR_SET_SYSCALL_USER_DISPATCH:
        nm_session_give_up("it filters its own system calls");
    default:
        nm_session_spoil();
        return nm_pass(call);
    }
}

long nm_on_prlimit(struct nm_syscall *call)
{
    unsigned resource = (unsigned)call->args[1];
    if (call->args[2] && resource < RLIM_NLIMITS && !(changed_limits >> resource & 1)) {
        changed_limits |= 1U << resource;
        nm_sys(SYS_prlimit64, 0, resource, NULL, &saved_limits[resource]);
    }
    return nm_sys(SYS_prlimit64, 0, resource, call->args[2], call->args[3]);
}
