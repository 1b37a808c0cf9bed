/* Carries what a client and the server say through the mirrors, and records it. */
#ifndef NM_PROXY_PROXY_H
#define NM_PROXY_PROXY_H

#include "proxy/mirrors.h"

enum { NM_MAX_PROXY_LINKS = 256, NM_MAX_PROXY_BYTES = 16 << 20 };

struct nm_proxy_link;

struct nm_proxy {
    struct nm_mirrors mirrors;
    uint16_t port; /* the server's: a conversation with it is a session */
    struct nm_arena *arena;
    struct nm_recordings sessions; /* in the arena */
    NM_ARRAY(struct nm_proxy_link) links;
    NM_ARRAY(struct pollfd) watched;
    size_t recorded_bytes, moment;
    bool is_full; /* a limit was met */

    /* If not NULL, is called once a client's write has been added to a session, and gives the
     * bytes that the server gets in its place. */
    struct nm_span (*rewrite)(void *context, size_t session, struct nm_span bytes);
    void *context;
};

/* `usual_port`, unless it is 0, leads to the server too. Free the proxy after a failure too. */
NM_MUST_USE enum nm_status nm_proxy_init(struct nm_proxy *proxy, struct nm_server *server,
                                         uint16_t usual_port, struct nm_arena *arena,
                                         struct nm_error *err);
void nm_proxy_free(struct nm_proxy *proxy);

/* Waits for traffic, at most so long, and moves it. False when there was none. */
bool nm_proxy_carry(struct nm_proxy *proxy, int milliseconds);

#endif
