#include "cover/frontier/x86_comparers.h"

#include "cover/binary/go_table.h"

#include <capstone/capstone.h>
#include <ucontext.h>

enum { ASAN_SHADOW = 0x7fff8000 };

static const struct {
    uint8_t place;
    x86_reg names[4];
} registers[] = {
    { REG_RAX, { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL } },
    { REG_RBX, { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL } },
    { REG_RCX, { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL } },
    { REG_RDX, { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL } },
    { REG_RSI, { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL } },
    { REG_RDI, { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL } },
    { REG_RBP, { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL } },
    { REG_RSP, { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL } },
    { REG_R8, { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B } },
    { REG_R9, { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B } },
    { REG_R10, { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B } },
    { REG_R11, { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B } },
    { REG_R12, { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B } },
    { REG_R13, { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B } },
    { REG_R14, { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B } },
    { REG_R15, { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B } },
};

/* Of the first four registers above. */
static const x86_reg second_bytes[] = { X86_REG_AH, X86_REG_BH, X86_REG_CH, X86_REG_DH };

static uint8_t place_of(x86_reg name)
{
    for (size_t i = 0; i < NM_COUNT(registers); i++)
        for (size_t n = 0; n < NM_COUNT(registers[i].names); n++)
            if (registers[i].names[n] == name)
                return registers[i].place;
    return NM_NO_REGISTER;
}

static bool read_register(x86_reg name, struct nm_operand *out)
{
    *out = (struct nm_operand){ .kind = NM_OPERAND_REGISTER, .base = place_of(name) };
    for (size_t i = 0; i < NM_COUNT(second_bytes); i++)
        if (second_bytes[i] == name)
            *out = (struct nm_operand){ 0, NM_OPERAND_SECOND_BYTE, registers[i].place };
    if (name >= X86_REG_XMM0 && name <= X86_REG_XMM15)
        *out = (struct nm_operand){ 0, NM_OPERAND_VECTOR, (uint8_t)(name - X86_REG_XMM0) };
    return out->base != NM_NO_REGISTER;
}

/* False for one that a probe cannot read, such as a thread's own variable. */
static bool read_operand(const cs_insn *insn, const cs_x86_op *operand, struct nm_operand *out)
{
    if (operand->type == X86_OP_REG)
        return read_register(operand->reg, out);
    if (operand->type == X86_OP_IMM) {
        *out = (struct nm_operand){ operand->imm, NM_OPERAND_CONSTANT };
        return true;
    }
    const x86_op_mem *memory = &operand->mem;
    *out = (struct nm_operand){ memory->disp, NM_OPERAND_MEMORY, place_of(memory->base),
                                place_of(memory->index), (uint8_t)memory->scale };
    if (memory->base == X86_REG_RIP) {
        out->value += (int64_t)(insn->address + insn->size);
        out->base = NM_LOAD_BIAS;
    }
    return memory->segment != X86_REG_FS && memory->segment != X86_REG_GS &&
           insn->detail->x86.addr_size == 8;
}

static bool is_conditional(const cs_insn *insn)
{
    return (insn->mnemonic[0] == 'j' && insn->id != X86_INS_JMP) ||
           strncmp(insn->mnemonic, "set", 3) == 0 || strncmp(insn->mnemonic, "cmov", 4) == 0;
}

static bool writes(const cs_insn *insn, uint8_t place)
{
    const cs_x86 *x86 = &insn->detail->x86;
    return x86->op_count > 0 && x86->operands[0].type == X86_OP_REG &&
           (x86->operands[0].access & CS_AC_WRITE) != 0 && place_of(x86->operands[0].reg) == place;
}

/* Is the result of the first instruction used only to decide? It is where a branch follows at once,
 * or where it is joined with another's: that is how a long string is compared in pieces. */
static bool is_for_deciding(const cs_insn *insn, const cs_insn *end)
{
    enum { NEARBY = 6 };
    if (insn + 1 < end && is_conditional(insn + 1))
        return true;
    x86_reg result = insn->detail->x86.operands[0].reg;
    for (const cs_insn *next = insn + 1; next < end && next <= insn + NEARBY; next++) {
        const cs_x86_op *used = next->detail->x86.operands;
        if (next->id == X86_INS_OR && insn->id != X86_INS_AND &&
            ((used[0].type == X86_OP_REG && used[0].reg == result) ||
             (used[1].type == X86_OP_REG && used[1].reg == result)))
            return true;
    }
    return false;
}

static bool how_it_compares(const cs_insn *insn, const cs_insn *end, uint8_t *how)
{
    const cs_x86_op *operands = insn->detail->x86.operands;
    switch (insn->id) {
    case X86_INS_CMP:
        *how = NM_BY_SUBTRACTING;
        return true;
    case X86_INS_TEST:
        *how = NM_BY_MASKING;
        return true;
    case X86_INS_SUB:
    case X86_INS_XOR:
    case X86_INS_AND:
        *how = insn->id == X86_INS_AND ? NM_BY_KEEPING : NM_BY_ARITHMETIC;
        return operands[0].type == X86_OP_REG && is_for_deciding(insn, end) &&
               (operands[1].type != X86_OP_REG || operands[1].reg != operands[0].reg);
    case X86_INS_PCMPEQB:
        *how = NM_BY_VECTOR;
        return true;
    case X86_INS_CMPSB:
        *how = NM_BY_STRING;
        return insn->detail->x86.prefix[0] == X86_PREFIX_REPE;
    default:
        return false;
    }
}

static bool read_comparer(const cs_insn *insn, const cs_insn *end,
                          struct nm_comparing_instruction *out)
{
    const cs_x86 *x86 = &insn->detail->x86;
    *out = (struct nm_comparing_instruction){ .size = (uint8_t)insn->size,
                                              .width = x86->operands[0].size };
    if (x86->op_count != 2 || !how_it_compares(insn, end, &out->how) ||
        !read_operand(insn, &x86->operands[0], &out->left) ||
        !read_operand(insn, &x86->operands[1], &out->right))
        return false;
    /* A register that is tested against itself is compared with 0, and the flags say the same. */
    if (out->how == NM_BY_MASKING && x86->operands[0].type == X86_OP_REG &&
        x86->operands[1].type == X86_OP_REG && x86->operands[0].reg == x86->operands[1].reg) {
        out->how = NM_BY_SUBTRACTING;
        out->right = (struct nm_operand){ 0, NM_OPERAND_CONSTANT };
    }
    return true;
}

/* Go compares long strings in a function of its runtime, which no hook of ours can stand in for. */
static bool read_go_comparer(const struct nm_binary *binary, const cs_insn *insn,
                             struct nm_comparing_instruction *out)
{
    const cs_x86_op *callee = insn->detail->x86.operands;
    const char *name = insn->id == X86_INS_CALL && callee->type == X86_OP_IMM
                           ? nm_go_place(binary, (uint64_t)callee->imm).function
                           : NULL;
    *out = (struct nm_comparing_instruction){ { 0, NM_OPERAND_MEMORY, REG_RAX, NM_NO_REGISTER },
                                              { 0, NM_OPERAND_MEMORY, REG_RBX, NM_NO_REGISTER },
                                              NM_BY_STRING,
                                              (uint8_t)insn->size,
                                              1 };
    return name != NULL && strcmp(name, "runtime.memequal") == 0;
}

static bool tests_result(const cs_insn *first, const cs_insn *insn,
                         const struct nm_comparing_instruction *comparer)
{
    uint8_t place = comparer->left.base;
    if (comparer->left.kind != NM_OPERAND_REGISTER || comparer->right.kind != NM_OPERAND_CONSTANT)
        return false;
    while (insn-- > first) {
        const cs_x86_op *source = &insn->detail->x86.operands[1];
        if (insn->id == X86_INS_CALL)
            return place == REG_RAX;
        if (writes(insn, place) && (insn->id != X86_INS_MOV || source->type != X86_OP_REG))
            return false;
        if (writes(insn, place))
            place = place_of(source->reg);
    }
    return false;
}

/* ASan looks at a byte of shadow memory, and then compares the address's last bits with it. */
static bool is_sanitizer_check(const cs_insn *code, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const cs_x86 *x86 = &code[i].detail->x86;
        for (size_t n = 0; n < x86->op_count; n++) {
            const cs_x86_op *operand = &x86->operands[n];
            if ((operand->type == X86_OP_MEM && operand->mem.disp == ASAN_SHADOW) ||
                (operand->type == X86_OP_IMM && operand->imm == ASAN_SHADOW) ||
                (operand->type == X86_OP_IMM && operand->imm == 7 && code[i].id == X86_INS_AND))
                return true;
        }
    }
    return false;
}

void nm_find_comparers(struct nm_decoder *decoder, const struct nm_module *module, uint32_t block,
                       struct nm_arena *arena, struct nm_comparers *out)
{
    const struct nm_block *extent = &module->graph.blocks.items[block];
    struct nm_span bytes =
        nm_span_slice(nm_binary_bytes(module->binary, extent->address), 0, extent->size);
    cs_insn *code;
    size_t count = cs_disasm(decoder->capstone, bytes.bytes, bytes.size, extent->address, 0, &code);
    bool is_check = module->binary->has_asan && is_sanitizer_check(code, count);
    struct nm_comparer *last = NULL;
    for (size_t i = 0; i < count; i++) {
        struct nm_comparing_instruction instruction;
        if (code[i].id == X86_INS_CALL)
            last = NULL;
        if (!(read_comparer(&code[i], code + count, &instruction) ||
              (module->binary->is_go &&
               read_go_comparer(module->binary, &code[i], &instruction))) ||
            (is_check && instruction.width == 1))
            continue;
        last = NM_NEW(arena, struct nm_comparer, 1);
        *last = (struct nm_comparer){ module, (uint32_t)code[i].address, block,
                                      (uint32_t)out->count, instruction };
        last->tests_result = tests_result(code, &code[i], &instruction);
        NM_PUSH(*out, last);
    }
    if (last != NULL && extent->flow == NM_FLOW_BRANCH) {
        last->is_last = true;
        last->for_equality = code[count - 1].id == X86_INS_JE || code[count - 1].id == X86_INS_JNE;
    }
    if (count > 0)
        cs_free(code, count);
}
