/* Logs the operands at a probe. A cmp or a test is then carried out here, so that the probe can
 * stay for the next time round a loop. nearmiss is built with this file too. */
#include "machine_x86_64.h"
#include "probes.h"

enum {
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    HALF_CARRY = 1 << 4,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    OVERFLOW = 1 << 11,
};

static struct nm_shared_probe *find_probe(struct nm_shared_probes *probes, uint32_t text,
                                          uint32_t offset)
{
    uint32_t place = nm_probe_table_place(text, offset);
    for (uint32_t tries = 0; tries <= probes->count && probes->table[place] != 0; tries++) {
        struct nm_shared_probe *probe = &probes->probes[(probes->table[place] - 1) % NM_MAX_PROBES];
        if (probe->text == text && probe->offset == offset)
            return probe;
        place = (place + 1) % NM_PROBE_TABLE_SIZE;
    }
    return NULL;
}

static uint64_t register_value(struct nm_probe_site *site, uint8_t number)
{
    if (number == NM_LOAD_BIAS)
        return site->bias;
    return number < NGREG ? (uint64_t)site->context->uc_mcontext.gregs[number] : 0;
}

/* NULL where the instruction itself is about to fault. */
static const uint8_t *bytes_of(struct nm_probe_site *site, const struct nm_operand *operand,
                               size_t width)
{
    if (operand->kind == NM_OPERAND_VECTOR)
        return (const uint8_t *)&site->context->uc_mcontext.fpregs->_xmm[operand->base % 16];
    uintptr_t address = (uint64_t)operand->value + register_value(site, operand->base) +
                        register_value(site, operand->index) * operand->scale;
    return site->read(site, address, width);
}

static bool read_operand(struct nm_probe_site *site, const struct nm_operand *operand, size_t width,
                         uint64_t *out)
{
    *out = 0;
    if (operand->kind == NM_OPERAND_MEMORY) {
        const uint8_t *bytes = bytes_of(site, operand, width);
        for (size_t i = 0; bytes != NULL && i < width; i++)
            *out |= (uint64_t)bytes[i] << (8 * i);
        return bytes != NULL;
    }
    *out = operand->kind == NM_OPERAND_CONSTANT ? (uint64_t)operand->value
                                                : register_value(site, operand->base);
    *out >>= operand->kind == NM_OPERAND_SECOND_BYTE ? 8 : 0;
    *out &= width < sizeof *out ? (UINT64_C(1) << (8 * width)) - 1 : UINT64_MAX;
    return true;
}

static void carry_out(const struct nm_comparing_instruction *instruction, uint64_t left,
                      uint64_t right, uintptr_t address, ucontext_t *context)
{
    bool subtracts = instruction->how == NM_BY_SUBTRACTING;
    uint64_t sign = (uint64_t)1 << ((8U * instruction->width - 1) % 64);
    uint64_t result = (subtracts ? left - right : left & right) & (sign | (sign - 1));
    unsigned bits = (result ^ result >> 4) & 0xf;
    greg_t flags =
        (result == 0 ? ZERO : 0) | (result & sign ? SIGN : 0) | (0x6996 >> bits & 1 ? 0 : PARITY);
    if (subtracts)
        flags |= (left < right ? CARRY : 0) | (greg_t)((left ^ right ^ result) & HALF_CARRY) |
                 ((left ^ right) & (left ^ result) & sign ? OVERFLOW : 0);
    greg_t *held = &context->uc_mcontext.gregs[REG_EFL];
    *held = (*held & ~(greg_t)(CARRY | PARITY | HALF_CARRY | ZERO | SIGN | OVERFLOW)) | flags;
    nm_context_set_pc(context, address + instruction->size);
}

static void log_bytes(struct nm_probe_site *site,
                      const struct nm_comparing_instruction *instruction)
{
    size_t size = instruction->how == NM_BY_STRING ? register_value(site, REG_RCX) : 16;
    size_t sure = instruction->how == NM_BY_STRING ? 1 : size;
    const uint8_t *left = bytes_of(site, &instruction->left, sure);
    const uint8_t *right = bytes_of(site, &instruction->right, sure);
    if (left != NULL && right != NULL)
        site->log_bytes(site, left, right, size);
}

bool nm_take_probe(struct nm_shared_probes *probes, uint32_t text, uint32_t offset,
                   struct nm_probe_site *site)
{
    ucontext_t *context = site->context;
    struct nm_shared_probe *probe = find_probe(probes, text, offset);
    if (probe == NULL || probe->hits_left == 0 || probes->hit_count >= NM_MAX_PROBE_HITS)
        return false;
    probe->hits_left--;
    const struct nm_comparing_instruction *instruction = &probe->instruction;
    if (instruction->how >= NM_BY_VECTOR) {
        log_bytes(site, instruction);
        return false;
    }
    struct nm_shared_probe_hit hit = { .probe = (uint32_t)(probe - probes->probes),
                                       .step = probes->step };
    if (!read_operand(site, &instruction->left, instruction->width, &hit.left) ||
        !read_operand(site, &instruction->right, instruction->width, &hit.right))
        return false;
    probes->hits[probes->hit_count++ % NM_MAX_PROBE_HITS] = hit;
    if (instruction->how > NM_BY_MASKING || probe->hits_left == 0)
        return false;
    carry_out(instruction, hit.left, hit.right, nm_context_pc(context) - NM_BREAKPOINT_SIZE,
              context);
    return true;
}
