#include "process/wire.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>

enum { CHUNK = 65536, MAX_DATAGRAM = 65507 };

static void switch_on(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int){ 1 }, sizeof(int));
}

void nm_wire_init(struct nm_wire *wire, enum nm_transport transport)
{
    *wire = (struct nm_wire){ .transport = transport, .fd = -1, .side = -1, .side_listener = -1 };
}

void nm_wire_free(struct nm_wire *wire)
{
    nm_wire_close(wire);
    nm_buffer_free(&wire->received);
    free(wire->datagram_sizes.items);
    nm_wire_init(wire, wire->transport);
}

static void close_side(struct nm_wire *wire)
{
    nm_fd_close(&wire->side);
    nm_fd_close(&wire->side_listener);
    wire->side_in_use = wire->side_shut = false;
    wire->side_unsent = NM_SPAN("");
}

void nm_wire_close(struct nm_wire *wire)
{
    close_side(wire);
    nm_fd_close(&wire->fd);
    wire->unsent = NM_SPAN("");
    wire->datagram_due = false;
    wire->closed = true;
}

void nm_wire_forget_answer(struct nm_wire *wire)
{
    nm_buffer_clear(&wire->received);
    wire->datagram_sizes.count = wire->side_bytes = 0;
    wire->sent_some = false;
}

bool nm_wire_connect(struct nm_wire *wire, int fd, const union nm_address *address)
{
    nm_wire_close(wire);
    nm_wire_forget_answer(wire);
    wire->fd = fd;
    wire->theirs = *address;
    if (wire->transport == NM_TCP)
        switch_on(fd, IPPROTO_TCP, TCP_NODELAY);
    socklen_t size = sizeof wire->ours;
    wire->reset = wire->cut_off = wire->is_unread = wire->takes_any_port = false;
    wire->side_is_held = false;
    wire->refused = true;
    if ((connect(fd, &address->any, nm_address_size(address)) != 0 && errno != EINPROGRESS) ||
        getsockname(fd, &wire->ours.any, &size) != 0)
        return false;
    wire->closed = wire->refused = false;
    return true;
}

void nm_wire_take_any_port(struct nm_wire *wire)
{
    const struct sockaddr none = { AF_UNSPEC };
    bool is_v4 = wire->ours.any.sa_family == AF_INET;
    /* Only a connected socket hears of a closed port without asking. */
    switch_on(wire->fd, is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? IP_RECVERR : IPV6_RECVERR);
    wire->takes_any_port = true;
    wire->last_sender = wire->theirs;
    /* Dissolving the connection gives up a port that the kernel chose. */
    union nm_address any = { .v4 = { wire->ours.any.sa_family, wire->ours.v4.sin_port } };
    wire->closed = connect(wire->fd, &none, sizeof none) != 0 ||
                   (bind(wire->fd, &any.any, nm_address_size(&any)) != 0 && errno != EINVAL);
}

bool nm_wire_answer_call(struct nm_wire *wire, int *callee)
{
    union nm_address caller = { 0 };
    socklen_t size = sizeof caller;
    int fd = wire->transport == NM_TCP
                 ? accept4(*callee, &caller.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC)
             : recvfrom(*callee, NULL, 0, MSG_PEEK, &caller.any, &size) >= 0
                 ? fcntl(*callee, F_DUPFD_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        return false;
    nm_fd_close(callee);
    /* To connect what has been accepted fails, and changes nothing. */
    bool is_connected = nm_wire_connect(wire, fd, &caller) || wire->transport == NM_TCP;
    size = sizeof wire->ours;
    wire->closed = wire->refused = !is_connected || getsockname(fd, &wire->ours.any, &size) != 0;
    return true;
}

static void reset_on_closing(int fd)
{
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
}

void nm_wire_act(struct nm_wire *wire, enum nm_act act)
{
    if (act == NM_ACT_UNREAD || act == NM_ACT_READ)
        wire->is_unread = act == NM_ACT_UNREAD;
    if (act == NM_ACT_UNREAD_DATA || act == NM_ACT_READ_DATA)
        wire->side_is_held = act == NM_ACT_UNREAD_DATA;
    if (act == NM_ACT_RESET_DATA)
        reset_on_closing(wire->side);
    if (act == NM_ACT_CLOSE_DATA || act == NM_ACT_RESET_DATA)
        close_side(wire);
}

void nm_wire_leave(struct nm_wire *wire, struct nm_span farewell, bool resets)
{
    /* MSG_MORE holds the bytes back for the FIN's segment. A reset would drop them. */
    if (!wire->closed && farewell.size > 0)
        (void)send(wire->fd, farewell.bytes, farewell.size, MSG_NOSIGNAL | (resets ? 0 : MSG_MORE));
    if (resets)
        reset_on_closing(wire->fd);
    nm_wire_close(wire);
}

void nm_wire_open_side(struct nm_wire *wire, int fd, enum nm_side_role role, uint16_t port)
{
    union nm_address address = role == NM_SIDE_CONNECT ? wire->theirs : wire->ours;
    address.v4.sin_port = htons(port); /* at the same place in both families */
    close_side(wire);
    if (address.any.sa_family == AF_UNIX) {
        close(fd);
        return;
    }
    switch_on(fd, IPPROTO_TCP, TCP_NODELAY);
    if (role == NM_SIDE_CONNECT) {
        wire->side = fd;
        if (connect(fd, &address.any, nm_address_size(&address)) != 0 && errno != EINPROGRESS)
            close_side(wire);
        return;
    }
    wire->side_listener = fd;
    switch_on(fd, SOL_SOCKET, SO_REUSEADDR);
    if (bind(fd, &address.any, nm_address_size(&address)) != 0 || listen(fd, 1) != 0)
        close_side(wire);
}

/* True when some of it went. A write that fails for good drops the rest. */
static bool write_some(int fd, struct nm_span *unsent)
{
    if (unsent->size == 0)
        return false;
    ssize_t sent = send(fd, unsent->bytes, unsent->size, MSG_NOSIGNAL);
    if (sent > 0 || errno != EAGAIN)
        *unsent = nm_span_slice(*unsent, sent > 0 ? (size_t)sent : SIZE_MAX, SIZE_MAX);
    return sent > 0;
}

static bool write_message(struct nm_wire *wire)
{
    bool sent = false;
    if (wire->transport == NM_TCP) {
        sent = write_some(wire->fd, &wire->unsent);
    } else if (wire->datagram_due) {
        sent = sendto(wire->fd, wire->unsent.bytes, NM_MIN(wire->unsent.size, MAX_DATAGRAM), 0,
                      &wire->theirs.any, nm_address_size(&wire->theirs)) >= 0;
        wire->datagram_due = !sent && errno == EAGAIN;
    }
    wire->sent_some |= sent;
    return sent;
}

void nm_wire_post(struct nm_wire *wire, const struct nm_outgoing *message)
{
    nm_wire_forget_answer(wire);
    if (wire->closed)
        return;
    wire->unsent = message->bytes;
    wire->datagram_due = wire->transport == NM_UDP;
    wire->side_in_use |= message->uses_side;
    wire->side_unsent = message->uses_side ? message->side_data : NM_SPAN("");
    write_message(wire);
}

static bool read_reply(struct nm_wire *wire)
{
    bool moved = false;
    while (!wire->closed && !wire->is_unread) {
        socklen_t size = sizeof wire->last_sender;
        ssize_t got = recvfrom(wire->fd, nm_buffer_reserve(&wire->received, CHUNK), CHUNK, 0,
                               wire->takes_any_port ? &wire->last_sender.any : NULL, &size);
        if (got < 0 && errno == EAGAIN)
            break;
        moved = true;
        if (got < 0 || (got == 0 && wire->transport == NM_TCP)) {
            wire->refused = got < 0 && errno == ECONNREFUSED;
            wire->reset = got < 0 && errno == ECONNRESET;
            wire->closed = true;
            break;
        }
        wire->received.size = NM_MIN(wire->received.size + (size_t)got, NM_MAX_ANSWER);
        if (wire->transport == NM_UDP)
            NM_PUSH(wire->datagram_sizes, (uint32_t)got);
        else /* Until we acknowledge, Nagle's rule holds back the server's next small write. */
            switch_on(wire->fd, IPPROTO_TCP, TCP_QUICKACK);
        size_t room = NM_MAX_ANSWER - wire->received.size;
        wire->closed = wire->cut_off =
            wire->transport == NM_TCP
                ? room == 0
                : room < CHUNK || wire->datagram_sizes.count == NM_MAX_DATAGRAMS;
    }
    return moved;
}

static bool pump_side(struct nm_wire *wire)
{
    if (wire->side_listener >= 0) {
        wire->side = accept4(wire->side_listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (wire->side < 0)
            return false;
        nm_fd_close(&wire->side_listener);
    }
    if (wire->side < 0)
        return false;
    bool moved = write_some(wire->side, &wire->side_unsent);
    if (wire->side_is_held)
        return moved;
    /* A write of nothing fails while the connection is still being made. */
    if (wire->side_unsent.size == 0 && !wire->side_shut &&
        (send(wire->side, "", 0, MSG_NOSIGNAL) == 0 || errno != EAGAIN)) {
        shutdown(wire->side, SHUT_WR);
        moved = wire->side_shut = true;
    }
    for (;;) {
        uint8_t discarded[CHUNK];
        ssize_t got = recv(wire->side, discarded, sizeof discarded, 0);
        if (got < 0 && errno == EAGAIN)
            return moved;
        moved = true;
        wire->side_bytes += got > 0 ? (size_t)got : 0;
        if (got <= 0 || wire->side_bytes >= NM_MAX_SIDE_BYTES) {
            close_side(wire);
            return true;
        }
        switch_on(wire->side, IPPROTO_TCP, TCP_QUICKACK);
    }
}

bool nm_wire_pump(struct nm_wire *wire)
{
    if (wire->closed)
        return false;
    bool moved = write_message(wire);
    if (wire->side_in_use)
        moved |= pump_side(wire);
    return read_reply(wire) || moved;
}

void nm_wire_poll_fds(const struct nm_wire *wire, struct pollfd fds[NM_WIRE_POLL_FDS])
{
    bool writing = wire->transport == NM_TCP ? wire->unsent.size > 0 : wire->datagram_due;
    short events = (short)((wire->is_unread ? 0 : POLLIN) | (writing ? POLLOUT : 0));
    fds[0] = (struct pollfd){ wire->closed || events == 0 ? -1 : wire->fd, events };
    fds[1] = (struct pollfd){ -1, POLLIN };
    bool rests = wire->side_is_held && wire->side_listener < 0 && wire->side_unsent.size == 0;
    if (wire->closed || !wire->side_in_use || rests)
        return;
    fds[1].fd = wire->side_listener >= 0 ? wire->side_listener : wire->side;
    if (wire->side_listener < 0 && !wire->side_shut)
        fds[1].events |= POLLOUT;
}

void nm_wire_answer(struct nm_wire *wire, struct nm_answer *answer)
{
    if (wire->side_in_use && !wire->side_is_held)
        close_side(wire);
    wire->unsent = wire->side_unsent = NM_SPAN("");
    wire->datagram_due = false;
    *answer = (struct nm_answer){ .bytes = nm_buffer_span(&wire->received),
                                  .datagram_sizes = wire->datagram_sizes.items,
                                  .datagram_count = wire->datagram_sizes.count,
                                  .side_bytes = wire->side_bytes,
                                  .delivered = wire->sent_some,
                                  .ended = wire->closed,
                                  .ends_all = wire->cut_off };
}
