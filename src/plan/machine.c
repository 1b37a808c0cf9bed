#include "plan/machine.h"

enum { EXAMPLE_SIZE = 200, STEPS_TO_JUDGE_BY = 32 };

void nm_machine_free(struct nm_machine *machine)
{
    free(machine->states.items);
    free(machine->transitions.items);
    nm_map_free(&machine->state_places);
    nm_map_free(&machine->transition_places);
    nm_arena_free(&machine->arena);
    *machine = (struct nm_machine){ 0 };
}

size_t nm_machine_find(const struct nm_machine *machine, const char *name)
{
    const uint64_t *place =
        nm_map_find(&machine->state_places, nm_span_hash(nm_span_of_text(name), 0));
    return place != NULL ? *place - 1 : NM_NOT_FOUND;
}

uint32_t nm_machine_state(struct nm_machine *machine, const char *name, struct nm_span example)
{
    uint64_t key = nm_span_hash(nm_span_of_text(name), 0);
    const uint64_t *place = nm_map_find(&machine->state_places, key);
    if (place != NULL) {
        /* One that was read back from the test file has only its name. */
        struct nm_reply_state *known = &machine->states.items[*place - 1];
        if (known->example.size == 0 && example.size > 0)
            known->example =
                nm_arena_copy(&machine->arena, nm_span_slice(example, 0, EXAMPLE_SIZE));
        return (uint32_t)*place - 1;
    }
    if (machine->states.count == NM_MAX_REPLY_STATES)
        return NM_MAX_REPLY_STATES - 1;
    if (machine->states.count == NM_MAX_REPLY_STATES - 1)
        name = "other";
    struct nm_reply_state state = {
        .name = nm_arena_text(&machine->arena, nm_span_of_text(name)),
        .example = nm_arena_copy(&machine->arena, nm_span_slice(example, 0, EXAMPLE_SIZE)),
        .stands_for_many = machine->states.count == NM_MAX_REPLY_STATES - 1,
    };
    NM_PUSH(machine->states, state);
    *nm_map_at(&machine->state_places, key) = machine->states.count;
    return (uint32_t)machine->states.count - 1;
}

bool nm_machine_step(struct nm_machine *machine, uint32_t from, uint32_t message, uint32_t to,
                     bool ended)
{
    machine->states.items[from].followed++;
    machine->states.items[from].left += from != to && !ended;
    bool is_new_class = machine->states.items[to].hits++ == 0;

    uint64_t key = (uint64_t)message << 32 | from << 16 | to;
    if (machine->transitions.count >= NM_MAX_REPLY_TRANSITIONS && !is_new_class &&
        nm_map_find(&machine->transition_places, key) == NULL)
        return false;
    uint64_t *place = nm_map_at(&machine->transition_places, key);
    bool is_new = *place == 0;
    if (is_new) {
        NM_PUSH(machine->transitions, (struct nm_reply_transition){ from, message, to, 0 });
        *place = machine->transitions.count;
    }
    machine->transitions.items[*place - 1].hits++;
    return is_new;
}

bool nm_machine_is_low_priority(const struct nm_machine *machine, uint32_t state)
{
    const struct nm_reply_state *seen = &machine->states.items[state];
    const char *name = seen->name;
    if (strspn(name, "0123456789") == 3 && name[0] >= '1' && name[0] <= '5')
        return name[0] >= '3' && (name[1] == '2' || name[1] == '3');
    return seen->followed >= STEPS_TO_JUDGE_BY && seen->left * 4 < seen->followed;
}
