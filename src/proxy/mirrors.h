/* A client has a network of its own in the server's sandbox. A mirror is a socket of ours that
 * stands, in one of the two networks, for a port that is open in the other. So each end finds the
 * other at its real address, on any port that they agree on, and all that they say passes through
 * us. */
#ifndef NM_PROXY_MIRRORS_H
#define NM_PROXY_MIRRORS_H

#include "base/map.h"
#include "formats/recording.h"
#include "process/keeper.h"
#include "process/sockets.h"

struct nm_mirror {
    int fd;
    enum nm_transport transport;
    enum nm_sender caller; /* whose network it is in */
    union nm_address at, leads_to;
    uint64_t mirrored; /* the inode of the socket behind it; 0 for a mirror that stays */
};

struct nm_mirrors {
    struct nm_keeper *keeper;
    int networks[2], diags[2]; /* by nm_sender */
    NM_ARRAY(struct nm_mirror) all;
    struct nm_map own; /* the inodes of our sockets */
    struct nm_listeners listeners;
};

/* Makes the client's network. Free the mirrors after a failure too. */
NM_MUST_USE enum nm_status nm_mirrors_init(struct nm_mirrors *mirrors, struct nm_keeper *keeper,
                                           struct nm_error *err);
void nm_mirrors_free(struct nm_mirrors *mirrors);

/* A new non-blocking socket in that end's network, which the caller closes; -1 on failure. */
int nm_mirrors_socket(struct nm_mirrors *mirrors, enum nm_sender end, enum nm_transport transport,
                      const union nm_address *like);

/* Gives the mirror at that place, opened if need be, or NULL. It lasts until the mirrors change. */
const struct nm_mirror *nm_mirrors_open(struct nm_mirrors *mirrors, struct nm_mirror wanted);

/* Opens and closes mirrors to match the ports that this end has open now. */
void nm_mirrors_update(struct nm_mirrors *mirrors, enum nm_sender end);

static inline enum nm_sender nm_other_end(enum nm_sender end)
{
    return end == NM_FROM_CLIENT ? NM_FROM_SERVER : NM_FROM_CLIENT;
}

bool nm_address_equal(const union nm_address *a, const union nm_address *b);

#endif
