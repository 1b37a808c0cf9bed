/* A size's `math` is Python. Its values tell what it does: sums, products and whole divisions by
 * constants all rise in even steps. */
#include "formats/boofuzz/model.h"

/* Two steps of up to a block of 16 bytes lie among the sizes tried. */
enum { SIZES_TRIED = 40, LARGEST_VALUE = 1 << 30 };

static bool value_at(const struct nm_py_call *call, const struct nm_py_value *function,
                     int64_t size, int64_t *out)
{
    struct nm_py_value value = nm_py_apply(call, function, size);
    *out = value.integer;
    return value.kind == NM_PY_INTEGER && *out > -LARGEST_VALUE && *out < LARGEST_VALUE;
}

static int64_t next_rise(const int64_t *values, int64_t from)
{
    int64_t at = from;
    while (at < SIZES_TRIED && values[at] == values[from])
        at++;
    return at;
}

bool nm_bf_link_math(struct nm_bf_link *link, const struct nm_py_call *call,
                     const struct nm_py_value *function)
{
    static const int64_t far_sizes[] = { 255, 256, 1001, 70001 };
    int64_t values[SIZES_TRIED];
    for (int64_t size = 0; size < SIZES_TRIED; size++)
        if (!value_at(call, function, size, &values[size]))
            return false;
    int64_t first = next_rise(values, 0);
    int64_t second = next_rise(values, first);
    if (second == SIZES_TRIED || second < 2 * first || values[first] < values[0])
        return false;
    struct nm_bf_stairs stairs = { second - 2 * first, second - first, values[first] - values[0] };
    for (size_t i = 0; i < SIZES_TRIED + NM_COUNT(far_sizes); i++) {
        int64_t size = i < SIZES_TRIED ? (int64_t)i : far_sizes[i - SIZES_TRIED];
        int64_t value;
        if (!value_at(call, function, size, &value) ||
            value != (size + stairs.before) / stairs.step * stairs.rise + values[0])
            return false;
    }
    if (stairs.step == 1) {
        link->offset = link->offset * stairs.rise + values[0];
    } else {
        stairs.before += link->offset;
        link->offset = values[0];
    }
    link->stairs = stairs;
    return true;
}
