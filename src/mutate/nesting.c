/* Values of a recursive type, nested deeper or less deep. A type has fields only to its stated
 * depth, so the levels are made one at a time, as bytes around those that there are. */
#include "message/eval.h"
#include "message/parse.h"
#include "mutate/fields.h"

enum {
    MOST_DOUBLINGS = 17, /* levels enough to fill a stack of 8 MB with frames of 64 bytes */
    USUAL_DOUBLINGS = 9,
    LARGEST_STREAM = 1 << 20,
    LARGEST_DATAGRAM = 60000,
    MOST_CHECKSUMMED_LEVELS = 64, /* each reads all the levels inside it */
    WRAPPER_TRIES = 12,
};

static double weigh_level(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->type->recursion != NULL;
}

/* One of the next levels inside this one, or NULL. None lies in a transform, which has no part
 * that comes before it and part that comes after. */
static struct nm_node *inner_level(struct nm_rng *rng, const struct nm_node *level)
{
    struct nm_node *picked = NULL;
    size_t seen = 0;
    for (struct nm_node *node = level->first; node != NULL;) {
        bool is_level = node->type->recursion == level->type->recursion;
        if (is_level && nm_rng_one_in(rng, ++seen))
            picked = node;
        node = (is_level || node->type->kind == NM_TRANSFORM ? nm_node_skip : nm_node_walk)(level,
                                                                                            node);
    }
    return picked;
}

/* A level with a hole where the next one goes. */
struct wrapper {
    struct nm_node *level, *hole;
};

/* The message's own if it has one; else a valid one, of the top level, whose defaults nest. */
static struct wrapper find_wrapper(struct nm_mutation *mutation, const struct nm_node *level)
{
    struct nm_rng *rng = mutation->mutator->rng;
    const struct nm_type *top = level->type;
    for (const struct nm_node *above = level; above != NULL; above = above->parent)
        top = above->type->recursion == top->recursion ? above->type : top;
    struct wrapper wrapper = { 0 };
    for (size_t i = nm_rng_below(rng, 2); wrapper.hole == NULL && i < WRAPPER_TRIES; i++) {
        wrapper.level = i == 0 ? nm_node_clone(mutation->arena, level)
                               : nm_node_build(mutation->arena, top, rng);
        wrapper.hole = inner_level(rng, wrapper.level);
    }
    /* Other items would only make each level longer. */
    for (struct nm_node *node = wrapper.hole; node != NULL && node->parent != NULL;
         node = node->parent) {
        struct nm_node *list = node->parent;
        while (list->type->kind == NM_LIST && (list->first != node || node->next != NULL))
            nm_node_remove(list->first != node ? list->first : node->next);
    }
    return wrapper;
}

/* The value grows outwards, from the middle of its room. */
struct nest {
    uint8_t *room;
    size_t from, to, capacity, largest;
};

static bool add_level(struct nest *nest, struct nm_span around, size_t hole_at)
{
    if (nest->to - nest->from + around.size > nest->largest ||
        hole_at > NM_MIN(nest->from, around.size) ||
        around.size - hole_at > nest->capacity - nest->to)
        return false;
    nest->from -= hole_at;
    memcpy(nest->room + nest->from, around.bytes, hole_at);
    memcpy(nest->room + nest->to, around.bytes + hole_at, around.size - hole_at);
    nest->to += around.size - hole_at;
    return true;
}

/* The wrapper's own bytes, with its sizes right for what the nest holds now. */
static struct nm_span bytes_around(struct nm_arena *arena, struct wrapper wrapper,
                                   const struct nest *nest)
{
    struct nm_node content = { .type = wrapper.hole->type,
                               .raw = true,
                               .bytes =
                                   nm_span_of(nest->room + nest->from, nest->to - nest->from) };
    nm_node_replace(wrapper.hole, &content);
    nm_derive(&(struct nm_scope){ .arena = arena, .node = wrapper.level }, wrapper.level);
    wrapper.hole->bytes.size = 0;
    return nm_node_bytes(arena, wrapper.level);
}

static struct nm_span wrapped(struct nm_mutation *mutation, struct wrapper wrapper,
                              struct nm_span core, size_t levels)
{
    enum { GROWTH_OF_SIZES = 8 };
    struct nm_arena *arena = mutation->arena;
    bool alike = true; /* every level has the same bytes */
    for (struct nm_node *node = wrapper.level; node != NULL;
         node = (node == wrapper.hole ? nm_node_skip : nm_node_walk)(wrapper.level, node)) {
        const struct nm_expr *derived = node->type->derived;
        alike &= derived == NULL;
        if (derived != NULL && (derived->uses & NM_USES_LATE_HOOK) != 0)
            levels = NM_MIN(levels, MOST_CHECKSUMMED_LEVELS);
    }
    struct nest nest = { .largest = mutation->test.protocol->transport == NM_UDP ? LARGEST_DATAGRAM
                                                                                 : LARGEST_STREAM };
    size_t side = NM_MIN(levels * (nm_node_size(wrapper.level) + GROWTH_OF_SIZES), nest.largest);
    nest.capacity = side * 2 + core.size;
    nest.room = NM_NEW(arena, uint8_t, nest.capacity + 1);
    nest.from = nest.to = side;
    add_level(&nest, core.size > 0 ? core : NM_SPAN(""), 0);

    struct nm_span around = { 0 };
    size_t hole_at = 0;
    for (size_t i = 0; i < levels; i++) {
        if (i == 0 || !alike) {
            around = bytes_around(arena, wrapper, &nest);
            hole_at = nm_node_offset(wrapper.hole);
        }
        if (!add_level(&nest, around, hole_at))
            break;
    }
    return nm_span_of(nest.room + nest.from, nest.to - nest.from);
}

static struct nm_span settled_bytes(struct nm_arena *arena, const struct nm_node *node)
{
    struct nm_node *clone = nm_node_clone(arena, node);
    nm_derive(&(struct nm_scope){ .arena = arena, .node = clone }, clone);
    return nm_node_bytes(arena, clone);
}

bool nm_mutate_nesting(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_arena *arena = mutation->arena;
    struct nm_rng *rng = mutation->mutator->rng;
    struct nm_node *level = nm_mutation_pick(mutation, weigh_level, NULL);
    if (level == NULL)
        return false;
    const struct nm_node *inner = nm_rng_one_in(rng, 4) ? inner_level(rng, level) : NULL;
    struct nm_span bytes = settled_bytes(arena, inner != NULL ? inner : level);
    size_t doublings =
        nm_rng_below(rng, (nm_rng_one_in(rng, 4) ? MOST_DOUBLINGS : USUAL_DOUBLINGS) + 1);
    if (inner == NULL) {
        struct wrapper wrapper = find_wrapper(mutation, level);
        if (wrapper.hole == NULL)
            return false;
        bytes = wrapped(mutation, wrapper, bytes, (size_t)1 << doublings);
    }
    /* Past the stated depth the bytes have no fields, and may not parse at all. */
    struct nm_node *tree = nm_parse(arena, level->type, bytes, true).root;
    if (tree->flawed)
        nm_node_set_bytes(arena, level, bytes);
    else
        nm_node_replace(level, tree);
    return true;
}
