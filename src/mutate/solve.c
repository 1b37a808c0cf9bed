#include "mutate/solve.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* Of an odd number, modulo 2^64. Each round of Newton's method doubles the bits that are right. */
static uint64_t inverse_of(uint64_t odd)
{
    uint64_t inverse = odd;
    for (int round = 0; round < 5; round++)
        inverse *= 2 - odd * inverse;
    return inverse;
}

int64_t nm_solve_linear(uint64_t have, uint64_t want, int64_t slope, size_t width)
{
    /* No program scales by more; a larger factor is a hash, which wraps around. */
    enum { LARGEST_SCALE = 1 << 16 };
    int64_t gap = nm_sign_extend(want - have, width);
    if (slope == 0)
        return 0;
    if (slope == -1)
        return (int64_t)(0 - (uint64_t)gap);
    if ((slope & 1) != 0 && gap % slope != 0 && (slope > LARGEST_SCALE || slope < -LARGEST_SCALE))
        return nm_sign_extend((uint64_t)gap * inverse_of((uint64_t)slope), width);
    return gap / slope;
}

static int64_t slope_of(const struct nm_equation *equation, uint64_t operand, int64_t change)
{
    int64_t moved = nm_sign_extend(operand - equation->have, equation->width);
    if (change == -1)
        return (int64_t)(0 - (uint64_t)moved);
    return change != 0 && moved % change == 0 ? moved / change : 0;
}

static void add_text(struct nm_splices *out, size_t at, size_t size, const char *text)
{
    NM_ARENA_PUSH(out->arena, *out,
                  (struct nm_splice){ at, size, nm_arena_copy(out->arena, nm_span_of_text(text)) });
}

static bool is_digit(uint8_t byte, unsigned base)
{
    return base == 16 ? isxdigit(byte) : isdigit(byte);
}

static void as_text(const struct nm_equation *equation, unsigned base, struct nm_splices *out)
{
    struct nm_span bytes = equation->view->bytes;
    const struct nm_influence *last = &equation->influences[equation->count - 1];
    size_t at = equation->influences[0].at, size = last->at + 1 - at;
    while (at > 0 && size < NM_MOST_INFLUENCES && isdigit(bytes.bytes[at - 1]))
        at--, size++;
    uint64_t number, old_digit, new_digit;
    if (!is_digit(last->byte, base) ||
        !nm_span_to_number(nm_span_slice(bytes, at, size), base, &number) ||
        !nm_span_to_number(nm_span_slice(bytes, last->at, 1), base, &old_digit) ||
        !nm_span_to_number(nm_span_of(&last->byte, 1), base, &new_digit))
        return;
    int64_t slope = slope_of(equation, last->operand, (int64_t)(new_digit - old_digit));
    if (slope == 0)
        return;
    number += (uint64_t)nm_solve_linear(equation->have, equation->want, slope, equation->width);
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, (int64_t)number);
    if (base == 10 && (int64_t)number < 0)
        add_text(out, at, size, text);
    if ((int64_t)number < 0)
        number &= UINT64_MAX >> (64 - 8 * equation->width);
    snprintf(text, sizeof text, base == 16 ? "%" PRIx64 : "%" PRIu64, number);
    add_text(out, at, size, text);
}

/* A copy of the bytes that the influences span. */
static uint8_t *add_span(const struct nm_equation *equation, struct nm_splices *out)
{
    size_t at = equation->influences[0].at;
    size_t size = equation->influences[equation->count - 1].at + 1 - at;
    struct nm_span copy = nm_arena_copy(out->arena, nm_span_slice(equation->view->bytes, at, size));
    NM_ARENA_PUSH(out->arena, *out, (struct nm_splice){ at, size, copy });
    return (uint8_t *)copy.bytes;
}

static void as_binary(const struct nm_equation *equation, bool is_big_endian,
                      struct nm_splices *out)
{
    const struct nm_influence *influences = equation->influences;
    const uint8_t *old = equation->view->bytes.bytes;
    size_t count = equation->count;
    const struct nm_influence *lowest = &influences[is_big_endian ? count - 1 : 0];
    int64_t slope = slope_of(equation, lowest->operand, lowest->byte - old[lowest->at]);
    if (slope == 0 || count > sizeof(uint64_t))
        return;
    uint64_t number = 0;
    for (size_t i = 0; i < count; i++)
        number |= (uint64_t)old[influences[is_big_endian ? count - 1 - i : i].at] << (8 * i);
    number += (uint64_t)nm_solve_linear(equation->have, equation->want, slope, equation->width);
    uint8_t *bytes = add_span(equation, out);
    for (size_t i = 0; i < count; i++)
        bytes[influences[is_big_endian ? count - 1 - i : i].at - influences[0].at] =
            (uint8_t)(number >> (8 * i));
}

void nm_solve_as_number(const struct nm_equation *equation, struct nm_splices *out)
{
    if (equation->count == 0)
        return;
    as_text(equation, 10, out);
    as_text(equation, 16, out);
    as_binary(equation, true, out);
    if (equation->count > 1)
        as_binary(equation, false, out);
}

void nm_solve_by_bits(const struct nm_equation *equation, struct nm_splices *out)
{
    /* Gaussian elimination. A row says which flips, together, change which bits of the operand. */
    struct row {
        uint64_t bits, flips;
    } rows[64] = { 0 };
    size_t count = NM_MIN(equation->count, 64);
    for (size_t i = 0; i < count; i++) {
        struct row row = { equation->influences[i].operand ^ equation->have, (uint64_t)1 << i };
        while (row.bits != 0) {
            struct row *pivot = &rows[__builtin_ctzll(row.bits)];
            if (pivot->bits == 0)
                *pivot = row, row.bits = 0;
            else
                row = (struct row){ row.bits ^ pivot->bits, row.flips ^ pivot->flips };
        }
    }
    struct row sum = { equation->have ^ equation->want };
    for (size_t bit = 0; bit < NM_COUNT(rows); bit++)
        if (sum.bits >> bit & 1)
            sum = (struct row){ sum.bits ^ rows[bit].bits, sum.flips ^ rows[bit].flips };
    if (sum.flips == 0)
        return;
    uint8_t *bytes = add_span(equation, out);
    for (size_t i = 0; i < count; i++) {
        const struct nm_influence *flip = &equation->influences[i];
        if (sum.flips >> i & 1)
            bytes[flip->at - equation->influences[0].at] ^=
                flip->byte ^ equation->view->bytes.bytes[flip->at];
    }
}
