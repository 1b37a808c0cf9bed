#include "session/io/controls.h"

#include "session/base/calls_x86_64.h"
#include "session/base/kernel.h"
#include "session/io/connection.h"
#include "session/io/descriptors.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* Where the library keeps the descriptor's O_NONBLOCK; NULL where the kernel does. */
static bool *nonblocking_flag(struct nm_fd *entry)
{
    if (entry->kind == NM_FD_LISTENER)
        return &entry->is_nonblocking;
    bool is_ours = entry->kind == NM_FD_CONNECTION || entry->kind == NM_FD_SIDE;
    return is_ours ? nm_connection_nonblocking(entry) : NULL;
}

static long set_flags(struct nm_syscall *call, bool is_nonblocking)
{
    int fd = (int)call->args[0];
    bool *flag = nonblocking_flag(nm_fd(fd));
    if (flag) {
        *flag = is_nonblocking;
        return 0;
    }
    nm_fd_note_flags(fd);
    return nm_pass(call);
}

long nm_on_fcntl(struct nm_syscall *call)
{
    struct nm_fd *entry = nm_fd(call->args[0]);
    const bool *is_nonblocking = nonblocking_flag(entry);
    switch ((int)call->args[1]) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return nm_on_dup(call);
    case F_GETFL:
        return is_nonblocking ? O_RDWR | (*is_nonblocking ? O_NONBLOCK : 0) : nm_pass(call);
    case F_SETFL:
        return set_flags(call, call->args[2] & O_NONBLOCK);
    case F_SETFD:
        nm_fd_note_change((int)call->args[0]);
        return nm_pass(call);
    /* Only the process of another slot could hold the lock, or get the signal. */
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
    case F_SETOWN:
        return 0;
    default:
        return nm_pass(call);
    }
}

long nm_on_ioctl(struct nm_syscall *call)
{
    const struct nm_fd *entry = nm_fd(call->args[0]);
    int *value = (int *)call->args[2];
    switch ((unsigned)call->args[1]) {
    case FIONBIO:
        return set_flags(call, *value != 0);
    case FIOCLEX:
    case FIONCLEX:
        nm_fd_note_change((int)call->args[0]);
        return nm_pass(call);
    case FIONREAD:
        if (entry->kind != NM_FD_CONNECTION && entry->kind != NM_FD_SIDE)
            return nm_pass(call);
        *value = (int)nm_connection_unread(entry);
        return 0;
    default:
        return nm_pass(call);
    }
}
