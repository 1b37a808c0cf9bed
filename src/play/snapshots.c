#include "play/snapshots.h"

void nm_play_state_init(struct nm_play_state *progress, const struct nm_protocol *protocol)
{
    nm_session_init(&progress->session, protocol, 0);
    nm_judge_init(&progress->judge, protocol);
}

void nm_play_state_branch(struct nm_play_state *progress, const struct nm_play_state *from)
{
    nm_session_branch(&progress->session, &from->session);
    nm_tunnel_branch(&progress->tunnel, &from->tunnel);
    nm_judge_branch(&progress->judge, &from->judge);
    progress->greeting = from->greeting;
    progress->turns.count = 0;
    for (size_t i = 0; i < from->turns.count; i++)
        NM_PUSH(progress->turns, from->turns.items[i]);
    progress->ended = progress->withheld = false;
    progress->last_sent = from->last_sent;
    progress->answered_until = from->answered_until;
    progress->default_answers = from->default_answers;
}

void nm_play_state_free(struct nm_play_state *progress)
{
    nm_session_free(&progress->session);
    nm_tunnel_free(&progress->tunnel);
    nm_judge_free(&progress->judge);
    free(progress->turns.items);
}

void nm_snapshots_init(struct nm_snapshots *snapshots, const struct nm_protocol *protocol,
                       size_t count)
{
    *snapshots = (struct nm_snapshots){ nm_alloc(count, sizeof(struct nm_snapshot)), count };
    for (size_t i = 0; i < count; i++)
        nm_play_state_init(&snapshots->slots[i].progress, protocol);
}

void nm_snapshots_free(struct nm_snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        nm_play_state_free(&snapshots->slots[i].progress);
    free(snapshots->slots);
}

uint64_t nm_case_key(const struct nm_case *test, size_t steps)
{
    uint64_t key = 1;
    for (size_t i = 0; i < steps; i++)
        key = nm_step_hash(&test->steps.items[i], key);
    return key;
}

static uint64_t with_next_message(uint64_t key, const struct nm_case *test, size_t steps)
{
    return test->protocol->has_answers && steps < test->steps.count
               ? nm_mix(key, test->steps.items[steps].message->index)
               : key;
}

uint64_t nm_snapshot_key(const struct nm_case *test, size_t steps)
{
    return with_next_message(nm_case_key(test, steps), test, steps);
}

struct nm_snapshot *nm_snapshots_find(struct nm_snapshots *snapshots, const struct nm_case *test,
                                      size_t steps)
{
    struct nm_snapshot *found = NULL;
    uint64_t so_far = 1;
    for (size_t step = 0; step <= steps; step++) {
        uint64_t key = with_next_message(so_far, test, step);
        for (size_t i = 0; i < snapshots->count; i++)
            if (snapshots->slots[i].key == key)
                found = &snapshots->slots[i];
        if (step < steps)
            so_far = nm_step_hash(&test->steps.items[step], so_far);
    }
    if (found != NULL)
        found->last_used = ++snapshots->uses;
    return found;
}

static bool descends_from(const struct nm_snapshot *slot, const struct nm_snapshot *ancestor)
{
    while (slot != NULL && slot != ancestor)
        slot = slot->parent;
    return slot != NULL;
}

void nm_snapshots_forget(struct nm_snapshots *snapshots, const struct nm_snapshot *slot)
{
    for (size_t i = 0; i < snapshots->count; i++)
        if (descends_from(&snapshots->slots[i], slot))
            snapshots->slots[i].key = 0;
    for (size_t i = 0; i < snapshots->count; i++)
        if (snapshots->slots[i].key == 0)
            snapshots->slots[i].parent = NULL;
}

struct nm_snapshot *nm_snapshots_vacate(struct nm_snapshots *snapshots,
                                        const struct nm_snapshot *keep)
{
    struct nm_snapshot *oldest = NULL;
    for (size_t i = 0; i < snapshots->count; i++) {
        struct nm_snapshot *slot = &snapshots->slots[i];
        if (slot->key == 0)
            return slot;
        if (!descends_from(keep, slot) && (oldest == NULL || slot->last_used < oldest->last_used))
            oldest = slot;
    }
    if (oldest != NULL)
        nm_snapshots_forget(snapshots, oldest);
    return oldest;
}
