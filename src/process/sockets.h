/* The server's sockets, as the kernel reports them to a NETLINK_SOCK_DIAG socket in its network. */
#ifndef NM_PROCESS_SOCKETS_H
#define NM_PROCESS_SOCKETS_H

#include "process/wire.h"

enum { NM_MAX_LISTENERS = 1024 };

struct nm_listener {
    enum nm_transport transport;
    uint16_t port; /* 0 for a Unix socket, whose address is the one that it was bound to */
    union nm_address address; /* as a client would dial it */
    uint64_t inode;
    bool takes_any_address;
};

struct nm_listeners {
    struct nm_listener *items;
    size_t count, capacity;
};

/* The server's end of a session. */
struct nm_far_end {
    bool exists;
    uint64_t inode; /* 0 until it is accepted, and once it is closed */
    uint32_t unread;
    bool is_deferred; /* the kernel hides it from the server until it has sent something */
};

/* Replaces the list. False leaves errno set. */
NM_MUST_USE bool nm_sockets_listening(int diag, struct nm_listeners *out);

/* The inode of the Unix socket that this one is connected to, or 0. */
uint64_t nm_sockets_unix_peer(int diag, uint64_t inode);

struct nm_far_end nm_sockets_far_end(int diag, const struct nm_wire *wire);

#endif
