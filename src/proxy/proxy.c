#include "proxy/proxy.h"

#include "base/fd.h"
#include "process/server_parts.h"

#include <errno.h>
#include <netinet/tcp.h>

enum { CHUNK = 65536 };

static const size_t none = SIZE_MAX;

/* A connection, or the datagrams of one of the client's sockets. Pairs go by nm_sender. */
struct nm_proxy_link {
    enum nm_transport transport;
    int fds[2]; /* towards each end; over UDP, a mirror serves the client */
    struct nm_buffer undelivered[2], upload;
    bool finished[2];
    size_t session, side; /* where it is recorded, or `none` */

    union nm_address client, dialled, server; /* over UDP */
};

enum nm_status nm_proxy_init(struct nm_proxy *proxy, struct nm_server *server, uint16_t usual_port,
                             struct nm_arena *arena, struct nm_error *err)
{
    *proxy = (struct nm_proxy){ .port = nm_server_port(server), .arena = arena };
    NM_TRY(nm_mirrors_init(&proxy->mirrors, &server->keeper, err));
    nm_mirrors_update(&proxy->mirrors, NM_FROM_SERVER);
    for (size_t i = 0; i < proxy->mirrors.all.count; i++)
        proxy->mirrors.all.items[i].mirrored = 0;
    struct nm_mirror mirror = { -1, server->config.transport, NM_FROM_CLIENT, server->address,
                                server->address };
    if (nm_mirrors_open(&proxy->mirrors, mirror) == NULL)
        return nm_fail_errno(err, errno, "opening port %u for the client", proxy->port);
    mirror.at.v4.sin_port = htons(usual_port);
    if (usual_port != 0)
        nm_mirrors_open(&proxy->mirrors, mirror);
    return NM_OK;
}

static void close_link(struct nm_proxy_link *link)
{
    for (size_t end = 0; end < NM_COUNT(link->fds); end++) {
        nm_fd_close(&link->fds[end]);
        nm_buffer_free(&link->undelivered[end]);
    }
}

void nm_proxy_free(struct nm_proxy *proxy)
{
    for (size_t i = 0; i < proxy->links.count; i++) {
        struct nm_proxy_link *link = &proxy->links.items[i];
        if (link->side != none)
            proxy->sessions.items[link->session].sides.items[link->side].from_client =
                nm_arena_copy(proxy->arena, nm_buffer_span(&link->upload));
        nm_buffer_free(&link->upload);
        close_link(link);
    }
    free(proxy->links.items);
    free(proxy->watched.items);
    nm_mirrors_free(&proxy->mirrors);
}

/* A connection to a port that was opened meanwhile belongs to the newest session. */
static struct nm_proxy_link *add_link(struct nm_proxy *proxy, const struct nm_mirror *mirror)
{
    proxy->is_full |= proxy->links.count == NM_MAX_PROXY_LINKS;
    if (proxy->is_full)
        return NULL;
    struct nm_proxy_link link = { mirror->transport, { -1, -1 }, .session = none, .side = none };
    uint16_t port = ntohs(mirror->leads_to.v4.sin_port);
    if (mirror->caller == NM_FROM_CLIENT && port == proxy->port) {
        link.session = proxy->sessions.count;
        NM_ARENA_PUSH(proxy->arena, proxy->sessions,
                      (struct nm_recording){ .transport = mirror->transport,
                                             .server_port = port,
                                             .opened_at = ++proxy->moment });
    } else if (mirror->transport == NM_TCP && mirror->mirrored != 0 && proxy->sessions.count > 0) {
        link.session = proxy->sessions.count - 1;
        struct nm_recording *session = &proxy->sessions.items[link.session];
        link.side = session->sides.count;
        NM_ARENA_PUSH(proxy->arena, session->sides,
                      (struct nm_side_connection){ session->chunks.count, session->chunks.count,
                                                   mirror->caller, port });
    }
    NM_PUSH(proxy->links, link);
    return &proxy->links.items[proxy->links.count - 1];
}

static void record(struct nm_proxy *proxy, struct nm_proxy_link *link, enum nm_sender sender,
                   struct nm_span bytes)
{
    if (link->session == none || proxy->is_full)
        return;
    struct nm_recording *session = &proxy->sessions.items[link->session];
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
        nm_recording_add_at(session, proxy->arena, sender, bytes, ++proxy->moment);
    proxy->recorded_bytes += bytes.size + sizeof(struct nm_chunk);
    proxy->is_full = proxy->recorded_bytes > NM_MAX_PROXY_BYTES;
}

static struct nm_span as_forwarded(const struct nm_proxy *proxy, const struct nm_proxy_link *link,
                                   enum nm_sender sender, struct nm_span bytes)
{
    bool is_request = sender == NM_FROM_CLIENT && link->session != none && link->side == none;
    return is_request && proxy->rewrite != NULL && !proxy->is_full
               ? proxy->rewrite(proxy->context, link->session, bytes)
               : bytes;
}

static void accept_connection(struct nm_proxy *proxy, const struct nm_mirror *mirror)
{
    int fd = accept4(mirror->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct nm_proxy_link *link = fd >= 0 ? add_link(proxy, mirror) : NULL;
    if (link == NULL) {
        nm_fd_close(&fd);
        return;
    }
    enum nm_sender callee = nm_other_end(mirror->caller);
    link->fds[mirror->caller] = fd;
    link->fds[callee] = fd = nm_mirrors_socket(&proxy->mirrors, callee, NM_TCP, &mirror->leads_to);
    if (fd < 0 || (connect(fd, &mirror->leads_to.any, sizeof mirror->leads_to) != 0 &&
                   errno != EINPROGRESS)) {
        close_link(link);
        return;
    }
    for (size_t end = 0; end < NM_COUNT(link->fds); end++)
        setsockopt(link->fds[end], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

static void carry_stream(struct nm_proxy *proxy, struct nm_proxy_link *link, enum nm_sender sender)
{
    struct nm_buffer *undelivered = &link->undelivered[sender];
    int receiver = link->fds[nm_other_end(sender)];
    if (undelivered->size == 0) {
        uint8_t bytes[CHUNK];
        ssize_t got = recv(link->fds[sender], bytes, sizeof bytes, 0);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got <= 0) {
            if (sender == NM_FROM_CLIENT && link->session != none && link->side == none) {
                proxy->sessions.items[link->session].left_at = ++proxy->moment;
                proxy->sessions.items[link->session].was_reset = got < 0 && errno == ECONNRESET;
            }
            link->finished[sender] = true;
            shutdown(receiver, SHUT_WR);
            return;
        }
        struct nm_span written = nm_span_of(bytes, (size_t)got);
        record(proxy, link, sender, written);
        nm_buffer_add(undelivered, as_forwarded(proxy, link, sender, written));
        /* These bytes may name a port, whose mirror must be there before they arrive. */
        if (link->side == none)
            nm_mirrors_update(&proxy->mirrors, sender);
    }
    ssize_t sent = send(receiver, undelivered->bytes, undelivered->size, MSG_NOSIGNAL);
    if (sent >= 0)
        nm_buffer_replace(undelivered, 0, (size_t)sent, NM_SPAN(""));
    else if (errno != EAGAIN)
        link->finished[sender] = true;
}

static struct nm_proxy_link *link_of(struct nm_proxy *proxy, const struct nm_mirror *mirror,
                                     const union nm_address *client)
{
    for (size_t i = 0; i < proxy->links.count; i++)
        if (nm_address_equal(&proxy->links.items[i].client, client))
            return &proxy->links.items[i];
    struct nm_proxy_link *link = add_link(proxy, mirror);
    if (link == NULL)
        return NULL;
    link->client = *client;
    link->dialled = mirror->at;
    link->server = mirror->leads_to;
    int fd = nm_mirrors_socket(&proxy->mirrors, NM_FROM_SERVER, NM_UDP, &mirror->leads_to);
    link->fds[NM_FROM_SERVER] = fd;
    /* The server sees the client's own address, where that is free; if not, sending picks one. */
    if (fd >= 0)
        (void)bind(fd, &client->any, sizeof *client);
    return link;
}

static void carry_request(struct nm_proxy *proxy, const struct nm_mirror *mirror)
{
    uint8_t bytes[CHUNK];
    union nm_address client = { 0 };
    socklen_t size = sizeof client;
    ssize_t got = recvfrom(mirror->fd, bytes, sizeof bytes, 0, &client.any, &size);
    struct nm_proxy_link *link = got >= 0 ? link_of(proxy, mirror, &client) : NULL;
    if (link == NULL)
        return;
    struct nm_span datagram = nm_span_of(bytes, (size_t)got);
    record(proxy, link, NM_FROM_CLIENT, datagram);
    datagram = as_forwarded(proxy, link, NM_FROM_CLIENT, datagram);
    sendto(link->fds[NM_FROM_SERVER], datagram.bytes, datagram.size, 0, &mirror->leads_to.any,
           sizeof mirror->leads_to);
}

static void carry_reply(struct nm_proxy *proxy, struct nm_proxy_link *link)
{
    uint8_t bytes[CHUNK];
    struct nm_mirror wanted = { .transport = NM_UDP, .caller = NM_FROM_CLIENT };
    socklen_t size = sizeof wanted.leads_to;
    ssize_t got =
        recvfrom(link->fds[NM_FROM_SERVER], bytes, sizeof bytes, 0, &wanted.leads_to.any, &size);
    if (got < 0)
        return;
    record(proxy, link, NM_FROM_SERVER, nm_span_of(bytes, (size_t)got));
    /* A reply from another of the server's ports must reach the client from that port too. */
    wanted.at = nm_address_equal(&wanted.leads_to, &link->server) ? link->dialled : wanted.leads_to;
    const struct nm_mirror *mirror = nm_mirrors_open(&proxy->mirrors, wanted);
    if (mirror != NULL)
        sendto(mirror->fd, bytes, (size_t)got, 0, &link->client.any, sizeof link->client);
}

static struct pollfd awaited(const struct nm_proxy_link *link, enum nm_sender sender)
{
    if (link->finished[sender])
        return (struct pollfd){ .fd = -1 };
    return link->undelivered[sender].size > 0
               ? (struct pollfd){ link->fds[nm_other_end(sender)], POLLOUT }
               : (struct pollfd){ link->fds[sender], POLLIN };
}

static void serve_link(struct nm_proxy *proxy, struct nm_proxy_link *link, enum nm_sender sender)
{
    if (link->transport == NM_UDP)
        carry_reply(proxy, link);
    else
        carry_stream(proxy, link, sender);
    if (link->finished[NM_FROM_CLIENT] && link->finished[NM_FROM_SERVER])
        close_link(link);
}

bool nm_proxy_carry(struct nm_proxy *proxy, int milliseconds)
{
    size_t mirrors = proxy->mirrors.all.count, links = proxy->links.count;
    proxy->watched.count = 0;
    for (size_t i = 0; i < mirrors; i++)
        NM_PUSH(proxy->watched, (struct pollfd){ proxy->mirrors.all.items[i].fd, POLLIN });
    for (size_t i = 0; i < 2 * links; i++)
        NM_PUSH(proxy->watched, awaited(&proxy->links.items[i / 2], (enum nm_sender)(i % 2)));
    if (poll(proxy->watched.items, proxy->watched.count, milliseconds) <= 0)
        return false;
    /* Mirrors first, since serving a link may change them. */
    for (size_t i = 0; i < mirrors; i++) {
        const struct nm_mirror *mirror = &proxy->mirrors.all.items[i];
        if (proxy->watched.items[i].revents != 0)
            (mirror->transport == NM_TCP ? accept_connection : carry_request)(proxy, mirror);
    }
    for (size_t i = 0; i < 2 * links; i++)
        if (proxy->watched.items[mirrors + i].revents != 0)
            serve_link(proxy, &proxy->links.items[i / 2], (enum nm_sender)(i % 2));
    return true;
}
