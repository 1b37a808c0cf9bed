/* Capstone takes over a microsecond an instruction, and a server has hundreds of thousands. But
 * they differ mostly in their displacements and immediates, which come last. So Capstone is asked
 * once for each run of leading bytes, and its answer is remembered. */
#include "cover/binary/x86_decode.h"

#include <capstone/capstone.h>

enum { MAX_REMEMBERED = 7, EVEX_PREFIX = 0x62 };

_Static_assert(sizeof(struct nm_x86_shape) == sizeof(uint64_t),
               "a shape is stored as a map's value");

enum nm_status nm_decoder_open(struct nm_decoder *decoder, struct nm_error *err)
{
    *decoder = (struct nm_decoder){ 0 };
    cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone);
    if (status != CS_ERR_OK)
        return nm_fail(err, NM_SYSTEM, "starting Capstone: %s", cs_strerror(status));
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->scratch = cs_malloc(decoder->capstone);
    if (decoder->scratch != NULL)
        return NM_OK;
    cs_close(&decoder->capstone);
    return nm_fail(err, NM_SYSTEM, "starting Capstone: out of memory");
}

void nm_decoder_close(struct nm_decoder *decoder)
{
    cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    nm_map_free(&decoder->shapes);
}

static enum nm_control_flow flow_of(csh capstone, const cs_insn *insn)
{
    switch (insn->id) {
    case X86_INS_JMP:
    case X86_INS_LJMP:
        return insn->detail->x86.operands[0].type == X86_OP_IMM ? NM_FLOW_JUMP : NM_FLOW_INDIRECT;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        return NM_FLOW_BRANCH;
    case X86_INS_RET:
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
        return NM_FLOW_STOP;
    default:
        if (cs_insn_group(capstone, insn, CS_GRP_CALL))
            return NM_FLOW_CALL;
        return cs_insn_group(capstone, insn, CS_GRP_JUMP) ? NM_FLOW_BRANCH : NM_FLOW_NEXT;
    }
}

static void note_role(const cs_insn *insn, struct nm_x86_shape *shape)
{
    const cs_x86 *x86 = &insn->detail->x86;
    const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
    if (x86->op_count > 0 && first->type == X86_OP_REG)
        shape->registers[0] = (uint8_t)first->reg;
    if (insn->id == X86_INS_NOP || insn->id == X86_INS_INT3) {
        shape->role = NM_ROLE_PADDING;
    } else if (insn->id == X86_INS_RET) {
        shape->role = NM_ROLE_RETURN;
    } else if (insn->id == X86_INS_ENDBR64) {
        shape->role = NM_ROLE_LANDING;
    } else if (insn->id == X86_INS_POP || insn->id == X86_INS_LEAVE) {
        shape->role = NM_ROLE_POP;
    } else if (insn->id == X86_INS_SYSCALL) {
        shape->role = NM_ROLE_SYSCALL;
    } else if (insn->id == X86_INS_ADD && first->type == X86_OP_REG && second->type == X86_OP_REG) {
        shape->role = NM_ROLE_SUM;
        shape->registers[1] = (uint8_t)second->reg;
        shape->registers[2] = (uint8_t)first->reg;
    } else if (insn->id == X86_INS_LEA && second->mem.index != 0 && second->mem.scale == 1) {
        shape->role = NM_ROLE_SUM;
        shape->registers[1] = (uint8_t)second->mem.base;
        shape->registers[2] = (uint8_t)second->mem.index;
    }
}

/* False when the target is not encoded as we expect. */
static bool note_reference(const cs_insn *insn, struct nm_x86_shape *shape)
{
    const cs_x86 *x86 = &insn->detail->x86;
    bool transfers = shape->flow != NM_FLOW_NEXT && shape->flow != NM_FLOW_STOP;
    if (transfers && x86->op_count > 0 && x86->operands[0].type == X86_OP_IMM) {
        int width = insn->size - x86->encoding.imm_offset;
        shape->reference = NM_REFERENCE_CODE;
        shape->target_at = x86->encoding.imm_offset;
        return width == 1 || width == 4;
    }
    for (size_t i = 0; i < x86->op_count; i++) {
        const x86_op_mem *memory = &x86->operands[i].mem;
        if (x86->operands[i].type != X86_OP_MEM)
            continue;
        if (memory->base == X86_REG_RIP)
            shape->reference = insn->id == X86_INS_LEA ? NM_REFERENCE_ADDRESS : NM_REFERENCE_MEMORY;
        else if (memory->base == 0 && memory->scale == 8 && insn->id != X86_INS_LEA)
            shape->reference = NM_REFERENCE_TABLE;
        else
            continue;
        shape->target_at = x86->encoding.disp_offset;
        return shape->target_at > 0 && shape->target_at + 4 <= insn->size;
    }
    return true;
}

static uint64_t extend_key(uint64_t key, uint8_t byte)
{
    return key << 8 | byte;
}

static void remember(struct nm_decoder *decoder, const cs_insn *insn,
                     const struct nm_x86_shape *shape)
{
    const cs_x86_encoding *encoding = &insn->detail->x86.encoding;
    size_t leading = encoding->disp_offset != 0  ? encoding->disp_offset
                     : encoding->imm_offset != 0 ? encoding->imm_offset
                                                 : insn->size;
    if (leading > MAX_REMEMBERED)
        return;
    uint64_t key = 1;
    for (size_t i = 0; i < leading; i++)
        key = extend_key(key, insn->bytes[i]);
    memcpy(nm_map_at(&decoder->shapes, key), shape, sizeof *shape);
}

static bool find_shape(struct nm_decoder *decoder, struct nm_span bytes, struct nm_x86_shape *shape)
{
    uint64_t key = 1;
    for (size_t i = 0; i < NM_MIN(bytes.size, MAX_REMEMBERED); i++) {
        key = extend_key(key, bytes.bytes[i]);
        const uint64_t *known = nm_map_find(&decoder->shapes, key);
        if (known != NULL) {
            memcpy(shape, known, sizeof *shape);
            return shape->size <= bytes.size;
        }
    }
    /* Capstone 4 gives some AVX-512 instructions a wrong length, so none is trusted. */
    if (bytes.size == 0 || bytes.bytes[0] == EVEX_PREFIX)
        return false;
    uint64_t address = 0;
    cs_insn *insn = decoder->scratch;
    if (!cs_disasm_iter(decoder->capstone, &bytes.bytes, &bytes.size, &address, insn))
        return false;
    /* It also reads ud0 and ud1 without their operands. */
    if (insn->id == X86_INS_UD0 || strcmp(insn->mnemonic, "ud2b") == 0)
        return false;
    *shape = (struct nm_x86_shape){ .size = (uint8_t)insn->size,
                                    .flow = (uint8_t)flow_of(decoder->capstone, insn) };
    note_role(insn, shape);
    if (!note_reference(insn, shape))
        return false;
    remember(decoder, insn, shape);
    return true;
}

bool nm_decode(struct nm_decoder *decoder, struct nm_span bytes, uint32_t address,
               struct nm_instruction *out)
{
    *out = (struct nm_instruction){ .address = address };
    if (!find_shape(decoder, bytes, &out->shape))
        return false;
    const struct nm_x86_shape *shape = &out->shape;
    if (shape->reference == NM_REFERENCE_NONE)
        return true;
    if (shape->size - shape->target_at == 1)
        out->target = (uint32_t)(int8_t)bytes.bytes[shape->target_at];
    else
        memcpy(&out->target, bytes.bytes + shape->target_at, sizeof out->target);
    if (shape->reference != NM_REFERENCE_TABLE)
        out->target += address + shape->size;
    return true;
}
