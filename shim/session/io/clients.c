#include "session/io/clients.h"

#include "session/base/state.h"
#include "session/io/ends.h"

struct nm_clients *nm_clients;

void nm_client_call(void)
{
    uint8_t last = 0;
    for (unsigned i = 0; i < NM_MAX_CLIENTS; i++)
        last = NM_MAX(last, nm_clients->all[i].in_queue);
    *nm_client_in_use() = (struct nm_client){ .in_queue = last + 1 };
    nm_clients->others |= (1U << nm_clients->in_use) & ~1U;
}

unsigned nm_client_first_in_queue(void)
{
    const struct nm_client *all = nm_clients->all;
    unsigned first = NM_MAX_CLIENTS;
    for (unsigned i = 0; i < NM_MAX_CLIENTS; i++)
        if (all[i].in_queue && (first == NM_MAX_CLIENTS || all[i].in_queue < all[first].in_queue))
            first = i;
    return first;
}

static bool is_held_here(unsigned number)
{
    if (!nm_clients->others)
        return nm_fd_any(NM_FD_CONNECTION);
    for (int fd = 0; (fd = nm_fd_find(NM_FD_CONNECTION, fd)) >= 0; fd++)
        if (nm_client_number(nm_fd(fd)) == number)
            return true;
    return nm_clients->all[number].in_queue;
}

static bool is_held(unsigned number)
{
    if (!nm_session.has_ended && is_held_here(number))
        return true;
    return nm_family &&
           ((nm_family->connected & ~nm_own_bit()) || nm_parcels_hold(NM_FD_CONNECTION));
}

bool nm_client_is_dropped(unsigned number)
{
    return nm_clients->all[number].is_shut || !is_held(number);
}

void nm_clients_publish(void)
{
    for (unsigned i = 0; i < NM_MAX_CLIENTS; i++)
        NM_PROGRESS->is_dropped[i] = nm_client_is_dropped(i);
}
