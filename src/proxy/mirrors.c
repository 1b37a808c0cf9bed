#include "proxy/mirrors.h"

#include "base/fd.h"

#include <linux/netlink.h>
#include <sys/stat.h>

enum { BACKLOG = 64 };

static enum nm_status socket_in(struct nm_mirrors *mirrors, enum nm_sender end,
                                struct nm_socket_kind kind, int *out, struct nm_error *err)
{
    nm_keeper_join_network(mirrors->keeper, mirrors->networks[end]);
    return nm_keeper_sockets(mirrors->keeper, kind, out, 1, err);
}

enum nm_status nm_mirrors_init(struct nm_mirrors *mirrors, struct nm_keeper *keeper,
                               struct nm_error *err)
{
    const struct nm_socket_kind diag = { AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG };
    *mirrors = (struct nm_mirrors){ keeper, .networks = { -1, -1 }, .diags = { -1, -1 } };
    NM_TRY(nm_keeper_add_network(keeper, &mirrors->networks[NM_FROM_SERVER],
                                 &mirrors->networks[NM_FROM_CLIENT], err));
    NM_TRY(socket_in(mirrors, NM_FROM_SERVER, diag, &mirrors->diags[NM_FROM_SERVER], err));
    return socket_in(mirrors, NM_FROM_CLIENT, diag, &mirrors->diags[NM_FROM_CLIENT], err);
}

void nm_mirrors_free(struct nm_mirrors *mirrors)
{
    for (size_t i = 0; i < mirrors->all.count; i++)
        close(mirrors->all.items[i].fd);
    for (size_t end = 0; end < NM_COUNT(mirrors->networks); end++) {
        nm_fd_close(&mirrors->networks[end]);
        nm_fd_close(&mirrors->diags[end]);
    }
    free(mirrors->all.items);
    free(mirrors->listeners.items);
    nm_map_free(&mirrors->own);
}

int nm_mirrors_socket(struct nm_mirrors *mirrors, enum nm_sender end, enum nm_transport transport,
                      const union nm_address *like)
{
    struct nm_socket_kind kind = { like->any.sa_family,
                                   transport == NM_TCP ? SOCK_STREAM : SOCK_DGRAM };
    struct nm_error err;
    struct stat about;
    int fd;
    if (socket_in(mirrors, end, kind, &fd, &err) != NM_OK)
        return -1;
    if (fstat(fd, &about) == 0)
        nm_map_add(&mirrors->own, about.st_ino);
    return fd;
}

bool nm_address_equal(const union nm_address *a, const union nm_address *b)
{
    if (a->any.sa_family != b->any.sa_family || a->v4.sin_port != b->v4.sin_port)
        return false;
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

const struct nm_mirror *nm_mirrors_open(struct nm_mirrors *mirrors, struct nm_mirror wanted)
{
    for (size_t i = 0; i < mirrors->all.count; i++) {
        const struct nm_mirror *mirror = &mirrors->all.items[i];
        if (mirror->caller == wanted.caller && mirror->transport == wanted.transport &&
            nm_address_equal(&mirror->at, &wanted.at))
            return mirror;
    }
    if (mirrors->all.count == NM_MAX_LISTENERS)
        return NULL;
    wanted.fd = nm_mirrors_socket(mirrors, wanted.caller, wanted.transport, &wanted.at);
    if (wanted.fd < 0)
        return NULL;
    setsockopt(wanted.fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(wanted.fd, &wanted.at.any, sizeof wanted.at) != 0 ||
        (wanted.transport == NM_TCP && listen(wanted.fd, BACKLOG) != 0)) {
        close(wanted.fd);
        return NULL;
    }
    NM_PUSH(mirrors->all, wanted);
    return &mirrors->all.items[mirrors->all.count - 1];
}

static bool is_listed(const struct nm_listeners *listeners, uint64_t inode)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].inode == inode)
            return true;
    return false;
}

void nm_mirrors_update(struct nm_mirrors *mirrors, enum nm_sender end)
{
    if (!nm_sockets_listening(mirrors->diags[end], &mirrors->listeners))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < mirrors->all.count; i++) {
        const struct nm_mirror *mirror = &mirrors->all.items[i];
        if (mirror->caller == end || mirror->mirrored == 0 ||
            is_listed(&mirrors->listeners, mirror->mirrored))
            mirrors->all.items[kept++] = *mirror;
        else
            close(mirror->fd);
    }
    mirrors->all.count = kept;
    for (size_t i = 0; i < mirrors->listeners.count; i++) {
        const struct nm_listener *port = &mirrors->listeners.items[i];
        /* A client's UDP socket only awaits replies, and those find their own way back. */
        if (nm_map_find(&mirrors->own, port->inode) == NULL &&
            (end == NM_FROM_SERVER || port->transport == NM_TCP))
            nm_mirrors_open(mirrors,
                            (struct nm_mirror){ -1, port->transport, nm_other_end(end),
                                                port->address, port->address, port->inode });
    }
}
