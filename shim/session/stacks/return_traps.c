#include "session/stacks/return_traps.h"

#include "session/base/calls_x86_64.h"
#include "session/base/keep.h"
#include "session/stacks/trace.h"

struct traps {
    bool are_set;
    size_t returned; /* how many of the trapped frames have */
    struct nm_trace trapped;
    uintptr_t return_addresses[NM_MAX_TRACED];
};

static struct traps *traps;

void nm_return_traps_start(void)
{
    traps = nm_keep(sizeof *traps);
}

bool nm_has_return_traps(void)
{
    return traps->are_set;
}

void nm_forget_return_traps(void)
{
    traps->are_set = false;
}

size_t nm_unreturned_functions(const uintptr_t **out)
{
    *out = traps->trapped.functions + traps->returned;
    return traps->trapped.count - traps->returned;
}

void nm_set_return_traps(uintptr_t place)
{
    traps->trapped = *nm_trace_stack(place);
    traps->returned = 0;
    traps->are_set = true;
    for (size_t i = 0; i < traps->trapped.count; i++) {
        uintptr_t *slot = traps->trapped.returns[i];
        if (slot) {
            traps->return_addresses[i] = *slot;
            *slot = (uintptr_t)nm_return_trap;
        }
    }
}

void nm_clear_return_traps(void)
{
    for (size_t i = traps->returned; traps->are_set && i < traps->trapped.count; i++) {
        uintptr_t *slot = traps->trapped.returns[i];
        if (slot && *slot == (uintptr_t)nm_return_trap)
            *slot = traps->return_addresses[i];
    }
    traps->are_set = false;
}

bool nm_take_return(ucontext_t *context)
{
    if (nm_context_pc(context) != (uintptr_t)nm_return_trap)
        return false;
    for (size_t i = 0; i < traps->trapped.count; i++) {
        if (traps->trapped.returns[i] == (uintptr_t *)nm_context_sp(context) - 1) {
            traps->returned = NM_MAX(traps->returned, i + 1);
            nm_context_set_pc(context, traps->return_addresses[i]);
            return true;
        }
    }
    return false;
}
