#include "target/bridge.h"

#include "target/fd.h"
#include "target/server_parts.h"

#include <errno.h>
#include <netinet/tcp.h>

enum { CHUNK = 65536 };

static const size_t none = SIZE_MAX;

/* A connection, or the datagrams of one of the client's sockets. Pairs go by nm_sender. */
struct nm_link {
    enum nm_transport transport;
    int fds[2]; /* towards each end; over UDP, a door serves the client */
    struct nm_buffer undelivered[2], upload;
    bool finished[2];
    size_t session, side; /* where it is recorded, or `none` */

    union nm_address client, dialled, server; /* over UDP */
};

enum nm_status nm_bridge_init(struct nm_bridge *bridge, struct nm_server *server,
                              uint16_t usual_port, struct nm_arena *arena, struct nm_error *err)
{
    *bridge = (struct nm_bridge){ .port = nm_server_port(server), .arena = arena };
    NM_TRY(nm_doors_init(&bridge->doors, &server->keeper, err));
    nm_doors_mirror(&bridge->doors, NM_FROM_SERVER);
    for (size_t i = 0; i < bridge->doors.all.count; i++)
        bridge->doors.all.items[i].mirrored = 0;
    struct nm_door door = { -1, server->config.transport, NM_FROM_CLIENT, server->address,
                            server->address };
    if (nm_doors_open(&bridge->doors, door) == NULL)
        return nm_fail_errno(err, errno, "opening port %u for the client", bridge->port);
    door.at.v4.sin_port = htons(usual_port);
    if (usual_port != 0)
        nm_doors_open(&bridge->doors, door);
    return NM_OK;
}

static void close_link(struct nm_link *link)
{
    for (size_t end = 0; end < NM_COUNT(link->fds); end++) {
        nm_fd_close(&link->fds[end]);
        nm_buffer_free(&link->undelivered[end]);
    }
}

void nm_bridge_free(struct nm_bridge *bridge)
{
    for (size_t i = 0; i < bridge->links.count; i++) {
        struct nm_link *link = &bridge->links.items[i];
        if (link->side != none)
            bridge->sessions.items[link->session].sides.items[link->side].from_client =
                nm_arena_copy(bridge->arena, nm_buffer_span(&link->upload));
        nm_buffer_free(&link->upload);
        close_link(link);
    }
    free(bridge->links.items);
    free(bridge->watched.items);
    nm_doors_free(&bridge->doors);
}

/* A connection to a port that was opened meanwhile belongs to the newest session. */
static struct nm_link *add_link(struct nm_bridge *bridge, const struct nm_door *door)
{
    bridge->is_full |= bridge->links.count == NM_MAX_BRIDGE_LINKS;
    if (bridge->is_full)
        return NULL;
    struct nm_link link = { door->transport, { -1, -1 }, .session = none, .side = none };
    uint16_t port = ntohs(door->leads_to.v4.sin_port);
    if (door->caller == NM_FROM_CLIENT && port == bridge->port) {
        link.session = bridge->sessions.count;
        NM_ARENA_PUSH(bridge->arena, bridge->sessions,
                      (struct nm_recording){ .transport = door->transport, .server_port = port });
    } else if (door->transport == NM_TCP && door->mirrored != 0 && bridge->sessions.count > 0) {
        link.session = bridge->sessions.count - 1;
        struct nm_recording *session = &bridge->sessions.items[link.session];
        link.side = session->sides.count;
        NM_ARENA_PUSH(bridge->arena, session->sides,
                      (struct nm_side_connection){ session->chunks.count, session->chunks.count,
                                                   door->caller, port });
    }
    NM_PUSH(bridge->links, link);
    return &bridge->links.items[bridge->links.count - 1];
}

static void record(struct nm_bridge *bridge, struct nm_link *link, enum nm_sender sender,
                   struct nm_span bytes)
{
    if (link->session == none || bridge->is_full)
        return;
    struct nm_recording *session = &bridge->sessions.items[link->session];
    struct nm_side_connection *side = link->side != none ? &session->sides.items[link->side] : NULL;
    if (side != NULL && link->upload.size + side->bytes_from_server == 0)
        side->used_after = session->chunks.count;
    if (side != NULL && sender == NM_FROM_SERVER) {
        side->bytes_from_server += bytes.size;
        return;
    }
    if (side != NULL)
        nm_buffer_add(&link->upload, bytes);
    else
        nm_recording_add(session, bridge->arena, sender, bytes);
    bridge->recorded_bytes += bytes.size + sizeof(struct nm_chunk);
    bridge->is_full = bridge->recorded_bytes > NM_MAX_BRIDGE_BYTES;
}

static struct nm_span as_forwarded(const struct nm_bridge *bridge, const struct nm_link *link,
                                   enum nm_sender sender, struct nm_span bytes)
{
    bool is_request = sender == NM_FROM_CLIENT && link->session != none && link->side == none;
    return is_request && bridge->rewrite != NULL && !bridge->is_full
               ? bridge->rewrite(bridge->context, link->session, bytes)
               : bytes;
}

static void accept_connection(struct nm_bridge *bridge, const struct nm_door *door)
{
    int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct nm_link *link = fd >= 0 ? add_link(bridge, door) : NULL;
    if (link == NULL) {
        nm_fd_close(&fd);
        return;
    }
    enum nm_sender callee = nm_other_end(door->caller);
    link->fds[door->caller] = fd;
    link->fds[callee] = fd = nm_doors_socket(&bridge->doors, callee, NM_TCP, &door->leads_to);
    if (fd < 0 ||
        (connect(fd, &door->leads_to.any, sizeof door->leads_to) != 0 && errno != EINPROGRESS)) {
        close_link(link);
        return;
    }
    for (size_t end = 0; end < NM_COUNT(link->fds); end++)
        setsockopt(link->fds[end], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

static void carry_stream(struct nm_bridge *bridge, struct nm_link *link, enum nm_sender sender)
{
    struct nm_buffer *undelivered = &link->undelivered[sender];
    int receiver = link->fds[nm_other_end(sender)];
    if (undelivered->size == 0) {
        uint8_t bytes[CHUNK];
        ssize_t got = recv(link->fds[sender], bytes, sizeof bytes, 0);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got <= 0) {
            link->finished[sender] = true;
            shutdown(receiver, SHUT_WR);
            return;
        }
        struct nm_span written = nm_span_of(bytes, (size_t)got);
        record(bridge, link, sender, written);
        nm_buffer_add(undelivered, as_forwarded(bridge, link, sender, written));
        /* These bytes may name a port, whose door must be there before they arrive. */
        if (link->side == none)
            nm_doors_mirror(&bridge->doors, sender);
    }
    ssize_t sent = send(receiver, undelivered->bytes, undelivered->size, MSG_NOSIGNAL);
    if (sent >= 0)
        nm_buffer_replace(undelivered, 0, (size_t)sent, NM_SPAN(""));
    else if (errno != EAGAIN)
        link->finished[sender] = true;
}

static struct nm_link *link_of(struct nm_bridge *bridge, const struct nm_door *door,
                               const union nm_address *client)
{
    for (size_t i = 0; i < bridge->links.count; i++)
        if (nm_address_equal(&bridge->links.items[i].client, client))
            return &bridge->links.items[i];
    struct nm_link *link = add_link(bridge, door);
    if (link == NULL)
        return NULL;
    link->client = *client;
    link->dialled = door->at;
    link->server = door->leads_to;
    int fd = nm_doors_socket(&bridge->doors, NM_FROM_SERVER, NM_UDP, &door->leads_to);
    link->fds[NM_FROM_SERVER] = fd;
    /* The server sees the client's own address, where that is free; if not, sending picks one. */
    if (fd >= 0)
        (void)bind(fd, &client->any, sizeof *client);
    return link;
}

static void carry_request(struct nm_bridge *bridge, const struct nm_door *door)
{
    uint8_t bytes[CHUNK];
    union nm_address client = { 0 };
    socklen_t size = sizeof client;
    ssize_t got = recvfrom(door->fd, bytes, sizeof bytes, 0, &client.any, &size);
    struct nm_link *link = got >= 0 ? link_of(bridge, door, &client) : NULL;
    if (link == NULL)
        return;
    struct nm_span datagram = nm_span_of(bytes, (size_t)got);
    record(bridge, link, NM_FROM_CLIENT, datagram);
    datagram = as_forwarded(bridge, link, NM_FROM_CLIENT, datagram);
    sendto(link->fds[NM_FROM_SERVER], datagram.bytes, datagram.size, 0, &door->leads_to.any,
           sizeof door->leads_to);
}

static void carry_reply(struct nm_bridge *bridge, struct nm_link *link)
{
    uint8_t bytes[CHUNK];
    struct nm_door wanted = { .transport = NM_UDP, .caller = NM_FROM_CLIENT };
    socklen_t size = sizeof wanted.leads_to;
    ssize_t got =
        recvfrom(link->fds[NM_FROM_SERVER], bytes, sizeof bytes, 0, &wanted.leads_to.any, &size);
    if (got < 0)
        return;
    record(bridge, link, NM_FROM_SERVER, nm_span_of(bytes, (size_t)got));
    /* A reply from another of the server's ports must reach the client from that port too. */
    wanted.at = nm_address_equal(&wanted.leads_to, &link->server) ? link->dialled : wanted.leads_to;
    const struct nm_door *door = nm_doors_open(&bridge->doors, wanted);
    if (door != NULL)
        sendto(door->fd, bytes, (size_t)got, 0, &link->client.any, sizeof link->client);
}

static struct pollfd awaited(const struct nm_link *link, enum nm_sender sender)
{
    if (link->finished[sender])
        return (struct pollfd){ .fd = -1 };
    return link->undelivered[sender].size > 0
               ? (struct pollfd){ link->fds[nm_other_end(sender)], POLLOUT }
               : (struct pollfd){ link->fds[sender], POLLIN };
}

static void serve_link(struct nm_bridge *bridge, struct nm_link *link, enum nm_sender sender)
{
    if (link->transport == NM_UDP)
        carry_reply(bridge, link);
    else
        carry_stream(bridge, link, sender);
    if (link->finished[NM_FROM_CLIENT] && link->finished[NM_FROM_SERVER])
        close_link(link);
}

bool nm_bridge_carry(struct nm_bridge *bridge, int milliseconds)
{
    size_t doors = bridge->doors.all.count, links = bridge->links.count;
    bridge->watched.count = 0;
    for (size_t i = 0; i < doors; i++)
        NM_PUSH(bridge->watched, (struct pollfd){ bridge->doors.all.items[i].fd, POLLIN });
    for (size_t i = 0; i < 2 * links; i++)
        NM_PUSH(bridge->watched, awaited(&bridge->links.items[i / 2], (enum nm_sender)(i % 2)));
    if (poll(bridge->watched.items, bridge->watched.count, milliseconds) <= 0)
        return false;
    /* Doors first, since serving a link may change them. */
    for (size_t i = 0; i < doors; i++) {
        const struct nm_door *door = &bridge->doors.all.items[i];
        if (bridge->watched.items[i].revents != 0)
            (door->transport == NM_TCP ? accept_connection : carry_request)(bridge, door);
    }
    for (size_t i = 0; i < 2 * links; i++)
        if (bridge->watched.items[doors + i].revents != 0)
            serve_link(bridge, &bridge->links.items[i / 2], (enum nm_sender)(i % 2));
    return true;
}
