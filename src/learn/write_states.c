/* The messages with which every session opens are taken as steps that must come first, each
 * leading to a state. After them, anything that was seen is allowed. */
#include "learn/write.h"

enum { MOST_STEPS = 4 };

struct machine {
    const struct nm_study *study;
    const struct nm_request_kind *steps[MOST_STEPS];
    size_t step_count;
    struct nm_buffer *out;
};

static bool is_block(const struct nm_request_kind *kind)
{
    return kind->examples.items[0]->request.shape == NM_SHAPE_BLOCK;
}

static bool is_opening(const struct nm_request_kind *kind)
{
    return kind->examples.items[0]->request.is_opening;
}

static bool is_step(const struct machine *machine, const struct nm_request_kind *kind)
{
    for (size_t i = 0; i < machine->step_count; i++)
        if (machine->steps[i] == kind)
            return true;
    return false;
}

/* What all the sessions that go so far send next, if they agree and one goes further. */
static const struct nm_request_kind *next_step(const struct machine *machine)
{
    const struct nm_request_kind *kind = NULL;
    bool leads_on = false;
    for (size_t d = 0; d < machine->study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &machine->study->dialogues.items[d];
        if (dialogue->exchanges.count <= machine->step_count + 1)
            continue;
        const struct nm_request_kind *own = dialogue->exchanges.items[machine->step_count + 1].kind;
        if (own == NULL || (kind != NULL && own != kind))
            return NULL;
        kind = own;
        leads_on |= dialogue->exchanges.count > machine->step_count + 2;
    }
    return (leads_on || (kind != NULL && is_opening(kind))) && kind->block == NULL &&
                   !is_step(machine, kind)
               ? kind
               : NULL;
}

/* The state after so many steps. */
static void write_state(const struct machine *machine, size_t steps)
{
    if (steps == 0)
        nm_buffer_add_text(machine->out, "start");
    else
        nm_buffer_printf(machine->out, "after_%s", machine->steps[steps - 1]->name);
}

static void write_move(const struct machine *machine, size_t from, const char *to,
                       const struct nm_request_kind *kind)
{
    nm_buffer_add_text(machine->out, "    ");
    write_state(machine, from);
    nm_buffer_printf(machine->out, " -> %s_%s on %s\n", to, kind->name, kind->name);
}

static void write_last_state(const struct machine *machine)
{
    const struct nm_study *study = machine->study;
    struct nm_buffer *out = machine->out;
    size_t listed = 0;
    for (size_t i = 0; i < study->kinds.count; i++) {
        const struct nm_request_kind *kind = study->kinds.items[i];
        if (kind->block != NULL || is_block(kind) || is_opening(kind))
            continue;
        if (listed == 0) {
            nm_buffer_add_text(out, "    ");
            write_state(machine, machine->step_count);
        }
        nm_buffer_add_text(out, listed == 0 ? " on " : listed % 7 == 0 ? "\n        | " : " | ");
        nm_buffer_add_text(out, kind->name);
        listed++;
    }
    nm_buffer_add_text(out, listed > 0 ? "\n" : "");
    for (size_t i = 0; i < study->kinds.count; i++) {
        const struct nm_request_kind *kind = study->kinds.items[i];
        if (kind->block == NULL)
            continue;
        write_move(machine, machine->step_count, "inside", kind);
        nm_buffer_printf(out, "    inside_%s -> ", kind->name);
        write_state(machine, machine->step_count);
        nm_buffer_printf(out, " on %s\n    captive inside_%s\n", kind->block->name, kind->name);
    }
}

static bool has_other_openings(const struct machine *machine)
{
    for (size_t d = 0; d < machine->study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &machine->study->dialogues.items[d];
        size_t next = machine->step_count + 1;
        if (next < dialogue->exchanges.count && dialogue->exchanges.items[next].request.is_opening)
            return true;
    }
    return false;
}

/* Whether another opening may follow this one. */
static bool stays_at_start(const struct nm_study *study, const struct nm_request_kind *kind)
{
    for (size_t i = 0; i + 1 < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        if (exchange->kind == kind && study->requests.items[i + 1] == exchange + 1 &&
            exchange[1].request.is_opening)
            return true;
    }
    return kind->starts_tls;
}

/* Sessions open in several ways. One that was captured late starts with any request. */
static void write_openings(const struct nm_study *study, struct nm_buffer *out)
{
    struct nm_map written = { 0 };
    nm_buffer_add_text(out, "\nstates {\n");
    for (size_t d = 0; d < study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &study->dialogues.items[d];
        bool stays = true;
        for (size_t i = 1; i < dialogue->exchanges.count && stays; i++) {
            const struct nm_request_kind *kind = dialogue->exchanges.items[i].kind;
            stays = kind != NULL && is_opening(kind) && stays_at_start(study, kind);
            if (kind != NULL && nm_map_add(&written, (uintptr_t)kind))
                nm_buffer_printf(out, "    start%s on %s\n", stays ? "" : " -> opened", kind->name);
        }
    }
    for (size_t i = 0; i < study->kinds.count; i++)
        if (!is_opening(study->kinds.items[i]))
            nm_buffer_printf(out, "    opened on %s\n", study->kinds.items[i]->name);
    nm_buffer_add_text(out, "    captive start\n}\n");
    nm_map_free(&written);
}

void nm_write_states(const struct nm_study *study, struct nm_buffer *out)
{
    struct machine machine = { .study = study, .out = out };
    for (const struct nm_request_kind *kind;
         machine.step_count < MOST_STEPS && study->kinds.count > 1 && (kind = next_step(&machine));)
        machine.steps[machine.step_count++] = kind;
    if (has_other_openings(&machine)) {
        write_openings(study, out);
        return;
    }
    bool has_block = false;
    for (size_t i = 0; i < study->kinds.count; i++)
        has_block |= study->kinds.items[i]->block != NULL;
    if (machine.step_count == 0 && !has_block)
        return;

    nm_buffer_add_text(out, "\nstates {\n");
    for (size_t i = 0; i < machine.step_count; i++)
        write_move(&machine, i, "after", machine.steps[i]);
    write_last_state(&machine);
    for (size_t i = 0; i < machine.step_count && is_opening(machine.steps[i]); i++) {
        nm_buffer_add_text(out, "    captive ");
        write_state(&machine, i);
        nm_buffer_add_byte(out, '\n');
    }
    nm_buffer_add_text(out, "}\n");
}
