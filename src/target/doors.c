#include "target/doors.h"

#include "target/fd.h"

#include <linux/netlink.h>
#include <sys/stat.h>

enum { BACKLOG = 64 };

static enum nm_status socket_in(struct nm_doors *doors, enum nm_sender end,
                                struct nm_socket_kind kind, int *out, struct nm_error *err)
{
    nm_keeper_join_network(doors->keeper, doors->networks[end]);
    return nm_keeper_sockets(doors->keeper, kind, out, 1, err);
}

enum nm_status nm_doors_init(struct nm_doors *doors, struct nm_keeper *keeper, struct nm_error *err)
{
    const struct nm_socket_kind diag = { AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG };
    *doors = (struct nm_doors){ keeper, .networks = { -1, -1 }, .diags = { -1, -1 } };
    NM_TRY(nm_keeper_add_network(keeper, &doors->networks[NM_FROM_SERVER],
                                 &doors->networks[NM_FROM_CLIENT], err));
    NM_TRY(socket_in(doors, NM_FROM_SERVER, diag, &doors->diags[NM_FROM_SERVER], err));
    return socket_in(doors, NM_FROM_CLIENT, diag, &doors->diags[NM_FROM_CLIENT], err);
}

void nm_doors_free(struct nm_doors *doors)
{
    for (size_t i = 0; i < doors->all.count; i++)
        close(doors->all.items[i].fd);
    for (size_t end = 0; end < NM_COUNT(doors->networks); end++) {
        nm_fd_close(&doors->networks[end]);
        nm_fd_close(&doors->diags[end]);
    }
    free(doors->all.items);
    free(doors->listeners.items);
    nm_map_free(&doors->own);
}

int nm_doors_socket(struct nm_doors *doors, enum nm_sender end, enum nm_transport transport,
                    const union nm_address *like)
{
    struct nm_socket_kind kind = { like->any.sa_family,
                                   transport == NM_TCP ? SOCK_STREAM : SOCK_DGRAM };
    struct nm_error err;
    struct stat about;
    int fd;
    if (socket_in(doors, end, kind, &fd, &err) != NM_OK)
        return -1;
    if (fstat(fd, &about) == 0)
        nm_map_add(&doors->own, about.st_ino);
    return fd;
}

bool nm_address_equal(const union nm_address *a, const union nm_address *b)
{
    if (a->any.sa_family != b->any.sa_family || a->v4.sin_port != b->v4.sin_port)
        return false;
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

const struct nm_door *nm_doors_open(struct nm_doors *doors, struct nm_door wanted)
{
    for (size_t i = 0; i < doors->all.count; i++) {
        const struct nm_door *door = &doors->all.items[i];
        if (door->caller == wanted.caller && door->transport == wanted.transport &&
            nm_address_equal(&door->at, &wanted.at))
            return door;
    }
    if (doors->all.count == NM_MAX_LISTENERS)
        return NULL;
    wanted.fd = nm_doors_socket(doors, wanted.caller, wanted.transport, &wanted.at);
    if (wanted.fd < 0)
        return NULL;
    setsockopt(wanted.fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(wanted.fd, &wanted.at.any, sizeof wanted.at) != 0 ||
        (wanted.transport == NM_TCP && listen(wanted.fd, BACKLOG) != 0)) {
        close(wanted.fd);
        return NULL;
    }
    NM_PUSH(doors->all, wanted);
    return &doors->all.items[doors->all.count - 1];
}

static bool is_listed(const struct nm_listeners *listeners, uint64_t inode)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].inode == inode)
            return true;
    return false;
}

void nm_doors_mirror(struct nm_doors *doors, enum nm_sender end)
{
    if (!nm_sockets_listening(doors->diags[end], &doors->listeners))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < doors->all.count; i++) {
        const struct nm_door *door = &doors->all.items[i];
        if (door->caller == end || door->mirrored == 0 ||
            is_listed(&doors->listeners, door->mirrored))
            doors->all.items[kept++] = *door;
        else
            close(door->fd);
    }
    doors->all.count = kept;
    for (size_t i = 0; i < doors->listeners.count; i++) {
        const struct nm_listener *port = &doors->listeners.items[i];
        /* A client's UDP socket only awaits replies, and those find their own way back. */
        if (nm_map_find(&doors->own, port->inode) == NULL &&
            (end == NM_FROM_SERVER || port->transport == NM_TCP))
            nm_doors_open(doors, (struct nm_door){ -1, port->transport, nm_other_end(end),
                                                   port->address, port->address, port->inode });
    }
}
