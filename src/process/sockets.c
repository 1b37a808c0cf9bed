#include "process/sockets.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>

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
    return (union nm_address){
        .v4 = { AF_INET, about->id.idiag_sport, { host != 0 ? host : htonl(INADDR_LOOPBACK) } }
    };
}

static bool list_family(int diag, int family, enum nm_transport transport, struct nm_listeners *out)
{
    struct question question = question_about(family, transport);
    question.header.nlmsg_flags |= NLM_F_DUMP;
    /* A UDP socket that is not connected counts as closed. */
    question.body.idiag_states = 1U << (transport == NM_TCP ? TCP_LISTEN : TCP_CLOSE);
    if (send(diag, &question, sizeof question, 0) < 0)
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
            const struct inet_diag_msg *about = NLMSG_DATA(at);
            if (out->count < NM_MAX_LISTENERS)
                NM_PUSH(*out, (struct nm_listener){ transport, ntohs(about->id.idiag_sport),
                                                    address_to_dial(at), about->idiag_inode });
        }
    }
}

bool nm_sockets_listening(int diag, struct nm_listeners *out)
{
    out->count = 0;
    if (!list_family(diag, AF_INET, NM_TCP, out) || !list_family(diag, AF_INET, NM_UDP, out))
        return false;
    /* A kernel may lack IPv6. */
    (void)(list_family(diag, AF_INET6, NM_TCP, out) && list_family(diag, AF_INET6, NM_UDP, out));
    return true;
}

uint64_t nm_sockets_unix_peer(int diag, uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } question = { { sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
                   { .sdiag_family = AF_UNIX,
                     .udiag_ino = (uint32_t)inode,
                     .udiag_show = UDIAG_SHOW_PEER,
                     .udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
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

struct nm_far_end nm_sockets_far_end(int diag, const struct nm_wire *wire)
{
    struct question question = question_about(wire->theirs.any.sa_family, wire->transport);
    struct inet_diag_sockid *id = &question.body.id;
    /* The kernel takes the two ends of a UDP socket the other way round. */
    bool is_tcp = wire->transport == NM_TCP;
    copy_address(is_tcp ? &wire->theirs : &wire->ours, id->idiag_src, &id->idiag_sport);
    copy_address(is_tcp ? &wire->ours : &wire->theirs, id->idiag_dst, &id->idiag_dport);
    id->idiag_if = 1; /* the loopback, for a socket that is bound to it */

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg about;
        char attributes[512];
    } answer;
    if (send(diag, &question, sizeof question, 0) < 0 ||
        recv(diag, &answer, sizeof answer, 0) < (ssize_t)NLMSG_LENGTH(sizeof answer.about) ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.about.idiag_state == TCP_LISTEN)
        return (struct nm_far_end){ 0 };
    return (struct nm_far_end){ true, answer.about.idiag_inode, answer.about.idiag_rqueue };
}
