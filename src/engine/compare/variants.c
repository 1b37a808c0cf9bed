#include "engine/compare/variants.h"

#include "mutate/view.h"

#include <ctype.h>

/* The letters differ from place to place, so that an operand shows where it came from. */
static bool vary_value(struct nm_buffer *value, enum nm_variant variant, size_t nth)
{
    enum { LONG_ENOUGH = 24 }; /* for a word that a compiler compares in place */
    static const char letters[] = "qzjxkvbwyfgmpuhcdlrsniteoaQZJXKVBWYFGMPUHCDLRSNITEOA";
    if (variant == NM_WITH_LONG_VALUES) {
        bool grows = value->size < LONG_ENOUGH;
        while (value->size < LONG_ENOUGH)
            nm_buffer_add_byte(value, letters[(value->size + 13 * nth) % (sizeof letters - 1)]);
        return grows;
    }
    if (value->size > 0 && isdigit(value->bytes[0]))
        return false;
    nm_buffer_clear(value);
    nm_buffer_printf(value, "%zu", 1234 + nth);
    return true;
}

static bool vary(struct nm_work *work, struct nm_step *step, enum nm_variant variant,
                 struct nm_arena *arena)
{
    enum { MOST_VALUES = 4 };
    struct nm_view view = nm_view_of(arena, step);
    *step = nm_step_clone(arena, &view.step);
    size_t varied = 0;
    for (size_t i = 0; i < view.leaves.count && varied < MOST_VALUES; i++) {
        const struct nm_view_leaf *leaf = &view.leaves.items[i];
        nm_buffer_replace(&work->bytes, 0, SIZE_MAX, leaf->node->bytes);
        if (!nm_view_leaf_can_grow(leaf) || !vary_value(&work->bytes, variant, varied))
            continue;
        nm_node_set_bytes(arena, nm_node_at(step->root, leaf->place), nm_buffer_span(&work->bytes));
        varied++;
    }
    return varied > 0;
}

bool nm_case_variant(struct nm_work *work, const struct nm_case *test, enum nm_variant variant,
                     struct nm_arena *arena, struct nm_case *out)
{
    size_t last = test->steps.count - 1;
    struct nm_step step = test->steps.items[last];
    if ((variant == NM_WITH_NUMBERS && !work->protocol->textual) ||
        (variant != NM_AS_IT_IS && !vary(work, &step, variant, arena)))
        return false;
    *out = nm_case_with(arena, test, last, step);
    return true;
}
