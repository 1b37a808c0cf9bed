/* Finds the server among the processes: it is whichever opens a port. A session starts in the one
 * that takes nearmiss's connection, or its opening datagram. */
#include "heap/heap.h"
#include "session/base/state.h"
#include "session/io/address.h"
#include "session/io/connection.h"
#include "session/session.h"
#include "session/stacks/trace.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

static bool awaits_session(void)
{
    return nm_shared && nm_shared->session.wanted && !nm_session.is_running;
}

static void note_server(void)
{
    int saved_errno = errno;
    if (awaits_session()) {
        nm_load_unwinder();
        nm_shared->session.can_start = true;
    }
    nm_objects_serve();
    nm_afl_publish_size();
    nm_heap_name_allocator();
    errno = saved_errno;
}

NM_HOOK int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    int result = NM_NEXT(bind)(fd, address, size);
    if (result == 0 && nm_shared && !nm_session.is_running &&
        (address.__sockaddr__->sa_family == AF_INET || address.__sockaddr__->sa_family == AF_INET6))
        note_server();
    return result;
}

/* Streams */

static bool is_from_nearmiss(int fd)
{
    const struct nm_shared_session *session = &nm_shared->session;
    union nm_socket_address peer = { 0 };
    struct ucred caller = { .pid = -1 };
    nm_sys(SYS_getpeername, fd, &peer, &(socklen_t){ sizeof peer });
    if (peer.any.sa_family != AF_UNIX)
        return session->opening == NM_OPEN_AT_PORT &&
               nm_address_port(&peer) == session->client_port;
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){ sizeof caller });
    return session->opening == NM_OPEN_AT_SOCKET && caller.pid == session->caller_pid;
}

void nm_serve_standard_input(void)
{
    union nm_socket_address peer = { 0 };
    nm_sys(SYS_getpeername, STDIN_FILENO, &peer, &(socklen_t){ sizeof peer });
    if (nm_session.is_running || !nm_is_internet(&peer))
        return;
    nm_note_serving_thread();
    note_server();
    if (awaits_session() && is_from_nearmiss(STDIN_FILENO))
        nm_session_start(STDIN_FILENO);
}

/* Our first connection stays silent, so the kernel would never hand it over. */
NM_HOOK int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    if (awaits_session() && level == IPPROTO_TCP && name == TCP_DEFER_ACCEPT)
        return 0;
    return NM_NEXT(setsockopt)(fd, level, name, value, size);
}

static int accepted(int fd, void *caller)
{
    nm_heap_note_descriptor(fd, caller);
    if (fd < 0 || !nm_shared || nm_session.is_running)
        return fd;
    nm_note_serving_thread();
    note_server();
    if (awaits_session() && is_from_nearmiss(fd))
        nm_session_start(fd);
    return fd;
}

NM_HOOK int accept(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    nm_heap_check();
    return accepted(NM_NEXT(accept)(fd, address, size), __builtin_return_address(0));
}

NM_HOOK int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    nm_heap_check();
    return accepted(NM_NEXT(accept4)(fd, address, size, flags), __builtin_return_address(0));
}

/* Datagrams */

static bool is_udp(int fd)
{
    int protocol = 0;
    socklen_t size = sizeof protocol;
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
    return protocol == IPPROTO_UDP;
}

bool nm_look_for_opening(int fd, int flags)
{
    if (!nm_shared)
        return true;
    nm_note_serving_thread();
    nm_heap_check();
    if (!awaits_session() || nm_shared->session.is_called || (flags & MSG_ERRQUEUE) || !is_udp(fd))
        return true;
    char bytes[sizeof NM_OPENING_DATAGRAM + 1] = "";
    if (NM_NEXT(recv)(fd, bytes, sizeof bytes - 1, (flags & MSG_DONTWAIT) | MSG_PEEK) < 0)
        return false;
    if (awaits_session() && nm_same_text(bytes, NM_OPENING_DATAGRAM)) {
        note_server();
        if (nm_connection_take_opening(fd))
            nm_session_start(fd);
    }
    return true;
}

NM_HOOK ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
    return nm_look_for_opening(fd, flags) ? NM_NEXT(recv)(fd, bytes, size, flags) : -1;
}

NM_HOOK ssize_t recvfrom(int fd, void *restrict bytes, size_t size, int flags,
                         __SOCKADDR_ARG address, socklen_t *restrict address_size)
{
    if (!nm_look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(recvfrom)(fd, bytes, size, flags, address, address_size);
}

/* What recvfrom becomes under _FORTIFY_SOURCE. */
ssize_t __recvfrom_chk(int fd, void *bytes, size_t size, size_t room, int flags, void *address,
                       socklen_t *address_size);

NM_HOOK ssize_t __recvfrom_chk(int fd, void *bytes, size_t size, size_t room, int flags,
                               void *address, socklen_t *address_size)
{
    if (!nm_look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(__recvfrom_chk)(fd, bytes, size, room, flags, address, address_size);
}

NM_HOOK ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    return nm_look_for_opening(fd, flags) ? NM_NEXT(recvmsg)(fd, message, flags) : -1;
}

NM_HOOK int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                     struct timespec *timeout)
{
    if (!nm_look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(recvmmsg)(fd, messages, count, flags, timeout);
}

/* Clients */

void nm_note_call(int fd, const void *address)
{
    const union nm_socket_address *callee = address;
    if (!nm_shared || !nm_shared->is_launched || nm_session.is_running || !address ||
        !nm_is_internet(callee))
        return;
    int saved_errno = errno;
    nm_note_serving_thread();
    note_server();
    if (awaits_session() && nm_shared->session.opening == NM_OPEN_AT_CALL &&
        nm_address_port(callee) == nm_shared->session.client_port &&
        callee->any.sa_family == AF_INET) {
        if (is_udp(fd))
            nm_connection_take_callee(callee);
        nm_session_start(fd);
    }
    errno = saved_errno;
}

NM_HOOK int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    int result = NM_NEXT(connect)(fd, address, size);
    if (result == 0 || errno == EINPROGRESS)
        nm_note_call(fd, address.__sockaddr__);
    return result;
}
