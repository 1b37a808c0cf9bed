#include "cover/detour/x86_detours.h"

#include "cover/binary/search.h"
#include "cover/binary/x86_switch.h"

enum {
    JUMP = 0xe9,
    JUMP_SIZE = 5,
    SHORT_JUMP = 0xeb,
    SHORT_JUMP_SIZE = 2,
    SHORT_BRANCH = 0x70, /* plus the condition */
    LONG_BRANCH = 0x80,  /* likewise, after 0x0f */
    NEIGHBOURS = 64,     /* the most blocks that a short jump can pass */
};

/* Bytes that nothing runs any more. */
struct hole {
    uint64_t address, end;
};

struct planner {
    const struct nm_binary *binary;
    const struct nm_graph *graph;
    const struct nm_wishes *wishes;
    struct nm_detours *plan;
    struct nm_decoder decoder;
    bool *unmovable;                      /* for each function */
    bool *evicted;                        /* for each block */
    struct hole *holes;                   /* for each block: one inside it, and one after it */
    NM_ARRAY(struct nm_instruction) code; /* of the block last read */
};

/* Some of the instructions in `code`. */
struct stretch {
    size_t first, end;
    uint64_t address, size;
};

static void read_block(struct planner *planner, size_t index)
{
    const struct nm_block *block = &planner->graph->blocks.items[index];
    struct nm_span bytes = nm_binary_bytes(planner->binary, block->address);
    struct nm_instruction instruction;
    planner->code.count = 0;
    for (size_t at = 0;
         at < block->size && nm_decode(&planner->decoder, nm_span_slice(bytes, at, SIZE_MAX),
                                       (uint32_t)(block->address + at), &instruction);
         at += instruction.shape.size)
        NM_PUSH(planner->code, instruction);
}

/* Padding and endbr64 may come just before a place that is entered in ways that we cannot see. */
static bool is_movable(const struct nm_x86_shape *shape)
{
    return shape->flow == NM_FLOW_NEXT && shape->role != NM_ROLE_PADDING &&
           shape->role != NM_ROLE_LANDING && shape->role != NM_ROLE_SYSCALL;
}

/* Grows the instructions from first to end backwards, as far as they can be moved. */
static struct stretch widen(const struct planner *planner, size_t first, size_t end)
{
    const struct nm_instruction *code = planner->code.items;
    while (first > 0 && is_movable(&code[first - 1].shape))
        first--;
    return (struct stretch){ first, end, code[first].address,
                             code[end - 1].address + code[end - 1].shape.size -
                                 code[first].address };
}

static void add_to_word(uint8_t *at, uint64_t amount)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    word += (uint32_t)amount;
    memcpy(at, &word, sizeof word);
}

/* What is added to the area next stands for that place. */
static void note_move(struct nm_detours *plan, uint64_t origin, uint64_t size, uint32_t pushed)
{
    NM_PUSH(plan->moves, (struct nm_move){ (uint32_t)plan->area.size, (uint32_t)origin,
                                           (uint32_t)size, pushed });
}

static void emit_copy(struct planner *planner, size_t first, size_t end)
{
    struct nm_detours *plan = planner->plan;
    for (size_t i = first; i < end; i++) {
        const struct nm_instruction *instruction = &planner->code.items[i];
        struct nm_span bytes = nm_binary_bytes(planner->binary, instruction->address);
        size_t at = plan->area.size;
        nm_buffer_add(&plan->area, nm_span_slice(bytes, 0, instruction->shape.size));
        if (instruction->shape.reference == NM_REFERENCE_ADDRESS ||
            instruction->shape.reference == NM_REFERENCE_MEMORY) {
            size_t distance_at = at + instruction->shape.target_at;
            add_to_word(plan->area.bytes + distance_at, instruction->address - at);
            NM_PUSH(plan->outward, (uint32_t)distance_at);
        }
    }
}

static void emit_distance(struct nm_detours *plan, uint64_t target)
{
    NM_PUSH(plan->outward, (uint32_t)plan->area.size);
    nm_buffer_add_little_endian(&plan->area, 4, target - (plan->area.size + 4));
}

static void emit_jump(struct nm_detours *plan, uint64_t target)
{
    nm_buffer_add_byte(&plan->area, JUMP);
    emit_distance(plan, target);
}

/* An instruction that ends with the distance to the newest counter. */
static void emit_counter_access(struct nm_detours *plan, struct nm_span opcode)
{
    nm_buffer_add(&plan->area, opcode);
    nm_buffer_add_little_endian(&plan->area, 4,
                                0 - 2 * plan->counter_switches.count - (plan->area.size + 4));
}

/* The flags may be live, and so may the red zone below the stack pointer. */
static void emit_counter(struct nm_detours *plan, uint64_t target)
{
    enum { RED_ZONE = 128, WORD = 8 };
    nm_buffer_add_byte(&plan->area, SHORT_JUMP);
    NM_PUSH(plan->counter_switches, (uint32_t)plan->area.size);
    nm_buffer_add_byte(&plan->area, NM_COUNTER_ON);
    nm_buffer_add(&plan->area, NM_SPAN("\x48\x8d\x64\x24\x80")); /* lea -128(%rsp), %rsp */
    note_move(plan, target, 0, RED_ZONE);
    nm_buffer_add(&plan->area, NM_SPAN("\x51")); /* push %rcx */
    note_move(plan, target, 0, RED_ZONE + WORD);
    emit_counter_access(plan, NM_SPAN("\x0f\xb7\x0d"));  /* movzwl counter, %ecx */
    nm_buffer_add(&plan->area, NM_SPAN("\x8d\x49\x01")); /* lea 1(%rcx), %ecx */
    emit_counter_access(plan, NM_SPAN("\x66\x89\x0d"));  /* mov %cx, counter */
    nm_buffer_add(&plan->area, NM_SPAN("\x59"));         /* pop %rcx */
    note_move(plan, target, 0, RED_ZONE);
    nm_buffer_add(&plan->area, NM_SPAN("\x48\x8d\xa4\x24\x80\0\0\0")); /* lea 128(%rsp), %rsp */
    note_move(plan, target, 0, 0);
}

static unsigned wish_for(const struct planner *planner, size_t edge)
{
    if (edge == NM_NOT_FOUND)
        return 0;
    return planner->wishes != NULL ? planner->wishes->edges[edge] : NM_WISH_TRAP;
}

static void emit_way_out(struct planner *planner, size_t block, uint64_t target)
{
    struct nm_detours *plan = planner->plan;
    size_t edge = nm_graph_edge_to(planner->graph, block, target);
    note_move(plan, target, 0, 0);
    if (wish_for(planner, edge) & NM_WISH_TRAP) {
        NM_PUSH(plan->traps, (struct nm_edge_trap){ (uint32_t)plan->area.size, (uint32_t)edge });
        nm_buffer_add_byte(&plan->area, NM_X86_NOP);
    }
    if (wish_for(planner, edge) & NM_WISH_COUNT)
        emit_counter(plan, target);
    emit_jump(plan, target);
}

/* Sends what reaches the address to whatever is added to the area next. */
static void divert(struct nm_detours *plan, uint64_t address)
{
    NM_PUSH(plan->patches, (struct nm_patch){ address, NM_PATCH_JUMP, plan->area.size });
}

/* The condition of the block's last instruction, or -1 where that is no plain branch. */
static int condition_of(const struct planner *planner)
{
    const struct nm_instruction *branch = &planner->code.items[planner->code.count - 1];
    const uint8_t *bytes = nm_binary_bytes(planner->binary, branch->address).bytes;
    if (branch->shape.size == 2 && (bytes[0] & 0xf0) == SHORT_BRANCH)
        return bytes[0] & 0x0f;
    if (branch->shape.size == 6 && bytes[0] == 0x0f && (bytes[1] & 0xf0) == LONG_BRANCH)
        return bytes[1] & 0x0f;
    return -1;
}

static void emit_branch(struct planner *planner, size_t block, uint64_t next, uint64_t target)
{
    struct nm_buffer *area = &planner->plan->area;
    nm_buffer_add_byte(area, 0x0f);
    nm_buffer_add_byte(area, (uint8_t)(LONG_BRANCH + condition_of(planner)));
    if (wish_for(planner, nm_graph_edge_to(planner->graph, block, target)) == 0) {
        emit_distance(planner->plan, target);
        emit_way_out(planner, block, next);
        return;
    }
    nm_buffer_add_little_endian(area, 4, 0);
    size_t branch_end = area->size;
    emit_way_out(planner, block, next);
    add_to_word(area->bytes + branch_end - 4, area->size - branch_end);
    emit_way_out(planner, block, target);
}

static void emit_tail(struct planner *planner, size_t block, struct stretch tail)
{
    const struct nm_instruction *last = &planner->code.items[tail.end - 1];
    enum nm_control_flow flow = last->shape.flow;
    uint64_t next = tail.address + tail.size;
    note_move(planner->plan, tail.address, tail.size, 0);
    emit_copy(planner, tail.first, flow == NM_FLOW_NEXT ? tail.end : tail.end - 1);
    if (flow == NM_FLOW_BRANCH) {
        emit_branch(planner, block, next, last->target);
    } else {
        if (flow == NM_FLOW_JUMP) /* takes the jump's place, for a thread that is sent there */
            nm_buffer_add_byte(&planner->plan->area, NM_X86_NOP);
        emit_way_out(planner, block, flow == NM_FLOW_JUMP ? last->target : next);
    }
    planner->plan->methods[block] = NM_EXIT_AREA;
}

static bool wants_detour(const struct planner *planner, size_t index)
{
    const struct nm_block *block = &planner->graph->blocks.items[index];
    if (planner->wishes == NULL)
        return block->flow == NM_FLOW_BRANCH;
    if (block->flow != NM_FLOW_BRANCH && block->flow != NM_FLOW_JUMP && block->flow != NM_FLOW_NEXT)
        return false;
    for (size_t i = 0; i < block->edge_count; i++)
        if (planner->wishes->edges[block->first_edge + i] != 0)
            return true;
    return false;
}

/* Reads a block that wants a detour, can have one, and has none yet. False for any other. */
static bool read_tail(struct planner *planner, size_t index, struct stretch *tail)
{
    const struct nm_block *block = &planner->graph->blocks.items[index];
    enum nm_exit_method method = planner->plan->methods[index];
    if (method == NM_EXIT_NONE || method == NM_EXIT_AREA || planner->unmovable[block->function] ||
        !wants_detour(planner, index))
        return false;
    read_block(planner, index);
    *tail = widen(planner, planner->code.count - 1, planner->code.count);
    const struct nm_x86_shape *last = &planner->code.items[tail->end - 1].shape;
    if (block->flow == NM_FLOW_BRANCH)
        return condition_of(planner) >= 0;
    return tail->size >= SHORT_JUMP_SIZE &&
           (block->flow == NM_FLOW_JUMP || is_movable(last) || last->role == NM_ROLE_PADDING);
}

static void plan_long_tail(struct planner *planner, size_t block)
{
    struct stretch tail;
    if (!read_tail(planner, block, &tail) || tail.size < JUMP_SIZE)
        return;
    divert(planner->plan, tail.address);
    emit_tail(planner, block, tail);
    planner->holes[2 * block] = (struct hole){ tail.address + JUMP_SIZE, tail.address + tail.size };
}

static void note_padding(struct planner *planner, size_t index)
{
    const struct nm_block *block = &planner->graph->blocks.items[index];
    /* A stop as long as a jump is a call, and we only infer that it never returns. */
    bool surely_ends = block->flow == NM_FLOW_JUMP ||
                       (block->flow == NM_FLOW_STOP && block->last_size < JUMP_SIZE);
    if (!surely_ends || planner->unmovable[block->function] ||
        index + 1 == planner->graph->blocks.count)
        return;
    uint64_t start = block->address + block->size, at = start;
    struct nm_instruction padding;
    while (at < block[1].address &&
           nm_decode(&planner->decoder, nm_binary_bytes(planner->binary, at), (uint32_t)at,
                     &padding) &&
           padding.shape.role == NM_ROLE_PADDING)
        at += padding.shape.size;
    if (at == block[1].address)
        planner->holes[2 * index + 1] = (struct hole){ start, at };
}

static bool is_in_reach(uint64_t from, uint64_t to)
{
    int64_t distance = (int64_t)(to - (from + SHORT_JUMP_SIZE));
    return distance >= INT8_MIN && distance <= INT8_MAX;
}

/* Makes a hole in a block by moving some of its instructions, other than the last, to the area. */
static void evict(struct planner *planner, size_t index, uint64_t near)
{
    const struct nm_block *block = &planner->graph->blocks.items[index];
    if (planner->evicted[index] || planner->unmovable[block->function])
        return;
    read_block(planner, index);
    /* It may need its whole tail for a detour of its own. */
    size_t end = planner->code.count - 1;
    if (wants_detour(planner, index))
        end = widen(planner, end, end + 1).first;
    while (end > 0) {
        if (!is_movable(&planner->code.items[end - 1].shape)) {
            end--;
            continue;
        }
        struct stretch run = widen(planner, end - 1, end);
        if (run.size >= 2 * JUMP_SIZE && is_in_reach(near, run.address + JUMP_SIZE)) {
            divert(planner->plan, run.address);
            note_move(planner->plan, run.address, run.size, 0);
            emit_copy(planner, run.first, run.end);
            note_move(planner->plan, run.address + run.size, 0, 0);
            emit_jump(planner->plan, run.address + run.size);
            planner->holes[2 * index] =
                (struct hole){ run.address + JUMP_SIZE, run.address + run.size };
            planner->evicted[index] = true;
            return;
        }
        end = run.first;
    }
}

static bool take_hole(struct hole *hole, uint64_t near, uint64_t *out)
{
    if (hole->end - hole->address < JUMP_SIZE || !is_in_reach(near, hole->address))
        return false;
    *out = hole->address;
    hole->address += JUMP_SIZE;
    return true;
}

static bool find_hole(struct planner *planner, size_t block, uint64_t near, uint64_t *out)
{
    size_t first = block - NM_MIN(block, NEIGHBOURS);
    size_t end = NM_MIN(block + NEIGHBOURS, planner->graph->blocks.count);
    for (size_t i = 2 * first; i < 2 * end; i++)
        if (take_hole(&planner->holes[i], near, out))
            return true;
    for (size_t i = first; i < end; i++) {
        const struct nm_block *other = &planner->graph->blocks.items[i];
        if (other->address > near + INT8_MAX || other->address + other->size + INT8_MAX < near)
            continue;
        evict(planner, i, near);
        if (take_hole(&planner->holes[2 * i], near, out))
            return true;
    }
    return false;
}

/* A tail too short for a jump, as a test after a call is, hops by way of a hole nearby. */
static void plan_short_tail(struct planner *planner, size_t block)
{
    struct stretch tail;
    uint64_t hole;
    if (!read_tail(planner, block, &tail) || !find_hole(planner, block, tail.address, &hole))
        return;
    read_block(planner, block); /* making the hole read others */
    NM_PUSH(planner->plan->patches, (struct nm_patch){ tail.address, NM_PATCH_SHORT_JUMP, hole });
    divert(planner->plan, hole);
    emit_tail(planner, block, tail);
}

static void plan_table(struct planner *planner, const struct nm_jump_table *table)
{
    struct nm_detours *plan = planner->plan;
    struct nm_map ways_out = { 0 }; /* from a case to its place in the area */
    for (size_t i = 0; i < table->count; i++) {
        uint64_t target = nm_switch_target(planner->binary, table, i);
        if (nm_graph_edge_to(planner->graph, table->block, target) == NM_NOT_FOUND)
            continue;
        uint64_t *way_out = nm_map_at(&ways_out, target);
        if (*way_out == 0) {
            *way_out = plan->area.size;
            emit_way_out(planner, table->block, target);
        }
        NM_PUSH(plan->patches,
                (struct nm_patch){ table->address + i * table->entry_size,
                                   table->entry_size == 4 ? NM_PATCH_RELATIVE : NM_PATCH_ABSOLUTE,
                                   *way_out, table->address });
    }
    plan->methods[table->block] = NM_EXIT_AREA;
    nm_map_free(&ways_out);
}

/* A table that several jumps share cannot tell which of them it serves. */
static void plan_tables(struct planner *planner)
{
    const struct nm_graph *graph = planner->graph;
    struct nm_map users = { 0 };
    for (size_t i = 0; i < graph->tables.count; i++)
        ++*nm_map_at(&users, graph->tables.items[i].address);
    for (size_t i = 0; i < graph->tables.count; i++)
        if (*nm_map_at(&users, graph->tables.items[i].address) == 1)
            plan_table(planner, &graph->tables.items[i]);
    nm_map_free(&users);
}

static enum nm_exit_method plain_method(const struct nm_block *block)
{
    if (block->edge_count == 0)
        return NM_EXIT_NONE;
    if (block->flow == NM_FLOW_CALL)
        return NM_EXIT_RETURN;
    return block->flow == NM_FLOW_NEXT || block->flow == NM_FLOW_JUMP ? NM_EXIT_ONCE : NM_EXIT_STEP;
}

enum nm_status nm_detours_plan(const struct nm_binary *binary, const struct nm_graph *graph,
                               const struct nm_wishes *wishes, struct nm_detours *out,
                               struct nm_error *err)
{
    struct planner planner = { .binary = binary, .graph = graph, .wishes = wishes, .plan = out };
    size_t count = graph->blocks.count;
    NM_TRY(nm_decoder_open(&planner.decoder, err));
    *out = (struct nm_detours){ .methods = nm_alloc(count, 1) };
    nm_buffer_add_byte(&out->area, NM_X86_BREAKPOINT);
    planner.unmovable = nm_alloc(graph->functions.count, sizeof *planner.unmovable);
    planner.evicted = nm_alloc(count, sizeof *planner.evicted);
    planner.holes = nm_alloc(2 * count, sizeof *planner.holes);

    for (size_t i = 0; i < graph->functions.count; i++)
        planner.unmovable[i] =
            graph->functions.items[i].has_unknown_jump || (wishes != NULL && wishes->left_alone[i]);
    for (size_t i = 0; i < count; i++) {
        out->methods[i] = (uint8_t)plain_method(&graph->blocks.items[i]);
        plan_long_tail(&planner, i);
        note_padding(&planner, i);
    }
    for (size_t i = 0; i < count; i++)
        plan_short_tail(&planner, i);
    if (wishes == NULL)
        plan_tables(&planner);

    free(planner.code.items);
    free(planner.holes);
    free(planner.evicted);
    free(planner.unmovable);
    nm_decoder_close(&planner.decoder);
    return NM_OK;
}

void nm_detours_free(struct nm_detours *detours)
{
    free(detours->methods);
    nm_buffer_free(&detours->area);
    free(detours->outward.items);
    free(detours->traps.items);
    free(detours->patches.items);
    free(detours->counter_switches.items);
    free(detours->moves.items);
}

void nm_detours_link_area(const struct nm_detours *detours, uint64_t area_at, struct nm_buffer *out)
{
    nm_buffer_clear(out);
    nm_buffer_add(out, nm_buffer_span(&detours->area));
    for (size_t i = 0; i < detours->outward.count; i++)
        add_to_word(out->bytes + detours->outward.items[i], -area_at);
}

static void apply(const struct nm_patch *patch, uint64_t area_at, uint8_t *at)
{
    uint64_t value = area_at + patch->to;
    switch (patch->kind) {
    case NM_PATCH_JUMP:
        value -= patch->address + JUMP_SIZE;
        at[0] = JUMP;
        memcpy(at + 1, &value, 4);
        break;
    case NM_PATCH_SHORT_JUMP:
        at[0] = SHORT_JUMP;
        at[1] = (uint8_t)(patch->to - (patch->address + SHORT_JUMP_SIZE));
        break;
    case NM_PATCH_RELATIVE:
        value -= patch->base;
        memcpy(at, &value, 4);
        break;
    case NM_PATCH_ABSOLUTE:
        memcpy(at, &value, 8);
        break;
    }
}

bool nm_detours_patch(const struct nm_detours *detours, uint64_t area_at,
                      const struct nm_segment *segment, uint8_t *copy)
{
    static const uint8_t sizes[] = { [NM_PATCH_JUMP] = JUMP_SIZE,
                                     [NM_PATCH_SHORT_JUMP] = SHORT_JUMP_SIZE,
                                     [NM_PATCH_RELATIVE] = 4,
                                     [NM_PATCH_ABSOLUTE] = 8 };
    bool changed = false;
    for (size_t i = 0; i < detours->patches.count; i++) {
        const struct nm_patch *patch = &detours->patches.items[i];
        uint64_t at = patch->address - segment->address;
        if (at < segment->size && sizes[patch->kind] <= segment->size - at) {
            apply(patch, area_at, copy + at);
            changed = true;
        }
    }
    return changed;
}

size_t nm_detours_trap_at(const struct nm_detours *detours, uint64_t offset)
{
    const struct nm_edge_trap *traps = detours->traps.items;
    size_t i;
    NM_FIRST_WHERE(i, 0, detours->traps.count, traps[i].offset >= offset);
    return i < detours->traps.count && traps[i].offset == offset ? i : NM_NOT_FOUND;
}
