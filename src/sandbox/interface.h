/* A network interface for the servers that will not do with loopback. It is one end of a cable
 * whose other end is in the same network and has no address, so it leads nowhere. */
#ifndef NM_SANDBOX_INTERFACE_H
#define NM_SANDBOX_INTERFACE_H

#include <netinet/in.h>

#define NM_INTERFACE_ADDRESS 0xc0000201 /* 192.0.2.1, which RFC 5737 keeps for examples */

/* In the caller's network. A kernel with no veth module leaves it with loopback alone. */
void nm_interface_add(void);

/* Makes an address that a server has bound a local one. The socket is any of that network's. */
void nm_interface_claim(int socket, struct in_addr address);

#endif
