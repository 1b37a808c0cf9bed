#include "cover/frontier/x86_clues.h"

#include "cover/binary/symbols.h"

#include <capstone/capstone.h>

enum {
    BLOCKS_BEFORE = 4, /* ASan's checks cut one statement into so many */
    LEAST_LITERAL = 2,
    LONGEST_LITERAL = 80,
    ARGUMENTS = 6,
    RESULT = ARGUMENTS,
    SCRATCH_REGISTERS = 9,
};

/* The arguments in their order, the result, two more that a call may spoil, and the rest. */
static const x86_reg registers[][4] = {
    { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
    { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
    { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
    { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
    { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
    { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
    { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
    { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
    { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
    { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
    { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
    { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
    { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
    { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
    { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

/* Where each register's value came from. One that is no result, and has a literal, points to it. */
struct reading {
    struct nm_decoder *decoder;
    const struct nm_callees *callees;
    struct nm_clues values[NM_COUNT(registers) + 1]; /* the last is for any other register */
    struct nm_clues stored; /* lately, on the stack, as code that is not optimised does */
    x86_op_mem stored_at;
    struct nm_clues tested, first_call;
    unsigned last_instruction;
};

struct nm_callees nm_callees_of(const struct nm_module *module)
{
    struct nm_callees callees = { module };
    struct nm_symbols imports = nm_symbols_imports(module->binary);
    for (size_t i = 0; i < imports.count; i++)
        memcpy(nm_map_at(&callees.imports, imports.items[i].address), &imports.items[i].name,
               sizeof(const char *));
    free(imports.items);
    return callees;
}

void nm_callees_free(struct nm_callees *callees)
{
    nm_map_free(&callees->imports);
}

static const char *import_at(const struct nm_callees *callees, uint64_t slot)
{
    const char *name = NULL;
    const uint64_t *found = nm_map_find(&callees->imports, slot);
    if (found != NULL)
        memcpy(&name, found, sizeof name);
    return name;
}

/* A function's own name, or that of the import to which the linker's stub jumps. */
static const char *name_at(const struct reading *reading, uint64_t address)
{
    const struct nm_module *module = reading->callees->module;
    size_t block = nm_graph_block_at(&module->graph, address);
    if (block != NM_NOT_FOUND)
        return module->graph.functions.items[module->graph.blocks.items[block].function].name;
    struct nm_instruction instruction = { .shape.role = NM_ROLE_LANDING };
    for (size_t i = 0; i < 2 && instruction.shape.role == NM_ROLE_LANDING; i++) {
        address += instruction.shape.size;
        if (!nm_decode(reading->decoder, nm_binary_bytes(module->binary, address),
                       (uint32_t)address, &instruction))
            return NULL;
    }
    return import_at(reading->callees, instruction.target);
}

/* A string among the constants, or else a variable. */
static struct nm_clues thing_at(const struct reading *reading, uint64_t address)
{
    const struct nm_binary *binary = reading->callees->module->binary;
    const struct nm_segment *segment = nm_binary_segment(binary, address);
    if (address <= binary->low || address >= binary->high)
        return (struct nm_clues){ 0 };
    if (segment == NULL || segment->writable)
        return (struct nm_clues){ .global = address };
    struct nm_span bytes = nm_span_slice(nm_binary_bytes(binary, address), 0, LONGEST_LITERAL + 1);
    size_t size = 0;
    while (size < bytes.size && ((bytes.bytes[size] >= ' ' && bytes.bytes[size] <= '~') ||
                                 bytes.bytes[size] == '\r' || bytes.bytes[size] == '\n'))
        size++;
    bool is_text = size >= LEAST_LITERAL && size < bytes.size && bytes.bytes[size] == 0;
    return (struct nm_clues){ .literal = nm_span_slice(bytes, 0, is_text ? size : 0) };
}

static struct nm_clues *value_in(struct reading *reading, x86_reg name)
{
    size_t at = 0;
    while (at < NM_COUNT(registers) && registers[at][0] != name && registers[at][1] != name &&
           registers[at][2] != name && registers[at][3] != name)
        at++;
    reading->values[NM_COUNT(registers)] = (struct nm_clues){ 0 };
    return &reading->values[at];
}

/* What is read through a pointer counts as coming from where the pointer did. */
static struct nm_clues value_of(struct reading *reading, const cs_insn *insn,
                                const cs_x86_op *operand)
{
    const x86_op_mem *memory = &operand->mem;
    if (operand->type == X86_OP_REG)
        return *value_in(reading, operand->reg);
    if (operand->type == X86_OP_IMM)
        return reading->callees->module->binary->is_relocatable
                   ? (struct nm_clues){ 0 }
                   : thing_at(reading, (uint64_t)operand->imm);
    if (memory->base == X86_REG_RIP)
        return thing_at(reading, insn->address + insn->size + (uint64_t)memory->disp);
    if (memory->base == reading->stored_at.base && memory->disp == reading->stored_at.disp)
        return reading->stored;
    return *value_in(reading, memory->base);
}

static void read_call(struct reading *reading, const cs_insn *insn)
{
    const cs_x86_op *target = &insn->detail->x86.operands[0];
    struct nm_clues result = { .is_result = true };
    if (target->type == X86_OP_IMM)
        result.callee = name_at(reading, (uint64_t)target->imm);
    else if (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP)
        result.callee =
            import_at(reading->callees, insn->address + insn->size + (uint64_t)target->mem.disp);
    for (size_t i = 0; i < ARGUMENTS; i++)
        if (!reading->values[i].is_result && reading->values[i].literal.size > result.literal.size)
            result.literal = reading->values[i].literal;
    memset(reading->values, 0, SCRATCH_REGISTERS * sizeof reading->values[0]);
    reading->values[RESULT] = result;
    if (!reading->first_call.is_result)
        reading->first_call = result;
    else if (reading->first_call.literal.size == 0)
        reading->first_call.literal = result.literal;
}

static bool tells_something(const struct nm_clues *clues)
{
    return clues->is_result || clues->global != 0;
}

static void read_instruction(struct reading *reading, const cs_insn *insn)
{
    const cs_x86 *x86 = &insn->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    bool copies = insn->id == X86_INS_LEA || strncmp(insn->mnemonic, "mov", 3) == 0;
    reading->last_instruction = insn->id;
    if (insn->id == X86_INS_CALL) {
        read_call(reading, insn);
    } else if (x86->op_count == 2 && copies && to->type == X86_OP_REG) {
        struct nm_clues value = value_of(reading, insn, from);
        *value_in(reading, to->reg) = value;
    } else if (x86->op_count == 2 && copies && from->type == X86_OP_REG &&
               (to->mem.base == X86_REG_RBP || to->mem.base == X86_REG_RSP)) {
        reading->stored = *value_in(reading, from->reg);
        reading->stored_at = to->mem;
    } else if (x86->op_count == 2 && !copies) {
        reading->tested = value_of(reading, insn, to);
        if (!tells_something(&reading->tested) && from->type != X86_OP_IMM)
            reading->tested = value_of(reading, insn, from);
        if (insn->id == X86_INS_XOR && to->type == X86_OP_REG && from->type == X86_OP_REG)
            *value_in(reading, to->reg) = (struct nm_clues){ 0 };
    }
}

static void read_block(struct reading *reading, uint32_t index)
{
    const struct nm_module *module = reading->callees->module;
    const struct nm_block *block = &module->graph.blocks.items[index];
    struct nm_span bytes =
        nm_span_slice(nm_binary_bytes(module->binary, block->address), 0, block->size);
    uint64_t address = block->address;
    while (cs_disasm_iter(reading->decoder->capstone, &bytes.bytes, &bytes.size, &address,
                          reading->decoder->scratch))
        read_instruction(reading, reading->decoder->scratch);
}

static enum nm_relation relation_to_jump(unsigned jump)
{
    static const struct {
        x86_insn jumps[3];
        enum nm_relation relation;
    } rows[] = {
        { { X86_INS_JE }, NM_RELATION_EQUAL },
        { { X86_INS_JNE }, NM_RELATION_UNEQUAL },
        { { X86_INS_JB, X86_INS_JL, X86_INS_JS }, NM_RELATION_BELOW },
        { { X86_INS_JAE, X86_INS_JGE, X86_INS_JNS }, NM_RELATION_AT_LEAST },
        { { X86_INS_JA, X86_INS_JG }, NM_RELATION_ABOVE },
        { { X86_INS_JBE, X86_INS_JLE }, NM_RELATION_AT_MOST },
        { { X86_INS_JMP }, NM_RELATION_OTHER_CASE },
    };
    for (size_t i = 0; i < NM_COUNT(rows); i++)
        for (size_t n = 0; n < NM_COUNT(rows[i].jumps) && jump != X86_INS_INVALID; n++)
            if (rows[i].jumps[n] == jump)
                return rows[i].relation;
    return NM_RELATION_UNKNOWN;
}

static bool runs_into_next(const struct nm_block *block)
{
    return block->address + block->size == block[1].address &&
           block->function == block[1].function &&
           (block->flow == NM_FLOW_NEXT || block->flow == NM_FLOW_CALL ||
            block->flow == NM_FLOW_BRANCH);
}

struct nm_clues nm_clues_read(struct nm_decoder *decoder, const struct nm_callees *callees,
                              uint32_t block, uint32_t shut)
{
    const struct nm_block *blocks = callees->module->graph.blocks.items;
    struct reading reading = { decoder, callees };
    uint32_t first = block;
    while (first > 0 && block - first < BLOCKS_BEFORE && runs_into_next(&blocks[first - 1]))
        first--;
    for (; first <= block; first++)
        read_block(&reading, first);
    struct nm_clues clues =
        tells_something(&reading.tested) ? reading.tested : (struct nm_clues){ 0 };
    clues.relation = relation_to_jump(reading.last_instruction);
    if (shut == block + 1 && clues.relation >= NM_RELATION_EQUAL)
        clues.relation ^= 1;
    return clues;
}

struct nm_clues nm_first_call(struct nm_decoder *decoder, const struct nm_callees *callees,
                              uint32_t block)
{
    struct reading reading = { decoder, callees };
    read_block(&reading, block);
    return reading.first_call;
}
