/* Calls that make descriptors or change files. nearmiss puts the files back, when it is told. */
#include "session/io/files.h"

#include "session/base/calls_x86_64.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/io/classify.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool is_empty(long fd)
{
    struct stat status = { 0 };
    nm_sys(SYS_fstat, fd, &status);
    return status.st_size == 0;
}

/* open, openat and creat. */
long nm_on_open(struct nm_syscall *call)
{
    const long *args = call->args + (call->number == SYS_openat);
    long flags = call->number == SYS_creat ? O_WRONLY | O_CREAT | O_TRUNC : args[1];
    nm_descriptors_flush();
    long fd = nm_fd_opened(nm_pass(call), NM_FD_FILE);
    if (fd < 0)
        return fd;
    if (nm_starts_with((const char *)args[0], "/dev/"))
        nm_fd_classify((int)fd);
    if (nm_fd(fd)->kind != NM_FD_FILE)
        return fd;
    nm_fd(fd)->is_young = (flags & O_ACCMODE) != O_RDONLY;
    if ((flags & O_TRUNC) || ((flags & O_CREAT) && is_empty(fd)))
        NM_PROGRESS->changed_files = true;
    return fd;
}

long nm_on_pwrite(struct nm_syscall *call)
{
    if (call->args[3] >= 0)
        nm_journal_write(call->args[0], call->args[3], (size_t)call->args[2]);
    return nm_pass(call);
}

long nm_on_file_change(struct nm_syscall *call)
{
    long result = nm_pass(call);
    if (result >= 0)
        NM_PROGRESS->changed_files = true;
    return result;
}

long nm_on_file_position(struct nm_syscall *call)
{
    nm_fd_place(call->args[0]);
    return nm_pass(call);
}

long nm_on_new_channel(struct nm_syscall *call)
{
    nm_descriptors_flush();
    return nm_fd_opened(nm_pass(call), NM_FD_CHANNEL);
}

long nm_on_new_device(struct nm_syscall *call)
{
    nm_descriptors_flush();
    return nm_fd_opened(nm_pass(call), NM_FD_SOCKET);
}

/* pipe, pipe2 and socketpair. */
long nm_on_new_pair(struct nm_syscall *call)
{
    const int *ends = (const int *)call->args[call->number == SYS_socketpair ? 3 : 0];
    nm_descriptors_flush();
    long result = nm_pass(call);
    if (result == 0) {
        nm_fd_opened(ends[0], NM_FD_CHANNEL);
        nm_fd_opened(ends[1], NM_FD_CHANNEL);
        nm_ends_pair(ends[0], ends[1]);
    }
    return result;
}
