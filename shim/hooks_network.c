/* Finds the server among the processes: it is whichever opens a port. A session starts in the one
 * that takes nearmiss's connection, or its opening datagram. */
#include "heap/heap.h"
#include "session/base/state.h"
#include "session/io/address.h"
#include "session/io/connection.h"
#include "session/session.h"
#include "session/stacks/trace.h"

#include <errno.h>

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
    union nm_socket_address peer = { 0 };
    socklen_t size = sizeof peer;
    nm_sys(SYS_getpeername, fd, &peer, &size);
    return nm_shared->session.client_port != 0 &&
           nm_address_port(&peer) == nm_shared->session.client_port;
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

/* Waits as the server's own call would. False, with errno set, where that would have failed. */
static bool look_for_opening(int fd, int flags)
{
    if (!nm_shared)
        return true;
    nm_note_serving_thread();
    nm_heap_check();
    if (!awaits_session() || (flags & MSG_ERRQUEUE) || !is_udp(fd))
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
    return look_for_opening(fd, flags) ? NM_NEXT(recv)(fd, bytes, size, flags) : -1;
}

NM_HOOK ssize_t recvfrom(int fd, void *restrict bytes, size_t size, int flags,
                         __SOCKADDR_ARG address, socklen_t *restrict address_size)
{
    if (!look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(recvfrom)(fd, bytes, size, flags, address, address_size);
}

/* What recvfrom becomes under _FORTIFY_SOURCE. */
ssize_t __recvfrom_chk(int fd, void *bytes, size_t size, size_t room, int flags, void *address,
                       socklen_t *address_size);

NM_HOOK ssize_t __recvfrom_chk(int fd, void *bytes, size_t size, size_t room, int flags,
                               void *address, socklen_t *address_size)
{
    if (!look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(__recvfrom_chk)(fd, bytes, size, room, flags, address, address_size);
}

NM_HOOK ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    return look_for_opening(fd, flags) ? NM_NEXT(recvmsg)(fd, message, flags) : -1;
}

NM_HOOK int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                     struct timespec *timeout)
{
    if (!look_for_opening(fd, flags))
        return -1;
    return NM_NEXT(recvmmsg)(fd, messages, count, flags, timeout);
}
