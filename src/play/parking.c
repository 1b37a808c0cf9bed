#include "play/parking.h"

void nm_progress_init(struct nm_progress *progress, const struct nm_protocol *protocol)
{
    nm_session_init(&progress->session, protocol, 0);
    nm_judge_init(&progress->judge, protocol);
}

void nm_progress_branch(struct nm_progress *progress, const struct nm_progress *from)
{
    nm_session_branch(&progress->session, &from->session);
    nm_tunnel_branch(&progress->tunnel, &from->tunnel);
    nm_judge_branch(&progress->judge, &from->judge);
    progress->greeting = from->greeting;
    progress->turns.count = 0;
    for (size_t i = 0; i < from->turns.count; i++)
        NM_PUSH(progress->turns, from->turns.items[i]);
    progress->ended = progress->withheld = false;
}

void nm_progress_free(struct nm_progress *progress)
{
    nm_session_free(&progress->session);
    nm_tunnel_free(&progress->tunnel);
    nm_judge_free(&progress->judge);
    free(progress->turns.items);
}

void nm_parking_init(struct nm_parking *parking, const struct nm_protocol *protocol, size_t count)
{
    *parking = (struct nm_parking){ nm_alloc(count, sizeof(struct nm_slot)), count };
    for (size_t i = 0; i < count; i++)
        nm_progress_init(&parking->slots[i].progress, protocol);
}

void nm_parking_free(struct nm_parking *parking)
{
    for (size_t i = 0; i < parking->count; i++)
        nm_progress_free(&parking->slots[i].progress);
    free(parking->slots);
}

uint64_t nm_case_key(const struct nm_case *test, size_t steps)
{
    uint64_t key = 1;
    for (size_t i = 0; i < steps; i++)
        key = nm_step_hash(&test->steps.items[i], key);
    return key;
}

struct nm_slot *nm_parking_find(struct nm_parking *parking, const struct nm_case *test,
                                size_t steps)
{
    struct nm_slot *found = NULL;
    uint64_t key = 1;
    for (size_t step = 0; step < steps; step++) {
        key = nm_step_hash(&test->steps.items[step], key);
        for (size_t i = 0; i < parking->count; i++)
            if (parking->slots[i].key == key)
                found = &parking->slots[i];
    }
    if (found != NULL)
        found->last_used = ++parking->uses;
    return found;
}

static bool descends_from(const struct nm_slot *slot, const struct nm_slot *ancestor)
{
    while (slot != NULL && slot != ancestor)
        slot = slot->parent;
    return slot != NULL;
}

void nm_parking_forget(struct nm_parking *parking, const struct nm_slot *slot)
{
    for (size_t i = 0; i < parking->count; i++)
        if (descends_from(&parking->slots[i], slot))
            parking->slots[i].key = 0;
    for (size_t i = 0; i < parking->count; i++)
        if (parking->slots[i].key == 0)
            parking->slots[i].parent = NULL;
}

struct nm_slot *nm_parking_vacate(struct nm_parking *parking, const struct nm_slot *keep)
{
    struct nm_slot *oldest = NULL;
    for (size_t i = 0; i < parking->count; i++) {
        struct nm_slot *slot = &parking->slots[i];
        if (slot->key == 0)
            return slot;
        if (!descends_from(keep, slot) && (oldest == NULL || slot->last_used < oldest->last_used))
            oldest = slot;
    }
    if (oldest != NULL)
        nm_parking_forget(parking, oldest);
    return oldest;
}
