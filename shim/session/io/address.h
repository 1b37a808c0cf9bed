/* Socket addresses. */
#ifndef NM_SHIM_SESSION_IO_ADDRESS_H
#define NM_SHIM_SESSION_IO_ADDRESS_H

#include "shim.h"

#include <netinet/in.h>
#include <sys/socket.h>

union nm_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static inline bool nm_is_internet(const union nm_socket_address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

static inline uint16_t nm_address_port(const union nm_socket_address *address)
{
    return nm_is_internet(address) ? __builtin_bswap16(address->v4.sin_port) : 0;
}

#endif
