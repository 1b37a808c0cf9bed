/* From a listing to a graph:
 *   1. collect the jumps, direct and through tables;
 *   2. give each cold part to the function that jumps to it;
 *   3. mark the instructions that start a block;
 *   4. cut the blocks, passing over padding and whatever nothing leads to;
 *   5. join them. */
#include "cover/binary/graph.h"

#include "cover/binary/search.h"
#include "cover/binary/unwind.h"
#include "cover/binary/x86_switch.h"

/* Between two instructions of sound routines. */
struct jump {
    size_t from, to;
    size_t from_routine, to_routine;
};

/* An indirect jump with no table. */
struct unresolved {
    size_t routine, instruction;
};

struct builder {
    struct nm_listing listing;
    struct nm_graph *graph;
    NM_ARRAY(struct jump) jumps; /* by origin */
    NM_ARRAY(struct unresolved) unresolved;
    size_t case_budget; /* keeps the work linear where many jumps share a large table */
    size_t *owner;      /* for each routine: itself, or the one that it is a part of */
    uint32_t *function; /* for each routine that owns itself */
    bool *starts_block; /* for each instruction */
    uint32_t *block;    /* for each instruction: its block's index plus one, or 0 */
};

static void add_jump(struct builder *builder, size_t routine, size_t from, uint64_t target)
{
    const struct nm_listing *listing = &builder->listing;
    const struct nm_routine *holder = nm_listing_routine(listing, target);
    size_t to = holder != NULL && holder->sound ? nm_listing_instruction(listing, holder, target)
                                                : NM_NOT_FOUND;
    if (to == NM_NOT_FOUND)
        return;
    builder->starts_block[to] = true;
    if (listing->routines.items[routine].sound)
        NM_PUSH(builder->jumps,
                (struct jump){ from, to, routine, (size_t)(holder - listing->routines.items) });
}

static void add_cases(struct builder *builder, size_t routine, size_t jump)
{
    const struct nm_listing *listing = &builder->listing;
    struct nm_jump_table table;
    if (builder->case_budget < NM_MAX_CASES ||
        !nm_switch_find(listing, &listing->routines.items[routine], jump, &table)) {
        NM_PUSH(builder->unresolved, (struct unresolved){ routine, jump });
        return;
    }
    builder->case_budget -= table.count;
    for (size_t i = 0; i < table.count; i++)
        add_jump(builder, routine, jump, nm_switch_target(listing->binary, &table, i));
    table.block = (uint32_t)jump; /* until there are blocks */
    NM_PUSH(builder->graph->tables, table);
}

static void mark_landing_pad(void *context, uint64_t address)
{
    struct builder *builder = context;
    const struct nm_routine *holder = nm_listing_routine(&builder->listing, address);
    size_t pad =
        holder != NULL ? nm_listing_instruction(&builder->listing, holder, address) : NM_NOT_FOUND;
    if (pad != NM_NOT_FOUND)
        builder->starts_block[pad] = true;
}

static void collect_jumps(struct builder *builder)
{
    const struct nm_listing *listing = &builder->listing;
    for (size_t r = 0; r < listing->routines.count; r++) {
        const struct nm_routine *routine = &listing->routines.items[r];
        nm_unwind_landing_pads(listing->binary, &routine->extent, mark_landing_pad, builder);
        for (size_t i = routine->first; i < routine->end; i++) {
            const struct nm_instruction *instruction = &listing->instructions.items[i];
            if (instruction->shape.flow == NM_FLOW_INDIRECT)
                add_cases(builder, r, i);
            else if (instruction->shape.reference == NM_REFERENCE_CODE)
                add_jump(builder, r, i, instruction->target);
        }
    }
}

/* Calls, and calls that never return, are among the jumps only to mark where they land. */
static bool is_local(const struct builder *builder, const struct jump *jump)
{
    enum nm_control_flow flow = builder->listing.instructions.items[jump->from].shape.flow;
    return flow != NM_FLOW_CALL && flow != NM_FLOW_STOP;
}

static bool is_marked_cold(const struct nm_code_range *extent)
{
    return extent->name != NULL ? strstr(extent->name, ".cold") != NULL : extent->starts_mid_frame;
}

static void find_owners(struct builder *builder)
{
    const struct nm_listing *listing = &builder->listing;
    const struct nm_routine *routines = listing->routines.items;
    for (size_t r = 0; r < listing->routines.count; r++)
        builder->owner[r] = r;
    bool *owns = nm_alloc(listing->routines.count, sizeof *owns);
    for (size_t i = 0; i < builder->jumps.count; i++) {
        const struct jump *jump = &builder->jumps.items[i];
        size_t whole = jump->from_routine, part = jump->to_routine;
        if (part == whole || routines[part].called || !is_local(builder, jump) || owns[part] ||
            builder->owner[part] != part || builder->owner[whole] != whole ||
            is_marked_cold(&routines[whole].extent))
            continue;
        /* The cold part of a function with no frame has no mark once it is stripped. But a tail
         * call is seldom conditional. */
        bool conditional = listing->instructions.items[jump->from].shape.flow == NM_FLOW_BRANCH;
        if (is_marked_cold(&routines[part].extent) ||
            (conditional && routines[part].extent.name == NULL &&
             jump->to == routines[part].first)) {
            builder->owner[part] = whole;
            owns[whole] = true;
        }
    }
    free(owns);
}

/* Whether code that no known jump leads to may still run: as a case that we did not find, or as
 * an exception's handler. Elsewhere such bytes could be data. */
static bool has_hidden_entries(const struct nm_listing *listing, const struct nm_routine *routine)
{
    for (size_t i = routine->first; i < routine->end; i++) {
        const struct nm_x86_shape *shape = &listing->instructions.items[i].shape;
        if (shape->flow == NM_FLOW_INDIRECT && shape->reference != NM_REFERENCE_MEMORY)
            return true;
    }
    return routine->extent.has_handlers;
}

static bool runs_on(enum nm_control_flow flow)
{
    return flow == NM_FLOW_NEXT || flow == NM_FLOW_CALL || flow == NM_FLOW_BRANCH;
}

struct labelling {
    struct builder *builder;
    const bool *jumps_anywhere;
};

static void mark_label(void *context, uint64_t address)
{
    struct builder *builder = ((struct labelling *)context)->builder;
    const bool *jumps_anywhere = ((struct labelling *)context)->jumps_anywhere;
    const struct nm_listing *listing = &builder->listing;
    const struct nm_routine *routine = nm_listing_routine(listing, address);
    if (routine == NULL || !jumps_anywhere[builder->owner[routine - listing->routines.items]])
        return;
    size_t instruction = nm_listing_instruction(listing, routine, address);
    if (instruction != NM_NOT_FOUND)
        builder->starts_block[instruction] = true;
}

/* The labels of a computed goto are among the words of the data, or of its relocations. */
static void mark_labels(struct builder *builder)
{
    const struct nm_listing *listing = &builder->listing;
    bool *jumps_anywhere = nm_alloc(listing->routines.count, sizeof *jumps_anywhere);
    for (size_t i = 0; i < builder->unresolved.count; i++)
        jumps_anywhere[builder->owner[builder->unresolved.items[i].routine]] = true;
    nm_binary_each_pointer(listing->binary, mark_label,
                           &(struct labelling){ builder, jumps_anywhere });
    free(jumps_anywhere);
}

static void cut_blocks(struct builder *builder, const struct nm_routine *routine, uint32_t function)
{
    struct nm_graph *graph = builder->graph;
    bool hidden_entries = has_hidden_entries(&builder->listing, routine);
    bool reached = true, open = false;
    for (size_t i = routine->first; i < routine->end; i++) {
        const struct nm_instruction *instruction = &builder->listing.instructions.items[i];
        const struct nm_x86_shape *shape = &instruction->shape;
        reached |= builder->starts_block[i] || (hidden_entries && shape->role != NM_ROLE_PADDING);
        if (!reached)
            continue;
        if (!open || builder->starts_block[i]) {
            uint8_t byte = nm_binary_bytes(builder->listing.binary, instruction->address).bytes[0];
            if (byte == NM_X86_BREAKPOINT) {
                reached = open = false;
                continue;
            }
            NM_PUSH(graph->blocks, (struct nm_block){ .address = instruction->address,
                                                      .function = function,
                                                      .first_byte = byte });
        }
        struct nm_block *block = &graph->blocks.items[graph->blocks.count - 1];
        block->size += shape->size;
        block->last_size = shape->size;
        block->flow = shape->flow;
        builder->block[i] = (uint32_t)graph->blocks.count;
        open = shape->flow == NM_FLOW_NEXT || shape->flow == NM_FLOW_CALL;
        reached = runs_on(shape->flow);
    }
}

static bool is_usable(const struct nm_listing *listing, const struct nm_routine *routine)
{
    return routine->sound &&
           nm_binary_bytes(listing->binary, routine->extent.address).bytes[0] != NM_X86_BREAKPOINT;
}

static void add_functions(struct builder *builder)
{
    const struct nm_listing *listing = &builder->listing;
    struct nm_graph *graph = builder->graph;
    for (size_t r = 0; r < listing->routines.count; r++) {
        const struct nm_routine *routine = &listing->routines.items[r];
        if (builder->owner[r] != r)
            continue;
        builder->function[r] = (uint32_t)graph->functions.count;
        if (is_usable(listing, routine))
            NM_PUSH(graph->functions,
                    (struct nm_function){ routine->extent.address, routine->extent.name });
        else
            graph->functions_left_out++;
    }
    for (size_t r = 0; r < listing->routines.count; r++) {
        size_t owner = builder->owner[r];
        if (!is_usable(listing, &listing->routines.items[owner]))
            continue;
        if (owner == r)
            graph->functions.items[builder->function[r]].entry = (uint32_t)graph->blocks.count;
        cut_blocks(builder, &listing->routines.items[r], builder->function[owner]);
    }
}

/* last_from holds, for each block, the latest block to be joined to it, plus one. */
static void add_edge(struct nm_graph *graph, uint32_t *last_from, uint32_t from, uint32_t to)
{
    if (graph->blocks.items[from].function != graph->blocks.items[to].function ||
        last_from[to] == from + 1)
        return;
    last_from[to] = from + 1;
    NM_PUSH(graph->edges, (struct nm_edge){ from, to });
    graph->blocks.items[from].edge_count++;
}

static void add_edges(struct builder *builder)
{
    struct nm_graph *graph = builder->graph;
    uint32_t *last_from = nm_alloc(graph->blocks.count, sizeof *last_from);
    size_t next = 0;
    for (uint32_t b = 0; b < graph->blocks.count; b++) {
        struct nm_block *block = &graph->blocks.items[b];
        block->first_edge = (uint32_t)graph->edges.count;
        if (runs_on(block->flow) && b + 1 < graph->blocks.count &&
            block[1].address == block->address + block->size)
            add_edge(graph, last_from, b, b + 1);
        for (; next < builder->jumps.count; next++) {
            const struct jump *jump = &builder->jumps.items[next];
            uint32_t from = builder->block[jump->from], to = builder->block[jump->to];
            if (from > b + 1)
                break;
            if (from != 0 && to != 0 && is_local(builder, jump))
                add_edge(graph, last_from, b, to - 1);
        }
    }
    free(last_from);
}

static void place_tables(struct builder *builder)
{
    struct nm_graph *graph = builder->graph;
    size_t kept = 0;
    for (size_t i = 0; i < graph->tables.count; i++) {
        struct nm_jump_table table = graph->tables.items[i];
        if (builder->block[table.block] == 0)
            continue;
        table.block = builder->block[table.block] - 1;
        graph->tables.items[kept++] = table;
    }
    graph->tables.count = kept;
}

static void note_unknown_jumps(struct builder *builder)
{
    const struct nm_listing *listing = &builder->listing;
    struct nm_graph *graph = builder->graph;
    for (size_t i = 0; i < builder->unresolved.count; i++) {
        struct unresolved jump = builder->unresolved.items[i];
        uint32_t block = builder->block[jump.instruction];
        if (block != 0 && nm_switch_may_be_missed(listing, &listing->routines.items[jump.routine],
                                                  jump.instruction))
            graph->functions.items[graph->blocks.items[block - 1].function].has_unknown_jump = true;
    }
}

enum nm_status nm_graph_build(const struct nm_binary *binary, struct nm_graph *out,
                              struct nm_error *err)
{
    *out = (struct nm_graph){ 0 };
    struct builder builder = { .graph = out, .case_budget = binary->image.size + NM_MAX_CASES };
    NM_TRY(nm_listing_make(binary, &builder.listing, err));
    builder.owner = nm_alloc(builder.listing.routines.count, sizeof *builder.owner);
    builder.function = nm_alloc(builder.listing.routines.count, sizeof *builder.function);
    builder.starts_block = nm_alloc(builder.listing.instructions.count, sizeof(bool));
    builder.block = nm_alloc(builder.listing.instructions.count, sizeof *builder.block);

    collect_jumps(&builder);
    find_owners(&builder);
    mark_labels(&builder);
    add_functions(&builder);
    add_edges(&builder);
    place_tables(&builder);
    note_unknown_jumps(&builder);

    free(builder.block);
    free(builder.starts_block);
    free(builder.function);
    free(builder.owner);
    free(builder.unresolved.items);
    free(builder.jumps.items);
    nm_listing_free(&builder.listing);
    return NM_OK;
}

void nm_graph_free(struct nm_graph *graph)
{
    free(graph->functions.items);
    free(graph->blocks.items);
    free(graph->edges.items);
    free(graph->tables.items);
    *graph = (struct nm_graph){ 0 };
}

size_t nm_graph_block_at(const struct nm_graph *graph, uint64_t address)
{
    const struct nm_block *blocks = graph->blocks.items;
    size_t i;
    NM_FIRST_WHERE(i, 0, graph->blocks.count, blocks[i].address > address);
    return i > 0 && address - blocks[i - 1].address < blocks[i - 1].size ? i - 1 : NM_NOT_FOUND;
}

size_t nm_graph_edge_to(const struct nm_graph *graph, size_t block, uint64_t address)
{
    const struct nm_block *from = &graph->blocks.items[block];
    for (size_t i = from->first_edge; i < from->first_edge + from->edge_count; i++)
        if (graph->blocks.items[graph->edges.items[i].to].address == address)
            return i;
    return NM_NOT_FOUND;
}
