/* Calls that set sockets up. Nobody but nearmiss can call the server, so listening is pretended. */
#include "session/io/sockets.h"

#include "session/base/calls_x86_64.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/io/address.h"
#include "session/io/connection.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/files.h"
#include "session/io/polling.h"

#include <errno.h>
#include <fcntl.h>

/* Loopback answers at once, so this is spent only on an address that never will. */
enum { CONNECT_PATIENCE_IN_MILLISECONDS = 200 };

static bool is_connection(const struct nm_fd *entry)
{
    return entry->kind == NM_FD_CONNECTION || entry->kind == NM_FD_SIDE;
}

static union nm_socket_address own_address(long fd)
{
    union nm_socket_address address = { 0 };
    socklen_t size = sizeof address;
    nm_sys(SYS_getsockname, fd, &address, &size);
    return address;
}

long nm_on_socket(struct nm_syscall *call)
{
    long fd = nm_on_new_device(call);
    if (fd >= 0)
        nm_fd(fd)->is_stream = (call->args[1] & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
    return fd;
}

long nm_on_bind(struct nm_syscall *call)
{
    long result = nm_pass(call);
    if (result == 0 && ((const struct sockaddr *)call->args[1])->sa_family == AF_UNIX) {
        NM_PROGRESS->changed_files = true;
        nm_end_find(call->args[0]);
    }
    return result;
}

/* A port that is only bound can be bound again, so the ports of saved sessions are in no way. */
long nm_on_listen(struct nm_syscall *call)
{
    long fd = (int)call->args[0];
    union nm_socket_address address = own_address(fd);
    if (!nm_is_internet(&address) || !nm_fd(fd)->is_stream) {
        long result = nm_pass(call);
        nm_end_find(fd);
        return result;
    }
    if (nm_address_port(&address) == 0) {
        long result = nm_pass(call);
        if (result < 0)
            return result;
        address = own_address(fd);
    }
    if (nm_fd(fd)->kind != NM_FD_LISTENER)
        nm_fd(fd)->is_nonblocking = nm_sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
    nm_fd_set_kind(fd, NM_FD_LISTENER);
    nm_fd(fd)->port = nm_address_port(&address);
    return 0;
}

/* accept4 too. */
long nm_on_accept(struct nm_syscall *call)
{
    long fd = (int)call->args[0];
    struct nm_fd *entry = nm_fd(fd);
    if (entry->kind != NM_FD_LISTENER) {
        long refusal = nm_await_kernel(fd, POLLIN, 0);
        long caller = refusal ? refusal : nm_on_new_device(call);
        if (caller >= 0)
            nm_end_accepted(caller, entry);
        return caller;
    }
    long refusal = nm_await(fd, POLLIN, entry->is_nonblocking);
    if (refusal || entry->kind != NM_FD_LISTENER)
        return refusal ? refusal : -EBADF;
    long side = nm_connection_accept(entry, call->number == SYS_accept4 ? (int)call->args[3] : 0);
    if (side >= 0 && call->args[1])
        nm_connection_name(nm_fd(side), true, (void *)call->args[1], (socklen_t *)call->args[2]);
    return side;
}

/* The kernel would hold up every thread, perhaps for minutes. */
static long connect_without_blocking(struct nm_syscall *call, long fd)
{
    long flags = nm_sys(SYS_fcntl, fd, F_GETFL);
    if (flags & O_NONBLOCK)
        return nm_pass(call);
    nm_sys(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    long result = nm_pass(call);
    if (result == -EINPROGRESS) {
        struct pollfd look = { (int)fd, POLLOUT, 0 };
        int error = ETIMEDOUT;
        socklen_t size = sizeof error;
        if (nm_sys(SYS_poll, &look, 1, CONNECT_PATIENCE_IN_MILLISECONDS) > 0)
            nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_ERROR, &error, &size);
        result = -error;
    }
    nm_sys(SYS_fcntl, fd, F_SETFL, flags);
    return result;
}

static bool is_pretended_port(uint16_t port)
{
    for (int fd = 0; (fd = nm_fd_find(NM_FD_LISTENER, fd)) >= 0; fd++)
        if (nm_fd(fd)->port == port)
            return true;
    return port == nm_connection_port();
}

long nm_on_connect(struct nm_syscall *call)
{
    long fd = (int)call->args[0];
    struct nm_fd *entry = nm_fd(fd);
    const union nm_socket_address *address = (const union nm_socket_address *)call->args[1];
    if (is_connection(entry))
        return entry->kind == NM_FD_SIDE || entry->is_stream ? -EISCONN : 0;
    if ((socklen_t)call->args[2] < sizeof address->v4 || !nm_is_internet(address)) {
        long result = nm_pass(call);
        if (result == 0)
            nm_end_connected(fd);
        return result;
    }
    if (!entry->is_stream) {
        long result = nm_pass(call);
        if (result == 0 && nm_connection_is_client(address, (socklen_t)call->args[2]))
            nm_connection_follow(fd, true);
        return result;
    }
    if (nm_side_connect(fd, address))
        return *nm_connection_nonblocking(entry) ? -EINPROGRESS : 0;
    /* nearmiss takes one call from a client. */
    if (nm_shared->session.is_called && nm_address_port(address) == nm_shared->session.client_port)
        return -ECONNREFUSED;
    if (nm_address_port(address) != 0 && is_pretended_port(nm_address_port(address)))
        nm_session_give_up("it connects to itself");
    return connect_without_blocking(call, fd);
}

long nm_on_shutdown(struct nm_syscall *call)
{
    const struct nm_fd *entry = nm_fd(call->args[0]);
    if (is_connection(entry))
        nm_connection_shut(entry, (int)call->args[1]);
    if ((int)call->args[1] != SHUT_RD)
        nm_end_shut(entry);
    /* Other sessions share a saved socket. */
    if (is_connection(entry) || entry->is_saved || nm_end_is_inside(entry))
        return 0;
    nm_descriptors_stir();
    return nm_pass(call);
}

/* getsockname and getpeername. */
long nm_on_socket_name(struct nm_syscall *call)
{
    const struct nm_fd *entry = nm_fd(call->args[0]);
    if (!is_connection(entry))
        return nm_pass(call);
    return nm_connection_name(entry, call->number == SYS_getpeername, (void *)call->args[1],
                              (socklen_t *)call->args[2]);
}

long nm_on_getsockopt(struct nm_syscall *call)
{
    long result = nm_pass(call);
    int pid = nm_end_peer_pid(nm_fd(call->args[0]));
    if (result == 0 && pid && (int)call->args[1] == SOL_SOCKET && (int)call->args[2] == SO_PEERCRED)
        ((struct ucred *)call->args[3])->pid = pid;
    return result;
}

long nm_on_setsockopt(struct nm_syscall *call)
{
    const struct nm_fd *entry = nm_fd(call->args[0]);
    bool is_shared = entry->is_saved && entry->kind != NM_FD_FILE;
    return is_connection(entry) || is_shared ? 0 : nm_pass(call);
}
