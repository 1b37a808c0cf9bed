#include "process/sockets.h"

#include "sandbox/interface.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

struct question {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

static struct question question_about(int family, enum nm_transport transport)
{
    return (struct question){
        .header = { sizeof(struct question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
        .body = { .sdiag_family = (uint8_t)family,
                  .sdiag_protocol = transport == NM_TCP ? IPPROTO_TCP : IPPROTO_UDP,
                  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
    };
}

static bool is_v6_only(const struct nlmsghdr *header)
{
    const struct inet_diag_msg *about = NLMSG_DATA(header);
    long left = (long)(header->nlmsg_len - NLMSG_LENGTH(sizeof *about));
    for (const struct rtattr *at = (const void *)(about + 1); RTA_OK(at, left);
         at = RTA_NEXT(at, left))
        if (at->rta_type == INET_DIAG_SKV6ONLY)
            return *(const uint8_t *)RTA_DATA(at) != 0;
    return false;
}

/* IPv4 wherever the socket takes it, since more protocols can name such an address. */
static union nm_address address_to_dial(const struct nlmsghdr *header)
{
    const struct inet_diag_msg *about = NLMSG_DATA(header);
    uint32_t host = about->id.idiag_src[0];
    if (about->idiag_family == AF_INET6) {
        struct in6_addr bound;
        memcpy(&bound, about->id.idiag_src, sizeof bound);
        bool any = IN6_IS_ADDR_UNSPECIFIED(&bound);
        if (any ? is_v6_only(header) : !IN6_IS_ADDR_V4MAPPED(&bound))
            return (union nm_address){ .v6 = { AF_INET6, about->id.idiag_sport, 0,
                                               any ? in6addr_loopback : bound } };
        host = about->id.idiag_src[3];
    }
    enum { LOOPBACK_INDEX = 1 };
    if (host == 0)
        host = htonl(about->id.idiag_if > LOOPBACK_INDEX ? NM_INTERFACE_ADDRESS : INADDR_LOOPBACK);
    return (union nm_address){ .v4 = { AF_INET, about->id.idiag_sport, { host } } };
}

static void add_port(const struct nlmsghdr *header, enum nm_transport transport,
                     struct nm_listeners *out)
{
    const struct inet_diag_msg *about = NLMSG_DATA(header);
    NM_PUSH(*out,
            (struct nm_listener){ transport, ntohs(about->id.idiag_sport), address_to_dial(header),
                                  about->idiag_inode,
                                  about->idiag_family == AF_INET && about->id.idiag_src[0] == 0 });
}

static void add_unix_socket(const struct nlmsghdr *header, enum nm_transport transport,
                            struct nm_listeners *out)
{
    const struct unix_diag_msg *about = NLMSG_DATA(header);
    const struct rtattr *name = (const void *)(about + 1);
    struct nm_listener listener = { transport, .address.any.sa_family = AF_UNIX,
                                    .inode = about->udiag_ino };
    if (about->udiag_type != SOCK_STREAM ||
        !RTA_OK(name, (long)(header->nlmsg_len - NLMSG_LENGTH(sizeof *about))) ||
        name->rta_type != UNIX_DIAG_NAME)
        return;
    memcpy(listener.address.local.sun_path, RTA_DATA(name),
           NM_MIN(RTA_PAYLOAD(name), sizeof listener.address.local.sun_path - 1));
    NM_PUSH(*out, listener);
}

static bool read_list(int diag, const struct nlmsghdr *question, enum nm_transport transport,
                      void (*add)(const struct nlmsghdr *, enum nm_transport,
                                  struct nm_listeners *),
                      struct nm_listeners *out)
{
    if (send(diag, question, question->nlmsg_len, 0) < 0)
        return false;
    for (;;) {
        struct nlmsghdr space[32768 / sizeof(struct nlmsghdr)];
        ssize_t left = recv(diag, space, sizeof space, 0);
        if (left < 0)
            return false;
        for (const struct nlmsghdr *at = space; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY) {
                errno = -*(const int *)NLMSG_DATA(at);
                return errno == 0;
            }
            if (out->count < NM_MAX_LISTENERS)
                add(at, transport, out);
        }
    }
}

static bool list_family(int diag, int family, enum nm_transport transport, struct nm_listeners *out)
{
    struct question question = question_about(family, transport);
    question.header.nlmsg_flags |= NLM_F_DUMP;
    /* A UDP socket that is not connected counts as closed. */
    question.body.idiag_states = 1U << (transport == NM_TCP ? TCP_LISTEN : TCP_CLOSE);
    return read_list(diag, &question.header, transport, add_port, out);
}

struct unix_question {
    struct nlmsghdr header;
    struct unix_diag_req body;
};

static struct unix_question unix_question(uint64_t inode, uint32_t shown)
{
    return (struct unix_question){
        { sizeof(struct unix_question), SOCK_DIAG_BY_FAMILY,
          NLM_F_REQUEST | (inode == 0 ? NLM_F_DUMP : 0) },
        { AF_UNIX, .udiag_states = 1U << TCP_LISTEN, .udiag_ino = (uint32_t)inode,
          .udiag_show = shown, .udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
    };
}

bool nm_sockets_listening(int diag, struct nm_listeners *out)
{
    out->count = 0;
    if (!list_family(diag, AF_INET, NM_TCP, out) || !list_family(diag, AF_INET, NM_UDP, out))
        return false;
    /* A kernel may lack these. */
    struct unix_question question = unix_question(0, UDIAG_SHOW_NAME);
    (void)read_list(diag, &question.header, NM_TCP, add_unix_socket, out);
    (void)(list_family(diag, AF_INET6, NM_TCP, out) && list_family(diag, AF_INET6, NM_UDP, out));
    return true;
}

uint64_t nm_sockets_unix_peer(int diag, uint64_t inode)
{
    struct unix_question question = unix_question(inode, UDIAG_SHOW_PEER);
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg about;
        struct rtattr attribute;
        uint32_t peer;
        char rest[64];
    } answer = { 0 };
    if (send(diag, &question, sizeof question, 0) < 0 || recv(diag, &answer, sizeof answer, 0) < 0)
        return 0;
    bool is_known = answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    answer.attribute.rta_type == UNIX_DIAG_PEER;
    return is_known ? answer.peer : 0;
}

static void copy_address(const union nm_address *address, uint32_t host[4], uint16_t *port)
{
    *port = address->v4.sin_port;
    if (address->any.sa_family == AF_INET)
        host[0] = address->v4.sin_addr.s_addr;
    else
        memcpy(host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

static struct nm_far_end unix_far_end(int diag, const struct nm_wire *wire)
{
    struct stat ours;
    int unread = 0;
    if (wire->closed || fstat(wire->fd, &ours) != 0 || ioctl(wire->fd, SIOCOUTQ, &unread) != 0)
        return (struct nm_far_end){ 0 };
    return (struct nm_far_end){ true, nm_sockets_unix_peer(diag, ours.st_ino), (uint32_t)unread };
}

struct nm_far_end nm_sockets_far_end(int diag, const struct nm_wire *wire)
{
    if (wire->theirs.any.sa_family == AF_UNIX)
        return unix_far_end(diag, wire);
    struct question question = question_about(wire->theirs.any.sa_family, wire->transport);
    struct inet_diag_sockid *id = &question.body.id;
    /* The kernel takes the two ends of a UDP socket the other way round. */
    bool is_tcp = wire->transport == NM_TCP;
    copy_address(is_tcp ? &wire->theirs : &wire->ours, id->idiag_src, &id->idiag_sport);
    copy_address(is_tcp ? &wire->ours : &wire->theirs, id->idiag_dst, &id->idiag_dport);
    /* For a socket that is bound to an interface: the loopback, or the one after its far end. */
    id->idiag_if = id->idiag_src[0] == htonl(NM_INTERFACE_ADDRESS) ||
                           id->idiag_dst[0] == htonl(NM_INTERFACE_ADDRESS)
                       ? 3
                       : 1;

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg about;
        char attributes[512];
    } answer;
    if (send(diag, &question, sizeof question, 0) < 0 ||
        recv(diag, &answer, sizeof answer, 0) < (ssize_t)NLMSG_LENGTH(sizeof answer.about) ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.about.idiag_state == TCP_LISTEN)
        return (struct nm_far_end){ 0 };
    return (struct nm_far_end){ true, answer.about.idiag_inode, answer.about.idiag_rqueue,
                                is_tcp && answer.about.idiag_state == TCP_SYN_RECV };
}
