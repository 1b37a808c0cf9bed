#include "session/io/ends.h"

#include "session/base/state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

_Static_assert(sizeof(struct nm_fd) == NM_FD_ENTRY_SIZE, "a parcel holds an entry");

static struct nm_end *end_at(size_t number)
{
    return &nm_family->ends[number % NM_MAX_ENDS];
}

static uint16_t find_key(uint64_t key)
{
    for (size_t i = NM_MIN(nm_family->end_count, NM_MAX_ENDS); i-- > 1;)
        if (nm_family->ends[i].key == key)
            return (uint16_t)i;
    return 0;
}

static void join(uint16_t first, uint16_t second)
{
    end_at(first)->peer = second;
    end_at(second)->peer = first;
}

/* 0 for a socket with no name, and UINT64_MAX for one that is no Unix socket. */
static uint64_t hash_address(long call, long fd)
{
    struct sockaddr_un address = { 0 };
    socklen_t size = sizeof address;
    if (nm_sys(call, fd, &address, &size) < 0 || address.sun_family != AF_UNIX)
        return UINT64_MAX;
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof address.sun_path; i++)
        hash = hash * 131 + (uint8_t)address.sun_path[i];
    return hash;
}

static uint16_t add_end(uint64_t key)
{
    nm_family->end_count = NM_MAX(nm_family->end_count, 1);
    if (nm_family->end_count >= NM_MAX_ENDS)
        nm_session_give_up("it makes too many pipes and sockets");
    *end_at(nm_family->end_count) =
        (struct nm_end){ key, .maker = nm_session.is_running ? nm_session.pid : 0,
                         .may_have_input = true };
    return (uint16_t)nm_family->end_count++;
}

void nm_end_find(long fd)
{
    struct stat status = { 0 };
    if (!nm_family || nm_sys(SYS_fstat, fd, &status) < 0)
        return;
    bool is_pipe = S_ISFIFO(status.st_mode);
    uint64_t name = is_pipe ? 0 : hash_address(SYS_getsockname, fd);
    if (name == UINT64_MAX)
        return;
    bool is_written = is_pipe && (nm_sys(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
    uint64_t key = 2 * status.st_ino + is_written;
    uint16_t number = find_key(key);
    if (number == 0)
        number = add_end(key);
    struct nm_end *end = end_at(number);
    end->holders |= nm_own_bit();
    nm_fd(fd)->end = number;
    if (is_pipe) {
        if (find_key(key ^ 1))
            join(number, find_key(key ^ 1));
        return;
    }
    int listens = 0;
    nm_sys(SYS_getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof listens });
    end->is_listener = listens;
    /* An accepted socket bears its listener's name. */
    end->name = listens || !nm_fd(fd)->is_stream ? name : 0;
}

void nm_ends_pair(long first, long second)
{
    nm_end_find(first);
    nm_end_find(second);
    if (nm_fd(first)->end && nm_fd(second)->end)
        join(nm_fd(first)->end, nm_fd(second)->end);
}

void nm_end_connected(long fd)
{
    uint64_t name = nm_family ? hash_address(SYS_getpeername, fd) : 0;
    for (size_t i = name ? NM_MIN(nm_family->end_count, NM_MAX_ENDS) : 0; i-- > 1;) {
        if (end_at(i)->name != name || !end_at(i)->holders)
            continue;
        nm_end_find(fd);
        end_at(nm_fd(fd)->end)->peer = (uint16_t)i;
        end_at(nm_fd(fd)->end)->is_unaccepted = end_at(i)->is_listener;
        nm_end_written(nm_fd(fd));
        return;
    }
}

/* The kernel hands out connections in the order in which they came. */
void nm_end_accepted(long fd, const struct nm_fd *listener)
{
    if (!listener->end)
        return;
    nm_fd(fd)->is_stream = true;
    nm_end_find(fd);
    for (size_t i = 1; i < NM_MIN(nm_family->end_count, NM_MAX_ENDS); i++) {
        if (end_at(i)->is_unaccepted && end_at(i)->peer == listener->end) {
            end_at(i)->is_unaccepted = false;
            join((uint16_t)i, nm_fd(fd)->end);
            return;
        }
    }
}

void nm_end_shut(const struct nm_fd *entry)
{
    if (!entry->end)
        return;
    end_at(entry->end)->is_shut = true;
    nm_end_written(entry);
}

static void stir(struct nm_end *end)
{
    end->may_have_input = true;
    nm_family->due |= end->holders;
}

void nm_end_written(const struct nm_fd *entry)
{
    if (nm_end_is_inside(entry)) {
        stir(end_at(end_at(entry->end)->peer));
        return;
    }
    /* It may lead anywhere. A channel with no end is an eventfd, which stays in its process. */
    if (nm_family && (entry->end || entry->kind != NM_FD_CHANNEL))
        for (size_t i = 1; i < NM_MIN(nm_family->end_count, NM_MAX_ENDS); i++)
            if (end_at(i)->peer == 0 && !end_at(i)->is_listener)
                stir(end_at(i));
}

void nm_end_read(const struct nm_fd *entry)
{
    struct nm_end *peer = nm_end_is_inside(entry) ? end_at(end_at(entry->end)->peer) : NULL;
    if (peer && peer->awaits_room) {
        peer->awaits_room = false;
        nm_family->due |= peer->holders;
    }
}

void nm_end_polled(const struct pollfd *look)
{
    const struct nm_fd *entry = nm_fd(look->fd);
    if (!entry->end)
        return;
    if ((look->events & POLLIN) && !(look->revents & ~POLLOUT))
        end_at(entry->end)->may_have_input = false;
    end_at(entry->end)->awaits_room |= (look->events & ~look->revents & POLLOUT) != 0;
}

bool nm_end_is_inside(const struct nm_fd *entry)
{
    return entry->end && end_at(entry->end)->peer;
}

int nm_end_peer_pid(const struct nm_fd *entry)
{
    return nm_end_is_inside(entry) ? end_at(end_at(entry->end)->peer)->maker : 0;
}

static struct nm_fd *entry_in(size_t parcel)
{
    return (struct nm_fd *)nm_family->parcels[parcel].entry;
}

static size_t parcel_count(void)
{
    return nm_family ? NM_MIN(nm_family->parcel_count, NM_MAX_PARCELS) : 0;
}

short nm_end_hang_up(const struct nm_fd *entry)
{
    if (!nm_end_is_inside(entry))
        return 0;
    uint16_t peer = end_at(entry->end)->peer;
    bool is_held = end_at(peer)->holders != 0;
    for (size_t i = 0; i < parcel_count(); i++)
        is_held |= entry_in(i)->end == peer;
    return (short)(!is_held ? POLLHUP | POLLRDHUP : end_at(peer)->is_shut ? POLLRDHUP : 0);
}

bool nm_end_is_empty(const struct nm_fd *entry)
{
    const struct nm_end *end = end_at(entry->end);
    return !end->may_have_input && (end->peer || end->name);
}

/* Descriptors in messages */

static void for_each_carried(const struct msghdr *message, void (*visit)(int fd))
{
    const uint8_t *at = message->msg_control, *end = at + message->msg_controllen;
    while (nm_family && at && at + sizeof(struct cmsghdr) <= end) {
        const struct cmsghdr *control = (const struct cmsghdr *)at;
        bool has_rights = control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS;
        for (size_t i = CMSG_LEN(0); has_rights && i < control->cmsg_len; i += sizeof(int))
            visit(*(const int *)(at + i));
        at += CMSG_ALIGN(NM_MAX(control->cmsg_len, sizeof *control));
    }
}

static void pack(int fd)
{
    if (parcel_count() == NM_MAX_PARCELS)
        nm_session_give_up("it passes too many descriptors at once");
    nm_fd_place(fd);
    nm_family->parcels[parcel_count()].inode = nm_inode_of(fd);
    *entry_in(parcel_count()) = *nm_fd(fd);
    nm_family->parcel_count++;
}

static void unpack(int fd)
{
    uint64_t inode = nm_inode_of(fd);
    size_t at = 0;
    while (at < parcel_count() && nm_family->parcels[at].inode != inode)
        at++;
    if (at == parcel_count())
        nm_session_give_up("it gets a descriptor from a process that no snapshot holds");
    nm_fd_inherit(fd, entry_in(at));
    end_at(nm_fd(fd)->end)->holders |= nm_own_bit();
    for (nm_family->parcel_count--; at < parcel_count(); at++)
        nm_family->parcels[at] = nm_family->parcels[at + 1];
}

void nm_parcels_send(const struct msghdr *message)
{
    for_each_carried(message, pack);
}

void nm_parcels_receive(const struct msghdr *message)
{
    for_each_carried(message, unpack);
}

bool nm_parcels_hold(enum nm_fd_kind kind)
{
    for (size_t i = 0; i < parcel_count(); i++)
        if (entry_in(i)->kind == kind)
            return true;
    return false;
}

/* Holders */

static void set_membership(nm_members *set, nm_members bit, bool is_in)
{
    *set = is_in ? *set | bit : *set & ~bit;
}

void nm_ends_publish(unsigned member, bool holds)
{
    uint64_t held[NM_MAX_ENDS / 64] = { 0 };
    nm_members bit = nm_member_bit(member);
    bool is_beside = false;
    for (int fd = 0; holds && fd < nm_fd_limit(); fd++) {
        const struct nm_fd *entry = nm_fd(fd);
        if (entry->kind != NM_FD_CLOSED)
            held[entry->end % NM_MAX_ENDS / 64] |= (uint64_t)1 << entry->end % 64;
        is_beside |= entry->kind == NM_FD_SIDE || (entry->kind == NM_FD_LISTENER && entry->port);
    }
    for (size_t i = 1; i < NM_MIN(nm_family->end_count, NM_MAX_ENDS); i++) {
        struct nm_end *end = &nm_family->ends[i];
        bool was_last = end->holders == bit;
        set_membership(&end->holders, bit, held[i / 64] >> i % 64 & 1);
        if (was_last && !end->holders && end->peer && end_at(end->peer)->peer == i)
            nm_family->due |= end_at(end->peer)->holders;
    }
    set_membership(&nm_family->connected, bit, holds && nm_fd_any(NM_FD_CONNECTION));
    set_membership(&nm_family->beside, bit, is_beside);
}
