#include "executor/snapshot/company.h"

enum { SURE_ROOM = 64 << 10 };

_Static_assert((int)NM_MAX_CLIENTS == (int)NM_MAX_CONNECTIONS, "the library can play each");

void nm_snapshot_company_dismiss(struct nm_snapshot_company *company)
{
    for (size_t i = 0; company->is_there && i < NM_COUNT(company->clients); i++) {
        company->clients[i].is_unread = false;
        company->clients[i].held.size = 0;
    }
    company->is_there = false;
    company->in_use = 0;
}

void nm_snapshot_company_free(struct nm_snapshot_company *company)
{
    for (size_t i = 0; i < NM_COUNT(company->clients); i++)
        nm_buffer_free(&company->clients[i].held);
}

enum nm_order_kind nm_snapshot_company_act(struct nm_snapshot_company *company, enum nm_act act)
{
    static const enum nm_order_kind orders[NM_ACT_COUNT] = {
        [NM_ACT_OPEN] = NM_ORDER_CALL,
        [NM_ACT_CLOSE] = NM_ORDER_CLOSE,
        [NM_ACT_RESET] = NM_ORDER_RESET,
        [NM_ACT_UNREAD] = NM_ORDER_GO_ON,
        [NM_ACT_READ] = NM_ORDER_GO_ON,
        [NM_ACT_CLOSE_DATA] = NM_ORDER_CLOSE_SIDE,
        [NM_ACT_RESET_DATA] = NM_ORDER_RESET_SIDE,
        [NM_ACT_UNREAD_DATA] = NM_ORDER_HOLD_SIDE,
        [NM_ACT_READ_DATA] = NM_ORDER_FINISH_SIDE,
    };
    if (act == NM_ACT_UNREAD || act == NM_ACT_READ)
        company->clients[company->in_use].is_unread = act == NM_ACT_UNREAD;
    /* So the kernel closes a socket that has input. */
    bool leaves_input = act == NM_ACT_CLOSE && company->clients[company->in_use].held.size > 0;
    return leaves_input ? NM_ORDER_RESET : orders[act];
}

bool nm_snapshot_company_read(struct nm_snapshot_company *company, unsigned client,
                              struct nm_answer *answer)
{
    struct nm_buffer *held = &company->clients[client].held;
    if (!company->clients[client].is_unread && held->size == 0)
        return true;
    nm_buffer_add(held, answer->bytes);
    if (company->clients[client].is_unread) {
        answer->bytes.size = 0;
        answer->ended = answer->ends_all;
        return held->size <= SURE_ROOM;
    }
    answer->bytes = nm_buffer_span(held);
    held->size = 0; /* the bytes stay as they are until the next answer */
    return true;
}
