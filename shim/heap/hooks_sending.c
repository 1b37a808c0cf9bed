/* The kernel meets a fence with an error or a short count, and no fault. So what the server asks it
 * to send is measured first. */
#include "heap/accesses.h"
#include "heap/fences.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)

static void check_parts(const struct iovec *parts, size_t count, void *caller)
{
    for (size_t i = 0; parts && i < count && count <= UIO_MAXIOV; i++)
        nm_check_sent_bytes(parts[i].iov_base, parts[i].iov_len, caller);
}

NM_HOOK ssize_t write(int fd, const void *buf, size_t n)
{
    nm_check_sent_bytes(buf, n, CALLER);
    return NM_NEXT(write)(fd, buf, n);
}

NM_HOOK ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    nm_check_sent_bytes(buf, n, CALLER);
    return NM_NEXT(send)(fd, buf, n, flags);
}

NM_HOOK ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
                       socklen_t addr_len)
{
    nm_check_sent_bytes(buf, n, CALLER);
    nm_note_call(fd, addr.__sockaddr__);
    return NM_NEXT(sendto)(fd, buf, n, flags, addr, addr_len);
}

NM_HOOK ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    if (nm_fences_are_in_use())
        check_parts(iovec, (size_t)count, CALLER);
    return NM_NEXT(writev)(fd, iovec, count);
}

NM_HOOK ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (nm_fences_are_in_use() && message)
        check_parts(message->msg_iov, message->msg_iovlen, CALLER);
    nm_note_call(fd, message ? message->msg_name : NULL);
    return NM_NEXT(sendmsg)(fd, message, flags);
}
