#include "learn/number.h"

#include "base/cursor.h"

enum { LONGEST_VARINT = 5 };

const struct nm_number_form nm_number_forms[] = {
    { "u64", 8 }, { "u64le", 8, true }, { "u32", 4 }, { "u32le", 4, true },
    { "u24", 3 }, { "u24le", 3, true }, { "u16", 2 }, { "u16le", 2, true },
    { "u8", 1 },  { "varint", 0 },      { 0 },
};

const struct nm_number_form nm_ber_length_form = { "ber_length", 0 };

const struct nm_number_form *nm_number_form(size_t width, bool little_endian)
{
    for (const struct nm_number_form *form = nm_number_forms; form->type != NULL; form++)
        if (form->width == width && (width <= 1 || form->little_endian == little_endian))
            return form;
    return NULL;
}

static size_t read_varint(struct nm_span bytes, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < NM_MIN(bytes.size, LONGEST_VARINT); i++) {
        *out |= (uint64_t)(bytes.bytes[i] & 0x7f) << 7 * i;
        if (bytes.bytes[i] < 0x80)
            return i + 1;
    }
    return 0;
}

static size_t read_ber_length(struct nm_cursor cursor, uint64_t *out)
{
    if (!nm_cursor_big_endian(&cursor, 1, out))
        return 0;
    if (*out < 0x80)
        return 1;
    size_t more = *out - 0x80;
    return more >= 1 && more <= 4 && nm_cursor_big_endian(&cursor, more, out) ? 1 + more : 0;
}

size_t nm_number_read(const struct nm_number_form *form, struct nm_span bytes, size_t at,
                      uint64_t *out)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_slice(bytes, at, SIZE_MAX));
    if (form == &nm_ber_length_form)
        return read_ber_length(cursor, out);
    if (form->width == 0)
        return read_varint(cursor.span, out);
    bool read = form->little_endian ? nm_cursor_little_endian(&cursor, form->width, out)
                                    : nm_cursor_big_endian(&cursor, form->width, out);
    return read ? form->width : 0;
}
