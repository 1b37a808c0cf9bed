/* Decodes .text from end to end, and cuts it only where a function surely starts. Two functions
 * that are taken for one do no harm. A case of a switch that is taken for a function would. */
#include "cover/binary/undeclared.h"

enum entry { POINTED_AT = 1, CALLED = 2 };

struct text {
    const struct nm_binary *binary;
    struct nm_decoder *decoder;
    uint64_t address;
    struct nm_span bytes;
    uint8_t *entries; /* for each byte */
};

static void note(const struct text *text, uint64_t address, enum entry entry)
{
    if (address - text->address < text->bytes.size)
        text->entries[address - text->address] |= entry;
}

/* A byte that is no instruction passes for one that does not run on. */
static struct nm_instruction decode_at(const struct text *text, size_t at)
{
    struct nm_instruction instruction;
    if (nm_decode(text->decoder, nm_span_slice(text->bytes, at, SIZE_MAX),
                  (uint32_t)(text->address + at), &instruction))
        return instruction;
    return (struct nm_instruction){ .shape = { .size = 1, .flow = NM_FLOW_STOP } };
}

static void note_references(const struct text *text)
{
    for (size_t at = 0; at < text->bytes.size;) {
        struct nm_instruction instruction = decode_at(text, at);
        const struct nm_x86_shape *shape = &instruction.shape;
        if (shape->flow == NM_FLOW_CALL && shape->reference == NM_REFERENCE_CODE)
            note(text, instruction.target, CALLED);
        else if (shape->reference == NM_REFERENCE_ADDRESS)
            note(text, instruction.target, POINTED_AT);
        at += shape->size;
    }
}

static void note_pointer(void *text, uint64_t address)
{
    note(text, address, POINTED_AT);
}

static void cut(const struct text *text, struct nm_code_ranges *out)
{
    size_t start = 0, end = 0;
    bool runs_on = false, may_switch = false;
    for (size_t at = 0; at < text->bytes.size;) {
        uint8_t entry = text->entries[at];
        if (at > start && ((entry & CALLED) || (entry != 0 && !runs_on && !may_switch))) {
            if (end > start)
                NM_PUSH(*out, (struct nm_code_range){ text->address + start, end - start });
            start = at;
            may_switch = false;
        }
        struct nm_x86_shape shape = decode_at(text, at).shape;
        at += shape.size;
        if (shape.role == NM_ROLE_PADDING)
            continue;
        end = at;
        runs_on = shape.flow == NM_FLOW_NEXT || shape.flow == NM_FLOW_BRANCH;
        may_switch |= shape.flow == NM_FLOW_INDIRECT && shape.reference != NM_REFERENCE_MEMORY;
    }
    if (end > start)
        NM_PUSH(*out, (struct nm_code_range){ text->address + start, end - start });
}

void nm_undeclared_find(const struct nm_binary *binary, struct nm_decoder *decoder,
                        struct nm_code_ranges *extents)
{
    struct text text = { binary, decoder };
    text.bytes = nm_binary_section(binary, ".text", &text.address);
    const struct nm_segment *segment = nm_binary_segment(binary, text.address);
    uint64_t end = text.address + text.bytes.size, declared = 0;
    for (size_t i = 0; i < extents->count; i++)
        declared += extents->items[i].size;
    if (binary->is_go || 2 * declared >= text.bytes.size || !segment->executable ||
        end > UINT32_MAX)
        return;

    text.entries = nm_alloc(text.bytes.size, 1);
    note_references(&text);
    nm_binary_each_pointer(binary, note_pointer, &text);
    note(&text, binary->entry, CALLED);
    for (size_t i = 0; i < extents->count; i++)
        note(&text, extents->items[i].address, CALLED);
    struct nm_code_ranges found = { 0 };
    cut(&text, &found);
    free(text.entries);

    /* Exported functions keep their names. */
    for (size_t i = 0, next = 0; i < found.count; i++) {
        while (next < extents->count && extents->items[next].address < found.items[i].address)
            next++;
        if (next < extents->count && extents->items[next].address == found.items[i].address)
            found.items[i].name = extents->items[next].name;
    }
    free(extents->items);
    *extents = found;
}
