/* What each epoll set watches. The kernel's sets would be shared by every fork, so the library
 * keeps its own. */
#ifndef NM_SHIM_SESSION_IO_INTERESTS_H
#define NM_SHIM_SESSION_IO_INTERESTS_H

#include "shim.h"

/* A session has one client, so a server watches little more than its ports and pipes. */
enum { NM_MAX_INTERESTS = 512 };

struct nm_interest {
    uint32_t set;
    int fd;
    uint32_t events;   /* 0 once a one-shot has fired */
    uint32_t reported; /* an edge is whatever else becomes ready */
    uint64_t data;
};

struct nm_interests {
    uint32_t last_set;
    size_t count;
    struct nm_interest items[NM_MAX_INTERESTS];
};

extern struct nm_interests nm_interests;

void nm_interest_add(struct nm_interest interest);
void nm_interest_remove(size_t index);

/* Takes over a set that the kernel holds, and gives its number. */
uint32_t nm_epoll_adopt(int fd);
void nm_epoll_forget(int fd);
/* Lets each descriptor give another edge. */
void nm_epoll_rearm(void);

#endif
