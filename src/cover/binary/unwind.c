/* The format is in the Linux Standard Base, "Exception Frames". */
#include "cover/binary/unwind.h"

#include "base/cursor.h"

#include <dwarf.h>

enum { MAX_AUGMENTATION = 8, MAX_LEB128 = 10 };

struct frames {
    struct nm_span bytes;
    uint64_t address;
};

/* What a common entry (CIE) says of the function entries (FDE) that refer to it. */
struct common {
    uint64_t pointer_encoding, call_sites_encoding;
    bool has_extra, has_handlers;
};

static bool read_leb128(struct nm_cursor *cursor, uint64_t *out)
{
    uint64_t byte;
    *out = 0;
    for (unsigned i = 0; i < MAX_LEB128 && nm_cursor_little_endian(cursor, 1, &byte); i++) {
        *out |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* The cursor's span starts at the address `base`. */
static bool read_pointer(struct nm_cursor *cursor, uint64_t base, uint64_t encoding, uint64_t *out)
{
    static const uint8_t widths[16] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8,
        [DW_EH_PE_sdata4] = 4, [DW_EH_PE_sdata8] = 8,
    };
    uint64_t here = base + cursor->at, form = encoding & 0x0f, origin = encoding & 0x70;
    if (widths[form] == 0 || !nm_cursor_little_endian(cursor, widths[form], out))
        return false;
    if (form == DW_EH_PE_sdata4)
        *out = (uint64_t)(int32_t)*out;
    if (origin == DW_EH_PE_pcrel)
        *out += here;
    return origin == DW_EH_PE_pcrel || origin == DW_EH_PE_absptr;
}

static bool read_augmentation(struct nm_cursor *cursor, uint8_t letter, struct common *common)
{
    uint64_t encoding, ignored;
    switch (letter) {
    case 'z':
        common->has_extra = true;
        return read_leb128(cursor, &ignored);
    case 'R':
        return nm_cursor_little_endian(cursor, 1, &common->pointer_encoding);
    case 'L':
        common->has_handlers = true;
        return nm_cursor_little_endian(cursor, 1, &common->call_sites_encoding);
    case 'P':
        return nm_cursor_little_endian(cursor, 1, &encoding) &&
               read_pointer(cursor, 0, encoding, &ignored);
    default:
        /* That includes 'S', a signal's return path, whose range starts a byte before its code. */
        return false;
    }
}

static bool read_common(const struct frames *frames, size_t at, struct common *common)
{
    struct nm_cursor cursor = nm_cursor_over(frames->bytes);
    uint64_t id, ignored;
    if (!nm_cursor_skip(&cursor, at) || !nm_cursor_skip(&cursor, 4) ||
        !nm_cursor_little_endian(&cursor, 4, &id) || id != 0 || !nm_cursor_skip(&cursor, 1))
        return false;
    struct nm_span letters = nm_span_slice(nm_cursor_rest(&cursor), 0, MAX_AUGMENTATION);
    size_t count = nm_span_find(letters, NM_SPAN("\0"));
    if (count == NM_NOT_FOUND || !nm_cursor_skip(&cursor, count + 1))
        return false;
    /* The two alignment factors, and the register of the return address. */
    for (int i = 0; i < 3; i++)
        if (!read_leb128(&cursor, &ignored))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!read_augmentation(&cursor, letters.bytes[i], common))
            return false;
    return true;
}

/* A function's rules begin by stepping over its first instruction. A part that was split from one
 * begins by describing the frame that it finds. */
static bool describes_frame(uint64_t rule)
{
    return rule == DW_CFA_def_cfa || rule == DW_CFA_def_cfa_offset ||
           rule == DW_CFA_def_cfa_register || rule == DW_CFA_def_cfa_expression ||
           (rule & 0xc0) == DW_CFA_offset;
}

static bool read_function(const struct frames *frames, size_t at, struct nm_span record,
                          struct nm_code_range *extent)
{
    struct nm_cursor cursor = nm_cursor_over(record);
    struct common common = { .pointer_encoding = DW_EH_PE_absptr };
    uint64_t back, extra_size = 0, first_rule;
    if (!nm_cursor_little_endian(&cursor, 4, &back) || back == 0 || back > at ||
        !read_common(frames, at - back, &common) ||
        !read_pointer(&cursor, frames->address + at, common.pointer_encoding, &extent->address) ||
        !read_pointer(&cursor, 0, common.pointer_encoding & 0x0f, &extent->size))
        return false;
    if (common.has_extra && !read_leb128(&cursor, &extra_size))
        return false;
    struct nm_cursor extra = cursor;
    if (!nm_cursor_skip(&cursor, extra_size))
        return false;
    /* A distance of 0 stands for no table. */
    if (!common.has_handlers ||
        !read_pointer(&extra, frames->address + at, common.call_sites_encoding,
                      &extent->call_sites) ||
        extent->call_sites - frames->address < frames->bytes.size)
        extent->call_sites = 0;
    extent->has_handlers = common.has_handlers;
    extent->starts_mid_frame =
        nm_cursor_little_endian(&cursor, 1, &first_rule) && describes_frame(first_rule);
    return true;
}

static struct frames find_frames(const struct nm_binary *binary)
{
    struct frames frames = { 0 };
    frames.bytes = nm_binary_section(binary, ".eh_frame", &frames.address);
    if (frames.bytes.size > 0 || binary->unwind_index == 0)
        return frames;
    /* With no section headers, the index that the unwinder uses still points to them. */
    struct nm_cursor index = nm_cursor_over(nm_binary_bytes(binary, binary->unwind_index));
    uint64_t encoding;
    if (nm_cursor_skip(&index, 1) && nm_cursor_little_endian(&index, 1, &encoding) &&
        nm_cursor_skip(&index, 2) &&
        read_pointer(&index, binary->unwind_index, encoding, &frames.address))
        frames.bytes = nm_binary_bytes(binary, frames.address);
    return frames;
}

void nm_unwind_add_extents(const struct nm_binary *binary, struct nm_code_ranges *extents)
{
    struct frames frames = find_frames(binary);
    struct nm_cursor cursor = nm_cursor_over(frames.bytes);
    uint64_t size;
    struct nm_span record;
    while (nm_cursor_little_endian(&cursor, 4, &size) && size > 0 &&
           nm_cursor_take(&cursor, size, &record)) {
        struct nm_code_range extent = { 0 };
        if (read_function(&frames, cursor.at - size, record, &extent))
            NM_PUSH(*extents, extent);
    }
}

static bool read_offset(struct nm_cursor *cursor, uint64_t encoding, uint64_t *out)
{
    return encoding == DW_EH_PE_uleb128 ? read_leb128(cursor, out)
                                        : read_pointer(cursor, 0, encoding, out);
}

/* The table is that of the Itanium C++ ABI, which C's cleanups and Rust use too. */
void nm_unwind_landing_pads(const struct nm_binary *binary, const struct nm_code_range *extent,
                            void (*visit)(void *context, uint64_t address), void *context)
{
    struct nm_cursor cursor = nm_cursor_over(nm_binary_bytes(binary, extent->call_sites));
    uint64_t base = extent->address, encoding, size, pad, ignored;
    if (extent->call_sites == 0 || !nm_cursor_little_endian(&cursor, 1, &encoding) ||
        (encoding != DW_EH_PE_omit &&
         !read_pointer(&cursor, extent->call_sites, encoding, &base)) ||
        !nm_cursor_little_endian(&cursor, 1, &encoding) ||
        (encoding != DW_EH_PE_omit && !read_leb128(&cursor, &ignored)) ||
        !nm_cursor_little_endian(&cursor, 1, &encoding) || !read_leb128(&cursor, &size))
        return;
    cursor = nm_cursor_over(nm_span_slice(nm_cursor_rest(&cursor), 0, size));
    /* A row: where some calls start, their length, their pad, and its action. */
    for (uint64_t rows = 0; rows < extent->size && read_offset(&cursor, encoding, &ignored) &&
                            read_offset(&cursor, encoding, &size) &&
                            read_offset(&cursor, encoding, &pad) && read_leb128(&cursor, &ignored);
         rows++)
        if (pad != 0)
            visit(context, base + pad);
}
