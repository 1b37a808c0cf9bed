#include "triage/overflow.h"

enum { LEAST_OVERFLOW = 16, KEPT_END = 8, FILLER = 'A' };

static struct nm_node *longest_value(const struct nm_case *test)
{
    struct nm_node *longest = NULL;
    for (size_t step = 0; step < test->steps.count; step++) {
        struct nm_node *root = test->steps.items[step].root;
        for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
            if (nm_node_is_leaf(node) && node->type->derived == NULL &&
                node->type->extent != NM_EXTENT_FIXED &&
                node->bytes.size >= (longest ? longest->bytes.size : LEAST_OVERFLOW))
                longest = node;
    }
    return longest;
}

/* Filler goes before the value's end, which may close a quote or a line. */
static struct nm_case with_filler(const struct nm_case *test, bool keeps_start, size_t added,
                                  struct nm_arena *arena)
{
    struct nm_case probe = nm_case_clone(arena, test);
    struct nm_node *leaf = longest_value(&probe);
    size_t start = leaf->bytes.size - KEPT_END, size = leaf->bytes.size + added;
    uint8_t *bytes = memset(NM_NEW(arena, uint8_t, size), FILLER, size);
    memcpy(bytes, leaf->bytes.bytes, keeps_start ? start : 0);
    memcpy(bytes + start + added, leaf->bytes.bytes + start, KEPT_END);
    nm_node_set_bytes(arena, leaf, nm_span_of(bytes, size));
    return probe;
}

bool nm_overflow_probes(const struct nm_case *test, struct nm_arena *arena,
                        struct nm_overflow_probes *out)
{
    /* Past the return address itself; and past saved registers and a few variables before it. */
    static const size_t added[NM_OVERFLOW_LENGTHS] = { 24, 96 };
    if (longest_value(test) == NULL)
        return false;
    out->filled = with_filler(test, false, 0, arena);
    for (size_t i = 0; i < NM_OVERFLOW_LENGTHS; i++)
        out->longer[i] = with_filler(test, true, added[i], arena);
    return true;
}
