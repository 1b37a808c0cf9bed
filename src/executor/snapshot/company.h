/* Our side of a saved session's several connections. The library never makes a writer wait, so what
 * a client leaves unread is held here, for as much as a socket would surely have taken. */
#ifndef NM_EXECUTOR_SNAPSHOT_COMPANY_H
#define NM_EXECUTOR_SNAPSHOT_COMPANY_H

#include "base/act.h"
#include "base/buffer.h"
#include "process/exchange.h"
#include "shim/shared.h"

struct nm_snapshot_company {
    bool is_there; /* the session has more than one client's messages */
    unsigned in_use;
    struct {
        bool is_unread;
        struct nm_buffer held;
    } clients[NM_MAX_CONNECTIONS];
};

void nm_snapshot_company_dismiss(struct nm_snapshot_company *company);
void nm_snapshot_company_free(struct nm_snapshot_company *company);

/* Notes the act of the client in use, and gives the order that carries it out. */
enum nm_order_kind nm_snapshot_company_act(struct nm_snapshot_company *company, enum nm_act act);

/* Turns what the server has sent into what the client has read. False where the server might have
 * had to wait. */
NM_MUST_USE bool nm_snapshot_company_read(struct nm_snapshot_company *company, unsigned client,
                                          struct nm_answer *answer);

#endif
