/* What a client can do on one of a test's connections. */
#ifndef NM_BASE_ACT_H
#define NM_BASE_ACT_H

#include <stdbool.h>

enum { NM_MAX_CONNECTIONS = 8 };

enum nm_act {
    NM_ACT_SEND,
    NM_ACT_OPEN, /* the first act on a connection opens it too */
    NM_ACT_CLOSE,
    NM_ACT_RESET,
    NM_ACT_UNREAD, /* leave what the server sends in the socket, until NM_ACT_READ */
    NM_ACT_READ,
    /* The same, on its second connection. A transfer that is left unread is not ended either. */
    NM_ACT_CLOSE_DATA,
    NM_ACT_RESET_DATA,
    NM_ACT_UNREAD_DATA,
    NM_ACT_READ_DATA,
    NM_ACT_COUNT
};

static inline const char *nm_act_name(enum nm_act act)
{
    static const char *const names[] = { "send",        "open",     "close",      "reset",
                                         "unread",      "read",     "close-data", "reset-data",
                                         "unread-data", "read-data" };
    return names[act];
}

static inline bool nm_act_is_on_data(enum nm_act act)
{
    return act >= NM_ACT_CLOSE_DATA;
}

static inline bool nm_act_leaves(enum nm_act act)
{
    return act == NM_ACT_CLOSE || act == NM_ACT_RESET;
}

#endif
