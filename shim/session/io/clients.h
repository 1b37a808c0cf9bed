/* The clients that nearmiss plays in one session. Most sessions have only the first. */
#ifndef NM_SHIM_SESSION_IO_CLIENTS_H
#define NM_SHIM_SESSION_IO_CLIENTS_H

#include "session/io/descriptors.h"

struct nm_client {
    bool is_nonblocking, is_shut; /* the server's end */
    bool has_hung_up, has_reset;
    bool owes_error;  /* no call has told the server of the reset yet */
    uint8_t in_queue; /* not 0: it waits to be accepted, behind those with less */
};

struct nm_clients {
    struct nm_client all[NM_MAX_CLIENTS];
    uint8_t in_use; /* the one that the latest order is about */
    uint8_t others; /* a bit for each that has called, but the first */
};

/* A family has them in common. */
extern struct nm_clients *nm_clients;

static inline struct nm_client *nm_client_in_use(void)
{
    return &nm_clients->all[nm_clients->in_use % NM_MAX_CLIENTS];
}

static inline unsigned nm_client_number(const struct nm_fd *entry)
{
    return entry->serial % NM_MAX_CLIENTS;
}

static inline struct nm_client *nm_client_of(const struct nm_fd *entry)
{
    return &nm_clients->all[nm_client_number(entry)];
}

void nm_client_call(void);
/* The one that the next accept gets; NM_MAX_CLIENTS for none. */
unsigned nm_client_first_in_queue(void);
/* Whether the server has closed its connection, or its own direction of it. */
bool nm_client_is_dropped(unsigned number);
/* Tells nearmiss of all those. */
void nm_clients_publish(void);

#endif
