/* Position-independent code adds an entry to its table's address; other code loads the target:
 *
 *     lea table(%rip), %rdx                jmp *table(,%rax,8)
 *     movslq (%rdx,%rax,4), %rax
 *     add %rdx, %rax
 *     jmp *%rax
 *
 * The check on the index may be anywhere, or missing. So a table is taken to end at the first
 * entry that leads to no instruction, or where other data that the code refers to begins. */
#include "cover/binary/x86_switch.h"

#include "base/cursor.h"
#include "cover/binary/search.h"

/* In instructions. The lea is often hoisted out of a loop, far from its jump. */
enum { SUM_DISTANCE = 16, LEA_DISTANCE = 4096, EPILOGUE_DISTANCE = 2 };

uint64_t nm_switch_target(const struct nm_binary *binary, const struct nm_jump_table *table,
                          size_t index)
{
    struct nm_cursor entries = nm_cursor_over(nm_binary_bytes(binary, table->address));
    uint64_t entry;
    if (!nm_cursor_skip(&entries, index * table->entry_size) ||
        !nm_cursor_little_endian(&entries, table->entry_size, &entry))
        return 0;
    return table->entry_size == 4 ? table->address + (uint64_t)(int32_t)entry : entry;
}

/* A case lies in the routine or in a cold part. One that cannot happen may point at the end. */
static bool is_case(const struct nm_listing *listing, const struct nm_routine *routine,
                    uint64_t address, bool *inside)
{
    const struct nm_routine *holder = nm_listing_routine(listing, address);
    if (holder != NULL && nm_listing_instruction(listing, holder, address) != NM_NOT_FOUND) {
        *inside |= holder == routine;
        return true;
    }
    return address == routine->extent.address + routine->extent.size;
}

static bool measure(const struct nm_listing *listing, const struct nm_routine *routine,
                    uint32_t address, uint32_t entry_size, struct nm_jump_table *table)
{
    const uint32_t *references = listing->data_references.items;
    size_t next;
    NM_FIRST_WHERE(next, 0, listing->data_references.count, references[next] > address);
    uint32_t end = next < listing->data_references.count ? references[next] : UINT32_MAX;
    const struct nm_segment *segment = nm_binary_segment(listing->binary, address);
    if (segment == NULL || segment->writable)
        return false;

    *table = (struct nm_jump_table){ .address = address, .entry_size = entry_size };
    bool inside = false;
    while (
        table->count < NM_MIN((end - address) / entry_size, NM_MAX_CASES) &&
        is_case(listing, routine, nm_switch_target(listing->binary, table, table->count), &inside))
        table->count++;
    return inside;
}

/* The nearest instruction before the jump that sets the register that it jumps through. */
static const struct nm_instruction *find_source(const struct nm_listing *listing,
                                                const struct nm_routine *routine, size_t jump)
{
    const struct nm_instruction *code = listing->instructions.items;
    uint8_t wanted = code[jump].shape.registers[0];
    for (size_t i = jump; wanted != 0 && i-- > routine->first && jump - i <= SUM_DISTANCE;)
        if (code[i].shape.registers[0] == wanted)
            return &code[i];
    return NULL;
}

static bool find_relative(const struct nm_listing *listing, const struct nm_routine *routine,
                          size_t jump, const struct nm_x86_shape *sum, struct nm_jump_table *out)
{
    size_t count = routine->end - routine->first;
    for (size_t back = 1; back < NM_MIN(count, LEA_DISTANCE); back++) {
        /* Wraps round, since a loop may be entered from code that is laid out after it. */
        size_t i = routine->first + (jump - routine->first + count - back) % count;
        const struct nm_instruction *lea = &listing->instructions.items[i];
        uint8_t base = lea->shape.registers[0];
        if (lea->shape.reference == NM_REFERENCE_ADDRESS &&
            (base == sum->registers[1] || base == sum->registers[2]) &&
            measure(listing, routine, lea->target, 4, out))
            return true;
    }
    return false;
}

bool nm_switch_find(const struct nm_listing *listing, const struct nm_routine *routine, size_t jump,
                    struct nm_jump_table *out)
{
    const struct nm_instruction *source = &listing->instructions.items[jump];
    if (source->shape.reference == NM_REFERENCE_NONE)
        source = find_source(listing, routine, jump);
    if (source == NULL)
        return false;
    if (source->shape.reference == NM_REFERENCE_TABLE)
        return !listing->binary->is_relocatable &&
               measure(listing, routine, source->target, 8, out);
    return source->shape.role == NM_ROLE_SUM &&
           find_relative(listing, routine, jump, &source->shape, out);
}

static bool follows_epilogue(const struct nm_listing *listing, const struct nm_routine *routine,
                             size_t jump)
{
    const struct nm_instruction *code = listing->instructions.items;
    for (size_t i = jump; i-- > routine->first && jump - i <= EPILOGUE_DISTANCE;) {
        if (code[i].shape.flow != NM_FLOW_NEXT)
            break;
        if (code[i].shape.role == NM_ROLE_POP)
            return true;
    }
    return false;
}

bool nm_switch_may_be_missed(const struct nm_listing *listing, const struct nm_routine *routine,
                             size_t jump)
{
    const struct nm_instruction *code = listing->instructions.items;
    if (code[jump].shape.reference == NM_REFERENCE_MEMORY ||
        follows_epilogue(listing, routine, jump))
        return false;
    /* At a fixed address, a label can also be an immediate, which we do not read. */
    if (!listing->binary->is_relocatable)
        return true;
    for (size_t i = jump; i-- > routine->first && jump - i <= SUM_DISTANCE;)
        if (code[i].shape.role == NM_ROLE_SUM)
            return true;
    return false;
}
