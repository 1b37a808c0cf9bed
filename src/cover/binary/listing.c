#include "cover/binary/listing.h"

#include "cover/binary/search.h"
#include "cover/binary/symbols.h"
#include "cover/binary/undeclared.h"

static const char *const imports_that_never_return[] = {
    "_Exit",         "_Unwind_Resume", "_ZSt9terminatev",
    "__assert_fail", "__chk_fail",     "__cxa_rethrow",
    "__cxa_throw",   "__longjmp_chk",  "__stack_chk_fail",
    "_exit",         "_longjmp",       "abort",
    "err",           "errx",           "exit",
    "longjmp",       "pthread_exit",   "quick_exit",
    "siglongjmp",    "verr",           "verrx",
};

struct nm_routine *nm_listing_routine(const struct nm_listing *listing, uint64_t address)
{
    struct nm_routine *routines = listing->routines.items;
    size_t i;
    NM_FIRST_WHERE(i, 0, listing->routines.count, routines[i].extent.address > address);
    if (i == 0 || address - routines[i - 1].extent.address >= routines[i - 1].extent.size)
        return NULL;
    return &routines[i - 1];
}

size_t nm_listing_instruction(const struct nm_listing *listing, const struct nm_routine *routine,
                              uint64_t address)
{
    const struct nm_instruction *instructions = listing->instructions.items;
    size_t i;
    NM_FIRST_WHERE(i, routine->first, routine->end, instructions[i].address >= address);
    return i < routine->end && instructions[i].address == address ? i : NM_NOT_FOUND;
}

static void add_routine(struct nm_listing *listing, struct nm_decoder *decoder,
                        const struct nm_code_range *extent)
{
    struct nm_span code =
        nm_span_slice(nm_binary_bytes(listing->binary, extent->address), 0, extent->size);
    struct nm_routine routine = { .extent = *extent, .first = listing->instructions.count };
    struct nm_instruction instruction;
    size_t at = 0;
    while (at < code.size && nm_decode(decoder, nm_span_slice(code, at, SIZE_MAX),
                                       (uint32_t)(extent->address + at), &instruction)) {
        NM_PUSH(listing->instructions, instruction);
        at += instruction.shape.size;
    }
    routine.end = listing->instructions.count;
    routine.sound = at == code.size;
    NM_PUSH(listing->routines, routine);
}

/* Decoding data as code can succeed, so look for what others do with each routine's bytes. */
static void check_reference(struct nm_listing *listing, const struct nm_instruction *instruction)
{
    struct nm_routine *routine = nm_listing_routine(listing, instruction->target);
    enum nm_reference reference = instruction->shape.reference;
    if (routine == NULL) {
        if (reference != NM_REFERENCE_CODE)
            NM_PUSH(listing->data_references, instruction->target);
    } else if (reference == NM_REFERENCE_CODE) {
        if (nm_listing_instruction(listing, routine, instruction->target) == NM_NOT_FOUND)
            routine->sound = false;
        routine->called |= instruction->shape.flow == NM_FLOW_CALL;
    } else if (reference == NM_REFERENCE_ADDRESS &&
               instruction->target == routine->extent.address) {
        routine->called = true;
    } else if (reference != NM_REFERENCE_TABLE || !listing->binary->is_relocatable) {
        routine->sound = false;
    }
}

static bool may_return(const struct nm_listing *listing, const struct nm_routine *routine)
{
    if (!routine->sound)
        return true;
    for (size_t i = routine->first; i < routine->end; i++) {
        const struct nm_instruction *instruction = &listing->instructions.items[i];
        const struct nm_x86_shape *shape = &instruction->shape;
        bool leaves = (shape->flow == NM_FLOW_JUMP || shape->flow == NM_FLOW_BRANCH) &&
                      instruction->target - routine->extent.address >= routine->extent.size;
        bool runs_on =
            i + 1 == routine->end && (shape->flow == NM_FLOW_NEXT || shape->flow == NM_FLOW_BRANCH);
        if (leaves || runs_on || shape->role == NM_ROLE_RETURN || shape->flow == NM_FLOW_INDIRECT)
            return true;
    }
    return false;
}

/* The addresses of the functions that never return, and of the loader's slots for such imports. */
static struct nm_map find_dead_ends(const struct nm_listing *listing)
{
    struct nm_map dead_ends = { 0 };
    struct nm_symbols imports = nm_symbols_imports(listing->binary);
    for (size_t i = 0; i < imports.count; i++)
        for (size_t n = 0; n < NM_COUNT(imports_that_never_return); n++)
            if (strcmp(imports.items[i].name, imports_that_never_return[n]) == 0)
                nm_map_add(&dead_ends, imports.items[i].address);
    free(imports.items);
    for (size_t i = 0; i < listing->routines.count; i++)
        if (!may_return(listing, &listing->routines.items[i]))
            nm_map_add(&dead_ends, listing->routines.items[i].extent.address);
    return dead_ends;
}

/* The slot that a linker's stub jumps through; any other address is given back. */
static uint32_t look_through_stub(const struct nm_binary *binary, struct nm_decoder *decoder,
                                  uint32_t address)
{
    struct nm_instruction stub;
    if (!nm_decode(decoder, nm_binary_bytes(binary, address), address, &stub))
        return address;
    uint32_t next = address + stub.shape.size;
    if (stub.shape.role == NM_ROLE_LANDING &&
        !nm_decode(decoder, nm_binary_bytes(binary, next), next, &stub))
        return address;
    bool is_stub =
        stub.shape.flow == NM_FLOW_INDIRECT && stub.shape.reference == NM_REFERENCE_MEMORY;
    return is_stub ? stub.target : address;
}

uint32_t nm_listing_callee(const struct nm_binary *binary, struct nm_decoder *decoder,
                           const struct nm_instruction *call)
{
    return call->shape.reference == NM_REFERENCE_CODE
               ? look_through_stub(binary, decoder, call->target)
               : call->target;
}

static void stop_at_dead_ends(struct nm_listing *listing, struct nm_decoder *decoder)
{
    struct nm_map dead_ends = find_dead_ends(listing);
    for (size_t i = 0; i < listing->instructions.count; i++) {
        struct nm_instruction *call = &listing->instructions.items[i];
        if (call->shape.flow != NM_FLOW_CALL || call->shape.reference == NM_REFERENCE_NONE)
            continue;
        if (nm_map_find(&dead_ends, nm_listing_callee(listing->binary, decoder, call)) != NULL)
            call->shape.flow = NM_FLOW_STOP;
    }
    nm_map_free(&dead_ends);
}

static int compare_addresses(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

enum nm_status nm_listing_make(const struct nm_binary *binary, struct nm_listing *out,
                               struct nm_error *err)
{
    struct nm_decoder decoder;
    NM_TRY(nm_decoder_open(&decoder, err));
    *out = (struct nm_listing){ .binary = binary };
    struct nm_code_ranges extents = nm_extents_find(binary);
    nm_undeclared_find(binary, &decoder, &extents);
    for (size_t i = 0; i < extents.count; i++)
        if (extents.items[i].address + extents.items[i].size <= UINT32_MAX)
            add_routine(out, &decoder, &extents.items[i]);
    free(extents.items);

    for (size_t i = 0; i < out->instructions.count; i++)
        if (out->instructions.items[i].shape.reference != NM_REFERENCE_NONE)
            check_reference(out, &out->instructions.items[i]);
    if (out->data_references.count > 0)
        qsort(out->data_references.items, out->data_references.count, sizeof(uint32_t),
              compare_addresses);
    stop_at_dead_ends(out, &decoder);
    nm_decoder_close(&decoder);
    return NM_OK;
}

void nm_listing_free(struct nm_listing *listing)
{
    free(listing->routines.items);
    free(listing->instructions.items);
    free(listing->data_references.items);
}
