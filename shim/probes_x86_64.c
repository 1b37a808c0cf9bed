/* Logs the operands at a probe. A cmp or a test is then carried out here, so that the probe can
 * stay for the next time round a loop. */
#include "shim.h"

#include <errno.h>

enum {
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    HALF_CARRY = 1 << 4,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    OVERFLOW = 1 << 11,
};

struct place {
    const ucontext_t *context;
    uintptr_t bias;
};

static struct nm_shared_probe *find_probe(uint32_t text, uint32_t offset)
{
    struct nm_shared_probes *probes = &nm_shared->probes;
    uint32_t place = nm_probe_table_place(text, offset);
    for (uint32_t tries = 0; tries <= probes->count && probes->table[place] != 0; tries++) {
        struct nm_shared_probe *probe = &probes->probes[(probes->table[place] - 1) % NM_MAX_PROBES];
        if (probe->text == text && probe->offset == offset)
            return probe;
        place = (place + 1) % NM_PROBE_TABLE_SIZE;
    }
    return NULL;
}

static uint64_t register_value(const struct place *place, uint8_t number)
{
    if (number == NM_LOAD_BIAS)
        return place->bias;
    return number < NGREG ? (uint64_t)place->context->uc_mcontext.gregs[number] : 0;
}

/* The kernel reads the set before it finds that the request means nothing. */
static bool can_read_page(uintptr_t address)
{
    return nm_sys(SYS_rt_sigprocmask, -1, nm_page_down(address), NULL, sizeof(uint64_t)) == -EINVAL;
}

/* NULL where the instruction itself is about to fault. */
static const uint8_t *bytes_of(const struct place *place, const struct nm_operand *operand,
                               size_t width)
{
    if (operand->kind == NM_OPERAND_VECTOR)
        return (const uint8_t *)&place->context->uc_mcontext.fpregs->_xmm[operand->base % 16];
    uintptr_t address = (uint64_t)operand->value + register_value(place, operand->base) +
                        register_value(place, operand->index) * operand->scale;
    uintptr_t last = address + width - 1;
    bool is_sure = operand->base == NM_LOAD_BIAS;
    return is_sure || (can_read_page(address) &&
                       (nm_page_down(last) == nm_page_down(address) || can_read_page(last)))
               ? (const uint8_t *)address
               : NULL;
}

static bool read_operand(const struct place *place, const struct nm_operand *operand, size_t width,
                         uint64_t *out)
{
    *out = 0;
    if (operand->kind == NM_OPERAND_MEMORY) {
        const uint8_t *bytes = bytes_of(place, operand, width);
        for (size_t i = 0; bytes != NULL && i < width; i++)
            *out |= (uint64_t)bytes[i] << (8 * i);
        return bytes != NULL;
    }
    *out = operand->kind == NM_OPERAND_CONSTANT ? (uint64_t)operand->value
                                                : register_value(place, operand->base);
    *out >>= operand->kind == NM_OPERAND_SECOND_BYTE ? 8 : 0;
    *out &= UINT64_MAX >> (64 - 8 * width);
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

static void log_bytes(const struct place *place, const struct nm_comparing_instruction *instruction)
{
    size_t size = instruction->how == NM_BY_STRING ? register_value(place, REG_RCX) : 16;
    size_t sure = instruction->how == NM_BY_STRING ? 1 : size;
    const uint8_t *left = bytes_of(place, &instruction->left, sure);
    const uint8_t *right = bytes_of(place, &instruction->right, sure);
    if (left != NULL && right != NULL)
        nm_log_compared_bytes(left, right, size);
}

bool nm_take_probe(uint32_t text, uint32_t offset, uintptr_t bias, ucontext_t *context)
{
    struct nm_shared_probes *probes = &nm_shared->probes;
    struct nm_shared_probe *probe = find_probe(text, offset);
    if (probe == NULL || probe->hits_left == 0 || probes->hit_count >= NM_MAX_PROBE_HITS)
        return false;
    probe->hits_left--;
    const struct nm_comparing_instruction *instruction = &probe->instruction;
    struct place place = { context, bias };
    if (instruction->how >= NM_BY_VECTOR) {
        log_bytes(&place, instruction);
        return false;
    }
    struct nm_shared_probe_hit hit = { .probe = (uint32_t)(probe - probes->probes),
                                       .step = probes->step };
    if (!read_operand(&place, &instruction->left, instruction->width, &hit.left) ||
        !read_operand(&place, &instruction->right, instruction->width, &hit.right))
        return false;
    probes->hits[probes->hit_count++ % NM_MAX_PROBE_HITS] = hit;
    if (instruction->how > NM_BY_MASKING || probe->hits_left == 0)
        return false;
    carry_out(instruction, hit.left, hit.right, nm_context_pc(context) - NM_BREAKPOINT_SIZE,
              context);
    return true;
}
