#include "cover/meter/probes.h"

#include "cover/binary/x86_decode.h"

#include <elf.h>
#include <unistd.h>

/* A step costs as much as thousands of instructions, so a hot place cannot be stepped for ever. */
enum { MAX_STEPS = 1000 };

bool nm_memory_read(int memory, uint64_t address, void *out, size_t size)
{
    return pread(memory, out, size, (off_t)address) == (ssize_t)size;
}

bool nm_memory_write(int memory, uint64_t address, struct nm_span bytes)
{
    return pwrite(memory, bytes.bytes, bytes.size, (off_t)address) == (ssize_t)bytes.size;
}

bool nm_memory_write_byte(int memory, uint64_t address, uint8_t byte)
{
    return nm_memory_write(memory, address, nm_span_of(&byte, 1));
}

enum nm_status nm_probes_new(const char *path, const struct nm_module *module,
                             struct nm_probes **out, struct nm_error *err)
{
    const struct nm_graph *graph = &module->graph;
    struct nm_detours detours;
    NM_TRY(nm_detours_plan(module->binary, graph, NULL, &detours, err));
    *out = nm_alloc(1, sizeof **out);
    **out = (struct nm_probes){
        .tally = { path, module, nm_alloc(graph->blocks.count, sizeof(bool)),
                   nm_alloc(graph->edges.count, sizeof(bool)) },
        .detours = detours,
        .called = nm_alloc(graph->blocks.count, sizeof(bool)),
        .steps = nm_alloc(graph->blocks.count, sizeof(uint16_t)),
        .first_byte = nm_alloc(graph->blocks.count, 1),
    };
    return NM_OK;
}

void nm_probes_free(struct nm_probes *probes)
{
    nm_detours_free(&probes->detours);
    free(probes->tally.reached);
    free(probes->tally.taken);
    free(probes->called);
    free(probes->steps);
    free(probes->first_byte);
    free(probes);
}

static uint64_t last_instruction(const struct nm_block *block)
{
    return block->address + block->size - block->last_size;
}

static bool has_exit_breakpoint(const struct nm_probes *probes, size_t block)
{
    enum nm_exit_method method = probes->detours.methods[block];
    return method != NM_EXIT_NONE && method != NM_EXIT_AREA;
}

/* An edge from the block has not been seen, and we still look for it. */
static bool is_watched(const struct nm_probes *probes, size_t index)
{
    const struct nm_block *block = &probes->tally.module->graph.blocks.items[index];
    for (size_t i = 0; probes->steps[index] < MAX_STEPS && i < block->edge_count; i++)
        if (!probes->tally.taken[block->first_edge + i])
            return true;
    return false;
}

static void ask_for_step(struct nm_probes *probes, size_t index, struct nm_trap_action *action)
{
    if (++probes->steps[index] == MAX_STEPS)
        probes->tally.abandoned++;
    action->needed_here = true;
}

static void plant_breakpoints(struct nm_probes *probes, const struct nm_segment *segment,
                              uint8_t *copy)
{
    const struct nm_graph *graph = &probes->tally.module->graph;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct nm_block *block = &graph->blocks.items[i];
        uint64_t at = block->address - segment->address;
        if (at >= segment->size || block->size > segment->size - at)
            continue;
        probes->first_byte[i] = copy[at];
        if (!probes->tally.reached[i])
            copy[at] = NM_X86_BREAKPOINT;
        if (has_exit_breakpoint(probes, i) && is_watched(probes, i))
            copy[last_instruction(block) - segment->address] = NM_X86_BREAKPOINT;
    }
}

/* The area's address is kept in the unused end of the ELF magic, where forks inherit it. */
static uint64_t mark_of(const struct nm_placement *placement)
{
    return placement->bias + placement->probes->tally.module->binary->low + EI_NIDENT -
           sizeof placement->area;
}

bool nm_probes_install(const struct nm_placement *placement, int memory)
{
    struct nm_probes *probes = placement->probes;
    const struct nm_detours *detours = &probes->detours;
    const struct nm_binary *binary = probes->tally.module->binary;
    uint64_t area_at = placement->area - placement->bias;
    struct nm_buffer copy = { 0 };
    nm_detours_link_area(detours, area_at, &copy);
    for (size_t i = 0; i < detours->traps.count; i++)
        if (!probes->tally.taken[detours->traps.items[i].edge])
            copy.bytes[detours->traps.items[i].offset] = NM_X86_BREAKPOINT;
    bool written = nm_memory_write(memory, placement->area, nm_buffer_span(&copy));

    for (size_t i = 0; written && i < binary->segments.count; i++) {
        const struct nm_segment *segment = &binary->segments.items[i];
        nm_buffer_clear(&copy);
        nm_buffer_add(&copy, nm_span_slice(binary->image, segment->offset, segment->size));
        bool patched = nm_detours_patch(detours, area_at, segment, copy.bytes);
        if (segment->executable)
            plant_breakpoints(probes, segment, copy.bytes);
        if (patched || segment->executable)
            written =
                nm_memory_write(memory, placement->bias + segment->address, nm_buffer_span(&copy));
    }
    nm_buffer_free(&copy);
    return written && nm_memory_write(memory, mark_of(placement),
                                      nm_span_of(&placement->area, sizeof placement->area));
}

uint64_t nm_probes_find_area(const struct nm_placement *placement, int memory)
{
    const struct nm_binary *binary = placement->probes->tally.module->binary;
    struct nm_span original = nm_binary_bytes(binary, mark_of(placement) - placement->bias);
    uint64_t area;
    if (!nm_memory_read(memory, mark_of(placement), &area, sizeof area) ||
        nm_span_starts_with(original, nm_span_of(&area, sizeof area)))
        return 0;
    return area;
}

/* The block before this one ends in a call that has been made, but never seen to return. */
static bool awaits_return(const struct nm_probes *probes, size_t index)
{
    return index > 0 && probes->called[index - 1] && is_watched(probes, index - 1);
}

static void fired_at_start(struct nm_probes *probes, size_t index, int memory,
                           const struct nm_stopped *task, struct nm_trap_action *action)
{
    const struct nm_block *blocks = probes->tally.module->graph.blocks.items;
    uint64_t came_by;
    if (awaits_return(probes, index) &&
        nm_memory_read(memory, nm_stopped_spent_return_slot(task), &came_by, sizeof came_by) &&
        came_by == nm_stopped_breakpoint(task))
        probes->tally.taken[blocks[index - 1].first_edge] = true;
    probes->tally.reached[index] = true;
    action->byte = probes->first_byte[index];
    if (awaits_return(probes, index))
        ask_for_step(probes, index - 1, action);
}

static void fired_at_exit(const struct nm_placement *placement, size_t index, int memory,
                          struct nm_trap_action *action)
{
    struct nm_probes *probes = placement->probes;
    const struct nm_module *module = probes->tally.module;
    const struct nm_block *block = &module->graph.blocks.items[index];
    enum nm_exit_method method = probes->detours.methods[index];
    action->byte = nm_binary_bytes(module->binary, last_instruction(block)).bytes[0];
    if (method == NM_EXIT_ONCE)
        probes->tally.taken[block->first_edge] = true;
    action->needed_later = is_watched(probes, index);
    if (action->needed_later && method == NM_EXIT_STEP)
        ask_for_step(probes, index, action);
    if (action->needed_later && method == NM_EXIT_RETURN) {
        probes->called[index] = true;
        nm_memory_write_byte(memory, placement->bias + block[1].address, NM_X86_BREAKPOINT);
    }
}

bool nm_probes_fired(const struct nm_placement *placement, int memory,
                     const struct nm_stopped *task, struct nm_trap_action *out)
{
    struct nm_probes *probes = placement->probes;
    const struct nm_graph *graph = &probes->tally.module->graph;
    *out = (struct nm_trap_action){ .byte = NM_X86_NOP };
    if (placement->area == 0)
        return false;
    size_t trap =
        nm_detours_trap_at(&probes->detours, nm_stopped_breakpoint(task) - placement->area);
    if (trap != NM_NOT_FOUND) {
        probes->tally.taken[probes->detours.traps.items[trap].edge] = true;
        return true;
    }
    uint64_t address = nm_stopped_breakpoint(task) - placement->bias;
    size_t index = nm_graph_block_at(graph, address);
    if (index == NM_NOT_FOUND)
        return false;
    const struct nm_block *block = &graph->blocks.items[index];
    bool at_start = address == block->address;
    bool at_exit = address == last_instruction(block) && has_exit_breakpoint(probes, index);
    if (at_start)
        fired_at_start(probes, index, memory, task, out);
    if (at_exit)
        fired_at_exit(placement, index, memory, out);
    return at_start || at_exit;
}

void nm_probes_stepped(const struct nm_placement *placement, uint64_t from, uint64_t to)
{
    struct nm_probes *probes = placement->probes;
    const struct nm_graph *graph = &probes->tally.module->graph;
    size_t index = nm_graph_block_at(graph, from - placement->bias);
    if (index == NM_NOT_FOUND || probes->detours.methods[index] != NM_EXIT_STEP ||
        from - placement->bias != last_instruction(&graph->blocks.items[index]))
        return;
    size_t edge = nm_graph_edge_to(graph, index, to - placement->bias);
    if (edge != NM_NOT_FOUND)
        probes->tally.taken[edge] = true;
}
