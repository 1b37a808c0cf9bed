#include "executor/snapshot/family.h"

#include "executor/snapshot/recruit.h"

#include <stdio.h>

/* Two members that answer each other for ever do so this often in a step. */
enum { MAX_TURNS = 20000 };

/* A server may start its services on demand, which takes far longer than a test. So the aftermath
 * of an early session that has left some running becomes the new start. Those sessions are valid
 * ones. */
enum { EARLY_SESSIONS = 200, MOST_WARMINGS = 6 };

/* Rough microseconds. */
enum { TURN_COST = 12, NEW_PROCESS_COST = 2000 };

struct nm_conductor {
    struct nm_server *server;
    struct nm_shared_session *shared;
    struct nm_family *state;               /* of the open session, in the shared memory */
    struct nm_family *saved[NM_SLOTS + 1]; /* NULL for none */
    bool is_held[NM_FIRST_SPARE_SLOT];     /* by processes */
    bool is_woken[NM_ALL_SLOTS];
    NM_ARRAY(uint32_t) woken; /* the same slots: those that have had an order in this session */
    bool is_stuck;
    uint64_t cost, sessions, warmings;
    bool has_new_start;
};

static size_t size_of(const struct nm_family *state)
{
    return offsetof(struct nm_family, ends) +
           NM_MIN(state->end_count, (uint32_t)NM_MAX_ENDS) * sizeof *state->ends;
}

static bool is_open(const struct nm_conductor *family)
{
    return !family->is_stuck && family->shared->progress.verdict == NM_SESSION_OPEN;
}

static void give_up(struct nm_conductor *family, const char *reason)
{
    if (!is_open(family))
        return;
    family->shared->progress.verdict = NM_SESSION_UNFAITHFUL;
    snprintf(family->shared->reason, sizeof family->shared->reason, "%s", reason);
}

static uint32_t slot_of(const struct nm_family *state, unsigned member)
{
    return state->members[member].slot % NM_ALL_SLOTS;
}

static void note_woken(struct nm_conductor *family, uint32_t slot)
{
    if (family->is_woken[slot])
        return;
    family->is_woken[slot] = true;
    NM_PUSH(family->woken, slot);
    family->cost += slot >= NM_FIRST_SPARE_SLOT ? NEW_PROCESS_COST : TURN_COST;
}

static void give_order(struct nm_conductor *family, uint32_t slot, struct nm_order order)
{
    note_woken(family, slot);
    family->shared->order = order;
    family->cost += TURN_COST;
    family->is_stuck = family->is_stuck || !nm_bell_order(family->server, family->shared, slot);
}

static nm_members living(const struct nm_family *state)
{
    nm_members set = 0;
    for (unsigned i = 0; i < NM_MAX_MEMBERS; i++)
        set |= state->members[i].life == NM_ALIVE ? nm_member_bit(i) : 0;
    return set;
}

/* In a circle, so that two who keep each other busy do not shut out a third. */
static unsigned next_after(nm_members set, unsigned member)
{
    nm_members later = set >> member >> 1 << member << 1;
    return (unsigned)__builtin_ctzll(later != 0 ? later : set);
}

static void take_step(struct nm_conductor *family, struct nm_order order)
{
    struct nm_family *state = family->state;
    state->step++;
    state->skips = 0;
    nm_members next =
        order.kind == NM_ORDER_SEND || order.kind == NM_ORDER_END ? state->connected : state->due;
    unsigned member = NM_MAX_MEMBERS - 1;
    for (unsigned turns = 0; next != 0 && is_open(family); turns++) {
        if (turns == MAX_TURNS) {
            give_up(family, "its processes never come to rest");
            return;
        }
        member = next_after(next, member);
        if (state->members[member].life == NM_ALIVE) {
            give_order(family, slot_of(state, member), order);
            order.kind = NM_ORDER_GO_ON;
        } else {
            state->due &= ~nm_member_bit(member);
            state->drowsy &= ~nm_member_bit(member);
        }
        next = state->due != 0 ? state->due : state->drowsy;
    }
}

/* One that was due has not run, but must drain what it was sent. */
static void dismiss(struct nm_conductor *family)
{
    struct nm_family *state = family->state;
    for (nm_members left = state->due & living(state); left != 0; left &= left - 1) {
        uint32_t slot = slot_of(state, (unsigned)__builtin_ctzll(left));
        if (slot < NM_FIRST_SPARE_SLOT && !family->is_woken[slot])
            give_order(family, slot, (struct nm_order){ NM_ORDER_LEAVE });
        note_woken(family, slot);
    }
    for (size_t i = 0; i < family->woken.count; i++) {
        uint32_t slot = family->woken.items[i];
        if (family->shared->slots[slot].busy)
            give_order(family, slot, (struct nm_order){ NM_ORDER_LEAVE });
        family->is_woken[slot] = false;
    }
    family->woken.count = 0;
    state->due = 0;
}

/* Snapshots */

/* A member that has not run since an earlier snapshot keeps that one's processes. */
static void release_unused_slots(struct nm_conductor *family)
{
    bool is_used[NM_ALL_SLOTS] = { false };
    for (size_t i = 0; i < NM_COUNT(family->saved); i++)
        for (unsigned member = 0; family->saved[i] != NULL && member < NM_MAX_MEMBERS; member++)
            is_used[slot_of(family->saved[i], member)] |=
                family->saved[i]->members[member].life == NM_ALIVE;
    for (size_t slot = 0; slot < NM_COUNT(family->is_held); slot++) {
        if (!family->is_held[slot] || is_used[slot])
            continue;
        family->is_held[slot] = false;
        family->shared->slots[slot].generation++;
        nm_bell_ring(&family->shared->slots[slot].bell);
    }
}

static bool save_member(struct nm_conductor *family, unsigned member)
{
    uint32_t slot = 0;
    while (slot < NM_COUNT(family->is_held) && family->is_held[slot])
        slot++;
    if (slot == NM_COUNT(family->is_held))
        return false;
    family->is_held[slot] = true;
    give_order(family, slot_of(family->state, member), (struct nm_order){ NM_ORDER_SAVE, slot });
    return is_open(family) && slot_of(family->state, member) == slot;
}

/* Ends the session. Where it fails, the snapshot of that number stays as it was. */
static bool save(struct nm_conductor *family, size_t snapshot)
{
    struct nm_family *state = family->state;
    bool is_saved = is_open(family) && !state->is_closed && state->parcel_count == 0;
    for (nm_members left = living(state); left != 0 && is_saved; left &= left - 1) {
        unsigned member = (unsigned)__builtin_ctzll(left);
        is_saved = !family->is_woken[slot_of(state, member)] || save_member(family, member);
    }
    dismiss(family);
    if (is_saved) {
        state->journal_pid = 0;
        free(family->saved[snapshot]);
        family->saved[snapshot] = memcpy(nm_alloc(1, sizeof *state), state, size_of(state));
    }
    release_unused_slots(family);
    return is_saved;
}

static bool has_left_services(const struct nm_conductor *family)
{
    const struct nm_family *state = family->state;
    for (nm_members left = living(state); left != 0; left &= left - 1)
        if (state->members[__builtin_ctzll(left)].pid >
            NM_MAX(family->saved[NM_START_SLOT]->last_pid, NM_FIRST_MADE_UP_PID - 1))
            return true;
    return false;
}

static bool is_worth_starting_from(const struct nm_conductor *family)
{
    return is_open(family) && family->sessions <= EARLY_SESSIONS &&
           family->warmings < MOST_WARMINGS && family->state->connected == 0 &&
           has_left_services(family);
}

static void start_from_here(struct nm_conductor *family)
{
    struct nm_shared_progress *progress = &family->shared->progress;
    family->warmings++;
    progress->inputs[0] = (struct nm_shared_stream){ 0 };
    progress->reply_size = 0;
    family->state->due = living(family->state);
    take_step(family, (struct nm_order){ NM_ORDER_CALL });
    family->has_new_start = save(family, NM_START_SLOT);
    progress->changed_files = true;
}

void nm_family_resume(struct nm_conductor *family, size_t snapshot)
{
    memcpy(family->state, family->saved[snapshot], size_of(family->saved[snapshot]));
    family->cost = 0;
    family->sessions++;
    family->has_new_start = false;
}

bool nm_family_obey(struct nm_conductor *family)
{
    struct nm_order order = family->shared->order;
    struct nm_shared_progress *progress = &family->shared->progress;
    bool is_saved = false;
    if (order.kind == NM_ORDER_SAVE)
        is_saved = save(family, order.save_slot);
    else if (order.kind == NM_ORDER_SEND || !order.skips_hang_up || family->state->is_closed)
        take_step(family, order);
    if (order.kind == NM_ORDER_SEND && is_open(family)) {
        progress->has_survived = !family->state->is_closed;
        return true;
    }
    if (order.kind == NM_ORDER_END && is_worth_starting_from(family))
        start_from_here(family);
    dismiss(family);
    if (is_open(family))
        progress->verdict = is_saved ? NM_SESSION_SAVED : NM_SESSION_FINISHED;
    return !family->is_stuck;
}

bool nm_family_has_new_start(const struct nm_conductor *family)
{
    return family->has_new_start;
}

uint64_t nm_family_cost(const struct nm_conductor *family)
{
    return family->cost;
}

struct nm_conductor *nm_family_gather(struct nm_server *server, struct nm_shared_session *shared)
{
    struct nm_conductor *family = nm_alloc(1, sizeof *family);
    *family = (struct nm_conductor){ server, shared, &shared->family };
    if (!nm_recruit_all(server, shared))
        give_up(family, "one of its processes cannot be stopped");
    take_step(family, (struct nm_order){ NM_ORDER_GO_ON });
    if (family->state->is_closed)
        give_up(family, "it closes the connection at once");
    if (save(family, NM_START_SLOT)) {
        shared->progress.verdict = NM_SESSION_SAVED;
        return family;
    }
    give_up(family, "one of its processes is stuck in the kernel, or is a static program");
    nm_family_free(family);
    return NULL;
}

void nm_family_free(struct nm_conductor *family)
{
    if (family == NULL)
        return;
    for (size_t i = 0; i < NM_COUNT(family->saved); i++)
        free(family->saved[i]);
    free(family->woken.items);
    free(family);
}
