/* Reads and writes. Each form of call is first put as a message, the most general. */
#include "session/io/transfer.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/base/random.h"
#include "session/base/state.h"
#include "session/io/connection.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/files.h"
#include "session/io/journal.h"
#include "session/io/polling.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct transfer {
    long fd;
    int flags;
    struct msghdr *message, own_message;
    struct iovec own_part;
};

static void describe(struct transfer *transfer, const struct nm_syscall *call)
{
    const long *args = call->args;
    transfer->fd = (int)args[0];
    transfer->flags = 0;
    transfer->message = &transfer->own_message;
    transfer->own_part = (struct iovec){ (void *)args[1], (size_t)args[2] };
    transfer->own_message = (struct msghdr){ .msg_iov = &transfer->own_part, .msg_iovlen = 1 };
    switch (call->number) {
    case SYS_readv:
    case SYS_writev:
        transfer->own_message.msg_iov = (struct iovec *)args[1];
        transfer->own_message.msg_iovlen = (unsigned)args[2];
        break;
    case SYS_recvfrom:
    case SYS_sendto:
        transfer->flags = (int)args[3];
        transfer->own_message.msg_name = (void *)args[4];
        if (args[4])
            transfer->own_message.msg_namelen =
                call->number == SYS_sendto ? (socklen_t)args[5] : *(const socklen_t *)args[5];
        break;
    case SYS_recvmsg:
    case SYS_sendmsg:
        transfer->flags = (int)args[2];
        transfer->message = (struct msghdr *)args[1];
        break;
    default:
        break;
    }
}

static size_t total_size(const struct msghdr *message)
{
    size_t size = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        size += message->msg_iov[i].iov_len;
    return size;
}

/* Reading */

static long wait_for_whole(const struct transfer *transfer, const struct nm_fd *entry)
{
    while (nm_connection_unread(entry) < total_size(transfer->message) &&
           !(nm_connection_events(entry) & POLLRDHUP))
        if (nm_wait(nm_connection_wait_kind(entry), NM_NEVER) == NM_INTERRUPTED)
            return NM_RESTART;
    return 0;
}

static long read_connection(const struct nm_syscall *call, struct transfer *transfer)
{
    struct nm_fd *entry = nm_fd(transfer->fd);
    enum nm_fd_kind kind = entry->kind;
    if (transfer->flags & (MSG_OOB | MSG_ERRQUEUE))
        return transfer->flags & MSG_OOB ? -EINVAL : -EAGAIN;
    if (call->number == SYS_read && call->args[2] == 0)
        return 0;
    bool is_nonblocking = (transfer->flags & MSG_DONTWAIT) || *nm_connection_nonblocking(entry);
    long refusal = nm_await(transfer->fd, POLLIN, is_nonblocking);
    if (!refusal && (transfer->flags & MSG_WAITALL) && !is_nonblocking && nm_connection_is_stream())
        refusal = wait_for_whole(transfer, entry);
    if (refusal || entry->kind != kind)
        return refusal ? refusal : -EBADF;
    long size = nm_connection_receive(entry, transfer->message, transfer->flags);
    if (call->number == SYS_recvfrom && call->args[4])
        *(socklen_t *)call->args[5] = transfer->message->msg_namelen;
    return size;
}

static long read_random(const struct msghdr *message)
{
    for (size_t i = 0; i < message->msg_iovlen; i++)
        nm_fill_random(message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    return (long)total_size(message);
}

static long read_kernel(struct nm_syscall *call, const struct transfer *transfer)
{
    long refusal = nm_await_kernel(transfer->fd, POLLIN, transfer->flags);
    if (refusal)
        return refusal;
    const struct nm_fd *entry = nm_fd(transfer->fd);
    nm_expect_answer(false);
    nm_current->is_involved |= entry->end != 0;
    if (nm_end_hang_up(entry) &&
        nm_sys(SYS_poll, (&(struct pollfd){ (int)transfer->fd, POLLIN, 0 }), 1, 0) == 0) {
        transfer->message->msg_controllen = 0;
        return 0;
    }
    if (call->number == SYS_recvmsg)
        nm_descriptors_flush();
    long result = nm_pass(call);
    if (result < 0)
        return result;
    nm_end_read(entry);
    nm_parcels_receive(transfer->message);
    const struct cmsghdr *control = nm_family ? NULL : CMSG_FIRSTHDR(transfer->message);
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS)
        nm_session_spoil();
    return result;
}

/* read, readv, recvfrom and recvmsg. */
long nm_on_read(struct nm_syscall *call)
{
    struct transfer transfer;
    describe(&transfer, call);
    switch (nm_fd(transfer.fd)->kind) {
    case NM_FD_CONNECTION:
    case NM_FD_SIDE:
        return read_connection(call, &transfer);
    case NM_FD_RANDOM:
        return read_random(transfer.message);
    case NM_FD_FILE:
        return nm_on_file_position(call);
    case NM_FD_LISTENER:
    case NM_FD_EPOLL:
        return nm_pass(call);
    default:
        return read_kernel(call, &transfer);
    }
}

/* Writing */

static long write_output(const struct msghdr *message)
{
    uint64_t *size = &NM_PROGRESS->output_size;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        const uint8_t *bytes = message->msg_iov[i].iov_base;
        for (size_t left = message->msg_iov[i].iov_len; left > 0;) {
            size_t at = *size % NM_OUTPUT_SIZE, part = NM_MIN(left, NM_OUTPUT_SIZE - at);
            memcpy(nm_shared->session.output + at, bytes, part);
            bytes += part;
            left -= part;
            *size += part;
        }
    }
    return (long)total_size(message);
}

/* A pipe may well lead to a logger, which answers nothing. A socket is for talking. */
static long write_to_relative(const struct transfer *transfer)
{
    struct stat status = { 0 };
    nm_sys(SYS_fstat, transfer->fd, &status);
    if (S_ISSOCK(status.st_mode))
        nm_session_call_for_family("it talks to another of its processes");
    return (long)total_size(transfer->message);
}

/* Process 1 is ours, and passes on what goes to a forwarded socket. */
static bool leads_to_service(long fd)
{
    struct ucred peer = { 0 };
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    return peer.pid > 1 && peer.pid != nm_session.pid && peer.pid != nm_sys(SYS_getpid);
}

/* The reader cannot run meanwhile, so a socket takes only what fits. */
static long write_to_member(struct nm_syscall *call, const struct transfer *transfer)
{
    const struct nm_fd *entry = nm_fd(transfer->fd);
    if (nm_end_hang_up(entry) & POLLHUP)
        return -EPIPE;
    long result = nm_pass(&(struct nm_syscall){
        SYS_sendmsg, { transfer->fd, (long)transfer->message, transfer->flags | MSG_DONTWAIT } });
    if (result == -ENOTSOCK)
        result = nm_pass(call);
    if (result >= 0)
        nm_parcels_send(transfer->message);
    return result;
}

static long write_kernel(struct nm_syscall *call, const struct transfer *transfer)
{
    struct nm_fd *entry = nm_fd(transfer->fd);
    if (nm_connection_is_client(transfer->message->msg_name, transfer->message->msg_namelen)) {
        nm_connection_follow(transfer->fd, false);
        return nm_connection_send(entry, transfer->message, transfer->flags);
    }
    if (nm_shared->session.may_call_for_family && entry->kind == NM_FD_SOCKET && entry->is_stream &&
        leads_to_service(transfer->fd))
        nm_session_call_for_family("it asks another of its processes");
    long result = nm_await_kernel(transfer->fd, POLLOUT, transfer->flags);
    if (result == 0)
        result = entry->end ? write_to_member(call, transfer) : nm_pass(call);
    if (result >= 0)
        nm_end_written(entry);
    nm_session.broke_own_pipe = result == -EPIPE && entry->kind == NM_FD_CHANNEL;
    if (result == -EPIPE && !(transfer->flags & MSG_NOSIGNAL))
        nm_signal_raise(nm_current, SIGPIPE);
    if (result > 0 && entry->kind == NM_FD_SOCKET && entry->is_stream && !nm_end_is_inside(entry))
        nm_expect_answer(true);
    nm_descriptors_stir();
    return result;
}

/* write, writev, sendto and sendmsg. */
long nm_on_write(struct nm_syscall *call)
{
    struct transfer transfer;
    describe(&transfer, call);
    struct nm_fd *entry = nm_fd(transfer.fd);
    /* A sanitizer's report must reach nearmiss, wherever the server sends it. */
    if (transfer.fd == STDERR_FILENO && entry->kind != NM_FD_OUTPUT)
        write_output(transfer.message);
    switch (entry->kind) {
    case NM_FD_CONNECTION:
    case NM_FD_SIDE:
        return nm_connection_send(entry, transfer.message, transfer.flags);
    case NM_FD_OUTPUT:
    case NM_FD_RANDOM:
        return write_output(transfer.message);
    case NM_FD_RELATIVE:
        return write_to_relative(&transfer);
    case NM_FD_FILE:
        nm_fd_place(transfer.fd);
        nm_journal_write(transfer.fd, NM_AT_OFFSET, total_size(transfer.message));
        return nm_pass(call);
    default:
        return write_kernel(call, &transfer);
    }
}

/* recvmmsg and sendmmsg, as a run of single calls of which only the first may wait. */
long nm_on_many_messages(struct nm_syscall *call)
{
    struct mmsghdr *messages = (struct mmsghdr *)call->args[1];
    bool receives = call->number == SYS_recvmmsg;
    struct nm_syscall single = { .number = receives ? SYS_recvmsg : SYS_sendmsg,
                                 .args = { call->args[0], 0, call->args[3] & ~MSG_WAITFORONE } };
    long done = 0;
    for (; done < (unsigned)call->args[2]; done++) {
        single.args[1] = (long)&messages[done].msg_hdr;
        long size = receives ? nm_on_read(&single) : nm_on_write(&single);
        if (size < 0)
            return done ? done : size;
        messages[done].msg_len = (unsigned)size;
        single.args[2] |= MSG_DONTWAIT;
    }
    return done;
}

long nm_on_sendfile(struct nm_syscall *call)
{
    static uint8_t bytes[4 * NM_PAGE_SIZE];
    long from = (int)call->args[1];
    off_t *offset = (off_t *)call->args[2];
    size_t wanted = (size_t)call->args[3], done = 0;
    nm_fd_place(from);
    while (done < wanted) {
        size_t part = NM_MIN(wanted - done, sizeof bytes);
        long size = offset ? nm_sys(SYS_pread64, from, bytes, part, *offset)
                           : nm_sys(SYS_read, from, bytes, part);
        if (size > 0)
            size = nm_on_write(
                &(struct nm_syscall){ SYS_write, .args = { call->args[0], (long)bytes, size } });
        if (size <= 0)
            return done ? (long)done : size;
        done += (size_t)size;
        if (offset)
            *offset += size;
    }
    return (long)done;
}
