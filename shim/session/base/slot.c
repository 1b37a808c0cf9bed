#include "session/base/slot.h"

#include <limits.h>
#include <linux/futex.h>

struct nm_shared_slot *nm_slot;

static uint32_t our_generation;

static void ring(struct nm_bell *bell)
{
    bell->rings++;
    if (bell->has_sleeper)
        nm_sys(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX);
}

uint32_t nm_slot_vacate(uint32_t index)
{
    struct nm_shared_slot *slot = &nm_shared->session.slots[index];
    uint32_t generation = ++slot->generation;
    ring(&slot->bell);
    slot->taken = slot->bell.rings;
    return generation;
}

void nm_slot_enter(uint32_t index, uint32_t generation)
{
    nm_slot = &nm_shared->session.slots[index];
    our_generation = generation;
}

bool nm_slot_is_ours(void)
{
    return nm_slot->generation == our_generation;
}

void nm_await_order(void)
{
    for (;;) {
        /* In this order: whoever replaces the slot changes its generation first. */
        uint32_t rings = nm_slot->bell.rings, taken = nm_slot->taken;
        if (!nm_slot_is_ours())
            nm_leave();
        if (rings != taken) {
            nm_slot->bell.has_sleeper = false;
            nm_slot->taken = rings;
            return;
        }
        nm_slot->bell.has_sleeper = true;
        nm_sys(SYS_futex, &nm_slot->bell.rings, FUTEX_WAIT, rings);
    }
}

void nm_answer(void)
{
    ring(&nm_shared->session.answer);
}

void nm_leave(void)
{
    for (;;)
        nm_sys(SYS_exit_group, 0);
}
