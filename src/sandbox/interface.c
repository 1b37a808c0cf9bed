#include "sandbox/interface.h"

#include "base/fd.h"

#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#define NAME "eth0"
#define FAR_END "nowhere"

#define ATTRIBUTE(type, from, to)                                                                  \
    {                                                                                              \
        (unsigned short)(offsetof(struct request, to) - offsetof(struct request, from)), type      \
    }

static bool add_cable(void)
{
    struct request {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct rtattr name_header;
        char name[8];
        struct rtattr info, kind_header;
        char kind[8];
        struct rtattr data, peer_header;
        struct ifinfomsg peer;
        struct rtattr peer_name_header;
        char peer_name[8];
        char end[4];
    } request = {
        .header = { offsetof(struct request, end), RTM_NEWLINK, NLM_F_REQUEST | NLM_F_CREATE },
        .name_header = ATTRIBUTE(IFLA_IFNAME, name_header, info),
        .name = NAME,
        .info = ATTRIBUTE(IFLA_LINKINFO, info, end),
        .kind_header = ATTRIBUTE(IFLA_INFO_KIND, kind_header, data),
        .kind = "veth",
        .data = ATTRIBUTE(IFLA_INFO_DATA, data, end),
        .peer_header = ATTRIBUTE(VETH_INFO_PEER, peer_header, end),
        .peer_name_header = ATTRIBUTE(IFLA_IFNAME, peer_name_header, end),
        .peer_name = FAR_END,
    };
    NM_SCOPED_FD fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    return send(fd, &request, request.header.nlmsg_len, 0) > 0;
}

static struct sockaddr address_of(uint32_t host)
{
    struct sockaddr address;
    memcpy(&address, &(struct sockaddr_in){ AF_INET, 0, { htonl(host) } }, sizeof address);
    return address;
}

/* No default route: with one, a call to the outside would wait and not fail. */
static void add_route(int fd, uint32_t network, uint32_t mask)
{
    struct rtentry route = { .rt_dst = address_of(network),
                             .rt_genmask = address_of(mask),
                             .rt_flags = RTF_UP,
                             .rt_dev = NAME };
    ioctl(fd, SIOCADDRT, &route);
}

void nm_interface_add(void)
{
    enum { FLAGS = IFF_UP | IFF_BROADCAST | IFF_MULTICAST | IFF_NOARP };
    NM_SCOPED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq address = { .ifr_name = NAME, .ifr_addr = address_of(NM_INTERFACE_ADDRESS) };
    if (!add_cable() || ioctl(fd, SIOCSIFADDR, &address) != 0)
        return;
    ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = FAR_END, .ifr_flags = IFF_UP });
    ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = NAME, .ifr_flags = FLAGS });
    add_route(fd, INADDR_UNSPEC_GROUP, 0xf0000000);
    add_route(fd, INADDR_BROADCAST, INADDR_BROADCAST);
}

void nm_interface_claim(int socket, struct in_addr address)
{
    struct ifreq alias = { .ifr_name = "lo:2", .ifr_addr = address_of(ntohl(address.s_addr)) };
    if (ioctl(socket, SIOCSIFADDR, &alias) != 0)
        return;
    alias.ifr_netmask = address_of(INADDR_BROADCAST);
    ioctl(socket, SIOCSIFNETMASK, &alias);
}
