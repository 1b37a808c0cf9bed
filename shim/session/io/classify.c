/* Works out what a descriptor is, for those that the library did not see being made. */
#include "session/io/classify.h"

#include "session/base/keep.h"
#include "session/base/proc.h"
#include "session/base/state.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/interests.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEMORY_DEVICES = 1, RANDOM_DEVICE = 8, URANDOM_DEVICE = 9 };

static int socket_option(int fd, int name)
{
    int value = 0;
    socklen_t size = sizeof value;
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &size);
    return value;
}

static enum nm_fd_kind kind_of_socket(int fd, bool is_standard_output)
{
    nm_fd(fd)->is_stream = socket_option(fd, SO_TYPE) == SOCK_STREAM;
    if (socket_option(fd, SO_ACCEPTCONN)) {
        if (nm_family && socket_option(fd, SO_DOMAIN) == AF_UNIX)
            return NM_FD_SOCKET; /* other members call there */
        nm_fd(fd)->is_nonblocking = nm_sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
        return NM_FD_LISTENER;
    }
    if (is_standard_output)
        return NM_FD_OUTPUT;
    if (socket_option(fd, SO_DOMAIN) != AF_UNIX)
        return NM_FD_SOCKET;
    /* Only the two ends of a pair have no name. */
    struct sockaddr peer;
    socklen_t size = sizeof peer;
    if (nm_sys(SYS_getpeername, fd, &peer, &size) == 0 && size <= sizeof peer.sa_family)
        return NM_FD_CHANNEL;
    return NM_FD_SOCKET;
}

static enum nm_fd_kind kind_of_nameless(int fd)
{
    char link[32] = "self/fd/", name[32] = "";
    nm_append_number(link, sizeof link, (unsigned)fd);
    nm_sys(SYS_readlinkat, NM_PROC_FD, link, name, sizeof name - 1);
    if (nm_find_text(name, "eventpoll"))
        return NM_FD_EPOLL;
    return nm_find_text(name, "eventfd") ? NM_FD_CHANNEL : NM_FD_SOCKET;
}

static enum nm_fd_kind kind_of(int fd, const struct stat *status)
{
    long flags = nm_sys(SYS_fcntl, fd, F_GETFL);
    bool is_standard_output = fd == STDOUT_FILENO || fd == STDERR_FILENO;
    bool is_log = (flags & O_ACCMODE) == O_WRONLY && (flags & O_APPEND) &&
                  nm_shared->session.files_are_private && !nm_session.is_running;
    switch (status->st_mode & S_IFMT) {
    case S_IFSOCK:
        return kind_of_socket(fd, is_standard_output);
    case S_IFIFO:
        return is_standard_output ? NM_FD_OUTPUT : NM_FD_CHANNEL;
    case S_IFCHR:
        if (major(status->st_rdev) == MEMORY_DEVICES &&
            (minor(status->st_rdev) == RANDOM_DEVICE || minor(status->st_rdev) == URANDOM_DEVICE))
            return NM_FD_RANDOM;
        return is_standard_output ? NM_FD_OUTPUT : NM_FD_SOCKET;
    case S_IFREG:
        return is_standard_output || is_log ? NM_FD_OUTPUT : NM_FD_FILE;
    case S_IFDIR:
        return NM_FD_FILE;
    default:
        return kind_of_nameless(fd);
    }
}

void nm_fd_classify(int fd)
{
    struct stat status = { 0 };
    if (nm_sys(SYS_fstat, fd, &status) < 0)
        return;
    nm_fd_set_kind(fd, kind_of(fd, &status));
    if (nm_fd(fd)->kind == NM_FD_EPOLL)
        nm_fd(fd)->serial = nm_epoll_adopt(fd);
    if (nm_fd(fd)->kind == NM_FD_CHANNEL || nm_fd(fd)->kind == NM_FD_SOCKET)
        nm_end_find(fd);
}

static bool holds_both_ends_of_pipe(const struct stat *pipe)
{
    bool reads = false, writes = false;
    for (int fd = 0; (fd = nm_fd_find(NM_FD_CHANNEL, fd)) >= 0; fd++) {
        struct stat status = { 0 };
        if (nm_sys(SYS_fstat, fd, &status) < 0 || status.st_ino != pipe->st_ino ||
            status.st_dev != pipe->st_dev)
            continue;
        long mode = nm_sys(SYS_fcntl, fd, F_GETFL) & O_ACCMODE;
        reads |= mode != O_WRONLY;
        writes |= mode != O_RDONLY;
    }
    return reads && writes;
}

/* A pair that this process made is its own, unless it has a child to have given one end to. */
static bool is_own_socket_pair(int fd)
{
    struct ucred maker = { 0 };
    socklen_t size = sizeof maker;
    siginfo_t info;
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &maker, &size);
    return maker.pid == nm_session.pid &&
           nm_sys(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == -ECHILD;
}

static bool leads_to_relative(int fd)
{
    struct stat status = { 0 };
    nm_sys(SYS_fstat, fd, &status);
    if (S_ISSOCK(status.st_mode))
        return !is_own_socket_pair(fd);
    return S_ISFIFO(status.st_mode) && !holds_both_ends_of_pipe(&status);
}

static void classify_if_in_range(int fd)
{
    if (fd < NM_FD_LIMIT && nm_fd(fd)->kind == NM_FD_UNKNOWN)
        nm_fd_classify(fd);
}

void nm_descriptors_classify(void)
{
    if (!nm_list_proc("self/fd", classify_if_in_range))
        nm_session_give_up("its descriptors cannot be listed");
    nm_descriptors_find_relatives();
}

void nm_descriptors_find_relatives(void)
{
    for (int fd = 0; !nm_family && (fd = nm_fd_find(NM_FD_CHANNEL, fd)) >= 0; fd++)
        if (leads_to_relative(fd))
            nm_fd_set_kind(fd, NM_FD_RELATIVE);
}
