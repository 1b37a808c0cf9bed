/* The session's connections, and the first's second one. Their bytes pass through shared memory;
 * the real socket stays open only to answer questions about itself. */
#include "session/io/connection.h"

#include "session/base/keep.h"
#include "session/base/state.h"
#include "session/io/address.h"
#include "session/io/clients.h"
#include "session/io/descriptors.h"
#include "session/io/interests.h"
#include "session/threads/signals.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    MAX_SIDE_BYTES = 8 << 20, /* ends an endless download within milliseconds */
    MAX_CONTROL_SIZE = 256,   /* the packet's addresses, hop limit and time together take less */
    SIDE_CLIENT_PORT = 50000, /* any that a client could have been given */
};

enum side_phase { SIDE_NONE, SIDE_LISTENING, SIDE_CALLING, SIDE_OPEN };

struct connection {
    bool is_udp;
    union nm_socket_address client, server;
    socklen_t address_size;
    size_t control_size; /* what came with the opening datagram comes with every other */
    _Alignas(struct cmsghdr) uint8_t control[MAX_CONTROL_SIZE];
};

/* A descriptor with an older serial is one whose other end nearmiss has closed. */
struct side {
    enum side_phase phase;
    uint32_t serial;
    /* The one with the serial just below still has its upload to give, or its reset. */
    uint32_t upload_below, reset_below;
    uint16_t client_port, called_port;
    bool is_nonblocking, is_in_use, is_held, caller_has_left;
};

struct line {
    struct connection connection;
    struct side side;
    struct nm_clients clients;
};

_Static_assert(sizeof(struct line) <= NM_LINE_SIZE, "a family has room for it");

/* A family has these in common. */
static struct line own_line;
static struct connection *connection = &own_line.connection;
static struct side *side = &own_line.side;

static bool is_side(const struct nm_fd *entry)
{
    return entry->kind == NM_FD_SIDE;
}

static bool is_abandoned(const struct nm_fd *entry)
{
    return is_side(entry) ? entry->serial != side->serial : nm_client_of(entry)->has_hung_up;
}

static bool owes_error(const struct nm_fd *entry)
{
    return is_side(entry) ? entry->serial + 1 == side->reset_below
                          : nm_client_of(entry)->owes_error;
}

static long tell_of_reset(struct nm_fd *entry)
{
    if (is_side(entry))
        side->reset_below = 0;
    else
        nm_client_of(entry)->owes_error = false;
    entry->is_reset = true;
    return -ECONNRESET;
}

bool nm_connection_take_opening(int fd)
{
    char bytes[sizeof NM_OPENING_DATAGRAM];
    struct msghdr message = { .msg_iov = &(struct iovec){ bytes, sizeof bytes },
                              .msg_iovlen = 1,
                              .msg_name = &connection->client,
                              .msg_namelen = sizeof connection->client,
                              .msg_control = connection->control,
                              .msg_controllen = sizeof connection->control };
    connection->is_udp = nm_sys(SYS_recvmsg, fd, &message, MSG_DONTWAIT) > 0;
    connection->control_size = message.msg_controllen;
    return connection->is_udp;
}

void nm_connection_take_callee(const union nm_socket_address *address)
{
    connection->is_udp = true;
    connection->client.v4 = address->v4;
}

void nm_connection_start(int fd)
{
    nm_clients = &own_line.clients;
    if (nm_family) {
        struct line *line = (struct line *)nm_family->line;
        if (fd >= 0)
            *line = own_line;
        connection = &line->connection;
        side = &line->side;
        nm_clients = &line->clients;
    }
    if (fd < 0)
        return;
    socklen_t size = sizeof connection->client;
    if (!connection->is_udp)
        nm_sys(SYS_getpeername, fd, &connection->client, &size);
    connection->address_size = sizeof connection->server;
    nm_sys(SYS_getsockname, fd, &connection->server, &connection->address_size);
    connection->address_size = NM_MIN(connection->address_size, sizeof connection->server);
    nm_client_in_use()->is_nonblocking = nm_sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
    if (fd >= NM_FD_LIMIT)
        nm_session_give_up("it has too many descriptors open");
    /* Standard input and output are the same socket. */
    for (int copy = 0; copy < nm_fd_limit(); copy++) {
        if (copy == fd || (nm_fd(copy)->is_stream && nm_inode_of(copy) == nm_inode_of(fd))) {
            nm_fd_set_kind(copy, NM_FD_CONNECTION);
            nm_fd(copy)->end = 0;
        }
    }
}

/* What nearmiss does */

static void close_side(void)
{
    side->phase = SIDE_NONE;
    side->is_in_use = side->caller_has_left = false;
    side->serial++;
}

static void offer_side(enum nm_side_offer offer, uint16_t port)
{
    close_side();
    side->client_port = offer == NM_OFFER_LISTEN ? port : SIDE_CLIENT_PORT;
    side->called_port = port;
    side->phase = offer == NM_OFFER_LISTEN ? SIDE_LISTENING : SIDE_CALLING;
}

static void wake_readers(void)
{
    nm_epoll_rearm();
    nm_note_event();
    if (nm_family)
        nm_family->due |= (nm_family->connected | nm_family->beside) & ~nm_own_bit();
}

/* A call that was made can still be accepted. */
static void leave_side(bool resets)
{
    bool has_called = side->phase == SIDE_CALLING, has_sent = side->is_in_use;
    close_side();
    side->upload_below = has_sent ? side->serial : 0;
    side->phase = has_called ? SIDE_CALLING : SIDE_NONE;
    side->caller_has_left = has_called;
    side->reset_below = resets ? side->serial : 0;
}

static void obey_on_side(const struct nm_order *order)
{
    if (side->is_in_use && !side->is_held)
        close_side();
    if (order->offer != NM_OFFER_NONE)
        offer_side(order->offer, order->offer_port);
    if (order->kind == NM_ORDER_CLOSE_SIDE || order->kind == NM_ORDER_RESET_SIDE)
        leave_side(order->kind == NM_ORDER_RESET_SIDE);
    if (order->kind == NM_ORDER_HOLD_SIDE || order->kind == NM_ORDER_FINISH_SIDE)
        side->is_held = order->kind == NM_ORDER_HOLD_SIDE;
    if (order->kind == NM_ORDER_SEND && order->uses_side) {
        side->is_in_use = true;
        side->upload_below = 0;
    }
}

void nm_connection_obey(const struct nm_order *order)
{
    nm_clients->in_use = order->client % NM_MAX_CLIENTS;
    obey_on_side(order);
    if (order->kind == NM_ORDER_CALL && !connection->is_udp)
        nm_client_call();
    if (order->kind == NM_ORDER_RESET)
        nm_client_in_use()->has_reset = nm_client_in_use()->owes_error = true;
    if (order->kind == NM_ORDER_CLOSE || order->kind == NM_ORDER_RESET)
        nm_connection_hang_up();
    wake_readers();
}

void nm_connection_hang_up(void)
{
    nm_client_in_use()->has_hung_up = true;
    if (nm_clients->in_use == 0)
        close_side();
    wake_readers();
}

bool nm_connection_is_closed(void)
{
    return connection->is_udp ? nm_client_in_use()->has_hung_up
                              : nm_client_is_dropped(nm_clients->in_use);
}

bool nm_connection_is_stream(void)
{
    return !connection->is_udp;
}

uint16_t nm_connection_port(void)
{
    return connection->is_udp ? 0 : nm_address_port(&connection->server);
}

/* What the server does */

static bool is_loopback(const union nm_socket_address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    const uint8_t *v4 = (const uint8_t *)&address->v4.sin_addr;
    if (address->any.sa_family == AF_INET6) {
        if (!IN6_IS_ADDR_V4MAPPED(v6))
            return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_UNSPECIFIED(v6);
        v4 = v6->s6_addr + 12;
    }
    return (v4[0] == 127 && v4[1] == 0 && v4[2] == 0 && v4[3] == 1) ||
           (v4[0] | v4[1] | v4[2] | v4[3]) == 0;
}

bool nm_connection_is_client(const void *address, size_t size)
{
    return connection->is_udp && address && size >= sizeof(struct sockaddr_in) &&
           nm_address_port(address) == nm_address_port(&connection->client);
}

static bool is_own_address(const void *address, size_t size)
{
    union nm_socket_address copy = { 0 };
    memcpy(&copy, address, NM_MIN(size, sizeof copy));
    return nm_address_port(&copy) == nm_address_port(&connection->server) && is_loopback(&copy);
}

void nm_connection_follow(long fd, bool is_connected)
{
    union nm_socket_address own = { 0 };
    socklen_t size = sizeof own;
    nm_sys(SYS_getsockname, fd, &own, &size);
    if (!is_connected && nm_address_port(&own) == nm_address_port(&connection->server))
        return;
    for (int old = 0; (old = nm_fd_find(NM_FD_CONNECTION, old)) >= 0; old++)
        nm_fd_set_kind(old, NM_FD_SOCKET);
    nm_fd_set_kind(fd, NM_FD_CONNECTION);
    connection->server.v4.sin_port = own.v4.sin_port;
    nm_client_in_use()->is_nonblocking = nm_sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
    nm_note_event();
}

bool *nm_connection_nonblocking(struct nm_fd *entry)
{
    return is_side(entry) ? &side->is_nonblocking : &nm_client_of(entry)->is_nonblocking;
}

unsigned nm_connection_wait_kind(const struct nm_fd *entry)
{
    return is_side(entry) || nm_client_of(entry) != nm_client_in_use() ? NM_ON_SIDE
                                                                       : NM_ON_CONNECTION;
}

static struct nm_shared_stream *stream_of(const struct nm_fd *entry)
{
    return is_side(entry) ? &NM_PROGRESS->side_input
                          : &NM_PROGRESS->inputs[nm_client_number(entry)];
}

size_t nm_connection_unread(const struct nm_fd *entry)
{
    if (is_side(entry) &&
        (is_abandoned(entry) ? entry->serial + 1 != side->upload_below : !side->is_in_use))
        return 0;
    return stream_of(entry)->size - stream_of(entry)->taken;
}

static bool is_at_end(const struct nm_fd *entry)
{
    return is_side(entry) ? is_abandoned(entry) || (side->is_in_use && !side->is_held)
                          : is_abandoned(entry) && !connection->is_udp;
}

short nm_connection_events(const struct nm_fd *entry)
{
    bool has_input = connection->is_udp && !is_side(entry) ? NM_PROGRESS->datagram_waits
                                                           : nm_connection_unread(entry) > 0;
    return (short)(POLLOUT | POLLWRNORM | (has_input ? POLLIN | POLLRDNORM : 0) |
                   (is_at_end(entry) ? POLLIN | POLLRDNORM | POLLRDHUP : 0) |
                   (owes_error(entry) ? POLLERR | POLLHUP : 0));
}

static void copy_address(const union nm_socket_address *address, void *out, socklen_t *size)
{
    memcpy(out, address, NM_MIN(*size, connection->address_size));
    *size = connection->address_size;
}

long nm_connection_name(const struct nm_fd *entry, bool of_peer, void *out, socklen_t *size)
{
    union nm_socket_address address = of_peer ? connection->client : connection->server;
    if (is_side(entry))
        address.v4.sin_port = __builtin_bswap16(of_peer ? side->client_port : entry->port);
    else if (of_peer && nm_is_internet(&address))
        address.v4.sin_port =
            __builtin_bswap16(nm_address_port(&address) ^ nm_client_number(entry));
    copy_address(&address, out, size);
    return of_peer && !is_side(entry) && nm_client_of(entry)->has_reset ? -ENOTCONN : 0;
}

static size_t scatter(const struct msghdr *message, const uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (size_t i = 0; i < message->msg_iovlen && done < size; i++) {
        size_t part = NM_MIN(message->msg_iov[i].iov_len, size - done);
        memcpy(message->msg_iov[i].iov_base, bytes + done, part);
        done += part;
    }
    return done;
}

static long receive_datagram(struct msghdr *message, int flags)
{
    struct nm_shared_stream *stream = &NM_PROGRESS->inputs[0];
    size_t size = stream->size - stream->taken;
    size_t done = scatter(message, nm_shared->session.inputs[0] + stream->taken, size);
    if (message->msg_name)
        copy_address(&connection->client, message->msg_name, &message->msg_namelen);
    bool has_room = message->msg_controllen >= connection->control_size;
    message->msg_controllen = has_room ? connection->control_size : 0;
    memcpy(message->msg_control, connection->control, message->msg_controllen);
    message->msg_flags = (done < size ? MSG_TRUNC : 0) | (has_room ? 0 : MSG_CTRUNC);
    if (!(flags & MSG_PEEK)) {
        stream->taken = stream->size;
        NM_PROGRESS->datagram_waits = false;
    }
    return (long)(flags & MSG_TRUNC ? size : done);
}

long nm_connection_receive(struct nm_fd *entry, struct msghdr *message, int flags)
{
    nm_current->is_involved = true;
    nm_session.reader_pid = nm_session.pid;
    if (connection->is_udp && !is_side(entry))
        return receive_datagram(message, flags);
    struct nm_shared_stream *stream = stream_of(entry);
    const uint8_t *bytes = is_side(entry) ? nm_shared->session.side_input
                                          : nm_shared->session.inputs[nm_client_number(entry)];
    if (owes_error(entry) && nm_connection_unread(entry) == 0)
        return tell_of_reset(entry);
    size_t done = scatter(message, bytes + stream->taken, nm_connection_unread(entry));
    if (!(flags & MSG_PEEK))
        stream->taken += (uint32_t)done;
    if (!nm_client_in_use()->has_hung_up)
        NM_PROGRESS->taken_in_time = NM_PROGRESS->inputs[nm_clients->in_use].taken;
    message->msg_namelen = 0;
    message->msg_controllen = 0;
    message->msg_flags = 0;
    return (long)done;
}

static void add_to_reply(unsigned client, const struct msghdr *message)
{
    struct nm_shared_progress *progress = NM_PROGRESS;
    if (connection->is_udp && progress->datagram_count == NM_MAX_REPLY_DATAGRAMS)
        return;
    bool is_in_use = client == nm_clients->in_use;
    uint8_t *reply = is_in_use ? nm_shared->session.reply : nm_shared->session.overheard[client];
    uint32_t *size = is_in_use ? &progress->reply_size : &progress->overheard_sizes[client];
    uint32_t end = *size;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        size_t part = NM_MIN(message->msg_iov[i].iov_len, NM_REPLY_SIZE - end);
        memcpy(reply + end, message->msg_iov[i].iov_base, part);
        end += (uint32_t)part;
    }
    if (connection->is_udp)
        nm_shared->session.datagram_sizes[progress->datagram_count++] = end - *size;
    *size = end;
    if (end == NM_REPLY_SIZE) {
        nm_clients->all[client].is_shut = nm_clients->all[client].has_hung_up = true;
        if (client == 0)
            close_side();
        wake_readers();
    }
}

long nm_connection_send(struct nm_fd *entry, const struct msghdr *message, int flags)
{
    size_t size = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        size += message->msg_iov[i].iov_len;
    if ((long)size < 0)
        return -EINVAL;
    nm_current->is_involved = true;

    bool is_stream = is_side(entry) || !connection->is_udp;
    if (owes_error(entry))
        return tell_of_reset(entry);
    if (is_stream && (entry->is_reset || (!is_side(entry) && nm_client_of(entry)->is_shut))) {
        if (!(flags & MSG_NOSIGNAL))
            nm_signal_raise(nm_current, SIGPIPE);
        return -EPIPE;
    }
    /* As over a network, it takes one write to learn that the other end has gone. */
    if (is_abandoned(entry)) {
        entry->is_reset = true;
    } else if (is_side(entry)) {
        NM_PROGRESS->side_bytes += (uint32_t)NM_MIN(size, MAX_SIDE_BYTES);
        if (NM_PROGRESS->side_bytes >= MAX_SIDE_BYTES)
            close_side();
    } else if (is_stream || !message->msg_name ||
               nm_connection_is_client(message->msg_name, message->msg_namelen)) {
        add_to_reply(nm_client_number(entry), message);
    } else if (is_own_address(message->msg_name, message->msg_namelen)) {
        nm_session_give_up("it sends a datagram to itself");
    }
    return (long)size;
}

void nm_connection_shut(const struct nm_fd *entry, int how)
{
    if (!is_side(entry) && how != SHUT_RD)
        nm_client_of(entry)->is_shut = true;
}

bool nm_connection_calls_at(long fd)
{
    const struct nm_fd *listener = nm_fd(fd);
    if (listener->port)
        return side->phase == SIDE_CALLING && listener->port == side->called_port;
    if (nm_client_first_in_queue() == NM_MAX_CLIENTS)
        return false;
    union nm_socket_address own = { 0 };
    nm_sys(SYS_getsockname, fd, &own, &(socklen_t){ sizeof own });
    return own.any.sa_family == connection->server.any.sa_family &&
           nm_address_port(&own) == nm_address_port(&connection->server);
}

long nm_connection_accept(const struct nm_fd *listener, int flags)
{
    nm_descriptors_flush();
    long fd = nm_fd_opened(nm_sys(SYS_socket, connection->server.any.sa_family,
                                  SOCK_STREAM | (flags & SOCK_CLOEXEC), 0),
                           listener->port ? NM_FD_SIDE : NM_FD_CONNECTION);
    if (fd < 0)
        return fd;
    nm_current->is_involved = true;
    nm_fd(fd)->serial =
        listener->port ? side->serial - side->caller_has_left : nm_client_first_in_queue();
    *nm_connection_nonblocking(nm_fd(fd)) = flags & SOCK_NONBLOCK;
    nm_fd(fd)->is_stream = true;
    nm_fd(fd)->port = listener->port;
    if (listener->port)
        side->phase = SIDE_OPEN;
    else
        nm_client_of(nm_fd(fd))->in_queue = 0;
    return fd;
}

bool nm_side_connect(long fd, const union nm_socket_address *address)
{
    if (side->phase != SIDE_LISTENING || nm_address_port(address) != side->client_port ||
        !is_loopback(address))
        return false;
    union nm_socket_address own = { 0 };
    socklen_t size = sizeof own;
    nm_sys(SYS_getsockname, fd, &own, &size);
    side->phase = SIDE_OPEN;
    side->is_nonblocking = nm_sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
    nm_fd_set_kind(fd, NM_FD_SIDE);
    nm_fd(fd)->serial = side->serial;
    nm_fd(fd)->port = nm_address_port(&own) ? nm_address_port(&own) : SIDE_CLIENT_PORT;
    return true;
}
