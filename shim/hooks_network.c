/* Finds the server among the processes: it is whichever opens a port. */
#include "shim.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

static void note_server(void)
{
    int saved_errno = errno;
    nm_objects_serve();
    errno = saved_errno;
}

NM_HOOK int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    int result = NM_NEXT(bind)(fd, address, size);
    if (result == 0 && nm_shared &&
        (address.__sockaddr__->sa_family == AF_INET || address.__sockaddr__->sa_family == AF_INET6))
        note_server();
    return result;
}

static int accepted(int fd)
{
    if (fd < 0 || !nm_shared)
        return fd;
    nm_note_serving_thread();
    note_server();
    return fd;
}

NM_HOOK int accept(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    return accepted(NM_NEXT(accept)(fd, address, size));
}

NM_HOOK int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    return accepted(NM_NEXT(accept4)(fd, address, size, flags));
}
