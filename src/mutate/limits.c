#include "mutate/limits.h"

#include "message/integer.h"
#include "mutate/fields.h"

enum {
    SAMPLE_SIZE = 12, /* whole words of 2, 3 or 4 bytes, for sizes that count those */
    MOST_LIMITS = 32,
    MOST_CORRECTIONS = 4,
    LONGEST_VARINT = 10, /* of 64 bits */
    LONGEST_FILLED = 3,  /* a longer one counts more than NM_LARGEST_FILLING */
    MOST_PARTS = 16,
};

/* Arguments */

bool nm_is_argument(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (node->parent == NULL || type->head != NM_CONTENT || type->derived != NULL ||
        nm_node_is_fixed(node) || node->parent->type->kind != NM_RECORD)
        return false;
    for (const struct nm_node *in = node; in != NULL; in = nm_node_walk(node, in))
        if (in->type->fixed)
            return false;
    return nm_node_size(node) > 0 && !(type->kind == NM_INTEGER && type->encoding == NM_BITS);
}

static bool is_separator(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == ',' || byte == ';';
}

static void drop_separator_before(struct nm_arena *arena, const struct nm_node *node)
{
    while (node->parent != NULL && node->parent->first == node)
        node = node->parent;
    if (node->parent == NULL)
        return;
    struct nm_node *before = nm_node_child(node->parent, nm_node_index(node) - 1);
    struct nm_span bytes = before->bytes;
    if (!nm_node_is_leaf(before) || before->type->head == NM_CONTENT || nm_node_is_fixed(before))
        return;
    while (bytes.size > 0 && is_separator(bytes.bytes[bytes.size - 1]))
        bytes.size--;
    nm_node_set_bytes(arena, before, bytes);
}

static bool drop_word(struct nm_arena *arena, struct nm_node *leaf, size_t from_end)
{
    struct nm_span text = leaf->bytes;
    size_t start = text.size, end = start;
    for (size_t i = 0; i <= from_end; i++) {
        if (start == 0)
            return false;
        end = start;
        while (start > 0 && !is_separator(text.bytes[--start]))
            continue;
    }
    if (start == 0 && end == text.size)
        return false;
    end += start == 0 && !is_separator(text.bytes[0]);
    uint8_t *rest = NM_NEW(arena, uint8_t, text.size);
    memcpy(rest, text.bytes, start);
    memcpy(rest + start, text.bytes + end, text.size - end);
    nm_node_set_bytes(arena, leaf, nm_span_of(rest, text.size - (end - start)));
    return true;
}

bool nm_drop_argument(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth)
{
    if (nth == 0) {
        if (edit->protocol->textual)
            drop_separator_before(edit->arena, node);
        nm_node_set_bytes(edit->arena, node, NM_SPAN(""));
        return true;
    }
    if (nth > MOST_PARTS)
        return false;
    if (nm_node_is_leaf(node))
        return edit->protocol->textual && drop_word(edit->arena, node, nth - 1);
    size_t count = nm_node_count(node);
    if (node->type->kind != NM_LIST || count < 2 || nth > count)
        return false;
    nm_node_remove(nm_node_child(node, count - nth));
    return true;
}

/* Sizes */

/* A number that grows with a value, and where it is to end up. */
struct limit {
    size_t place; /* of a size field, in the tree's walk; NM_NOT_FOUND for the message's size */
    uint64_t target;
    uint64_t mask;        /* of the bits that the field keeps */
    uint64_t empty, gain; /* the number with an empty value, and what SAMPLE_SIZE bytes add */
};

struct limits {
    struct limit items[MOST_LIMITS];
    size_t count;
};

bool nm_is_fillable(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    return type->kind == NM_BYTES && type->head == NM_CONTENT && type->derived == NULL &&
           (type->extent == NM_EXTENT_OPEN || type->extent == NM_EXTENT_RUN) &&
           !nm_node_is_fixed(node);
}

/* Gives the message as it would then be sent. */
static struct nm_node *fill(const struct nm_limit_edit *edit, struct nm_node *leaf, size_t size)
{
    uint8_t *bytes = NM_NEW(edit->arena, uint8_t, size + 1);
    nm_node_set_bytes(edit->arena, leaf, nm_span_of(memset(bytes, 'A', size), size));
    return nm_step_settle(edit->arena, edit->step);
}

/* The greatest number that a varint holds in so many bytes. */
static uint64_t greatest_in(struct nm_arena *arena, const struct nm_type *type, size_t length)
{
    uint64_t low = 0, high = nm_type_largest(type);
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (nm_integer_encode(arena, type, middle).size <= length)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void add_limit(const struct nm_limit_edit *edit, struct limit limit, uint64_t target,
                      struct limits *out)
{
    size_t most = edit->protocol->transport == NM_UDP ? NM_LARGEST_DATAGRAM : edit->most;
    limit.target = target;
    if (out->count < MOST_LIMITS && limit.gain > 0 && limit.gain <= UINT8_MAX &&
        target > limit.empty && target - limit.empty <= most * limit.gain / SAMPLE_SIZE)
        out->items[out->count++] = limit;
}

static struct limits find_limits(const struct nm_limit_edit *edit, struct nm_node *leaf)
{
    struct limits limits = { 0 };
    const struct nm_node *empty = fill(edit, leaf, 0), *filled = fill(edit, leaf, SAMPLE_SIZE);
    size_t place = 0, size = nm_node_size(empty);
    if (edit->protocol->transport == NM_UDP)
        add_limit(edit,
                  (struct limit){ NM_NOT_FOUND, 0, UINT64_MAX, size, nm_node_size(filled) - size },
                  NM_LARGEST_DATAGRAM, &limits);
    for (const struct nm_node *a = empty, *b = filled; a != NULL && b != NULL;
         a = nm_node_walk(empty, a), b = nm_node_walk(filled, b), place++) {
        if (a->type->head != NM_HEAD_LENGTH || a->type->kind != NM_INTEGER)
            continue;
        uint64_t largest = nm_type_largest(a->type);
        struct limit limit = { place, 0, largest, a->number, b->number - a->number };
        add_limit(edit, limit, largest, &limits);
        for (size_t length = 1; nm_is_varint(a) && length <= LONGEST_FILLED; length++) {
            uint64_t greatest = greatest_in(edit->arena, a->type, length);
            add_limit(edit, limit, greatest, &limits);
            add_limit(edit, limit, greatest + 1, &limits);
        }
    }
    return limits;
}

static void reach(const struct nm_limit_edit *edit, struct nm_node *leaf, struct limit limit)
{
    size_t size = (limit.target - limit.empty) * SAMPLE_SIZE / limit.gain;
    /* Sizes on the way grow longer themselves, so the first try can be a few bytes too many. */
    for (size_t tries = 0; tries < MOST_CORRECTIONS; tries++) {
        struct nm_node *root = fill(edit, leaf, size);
        const struct nm_node *field = nm_node_at(root, limit.place);
        uint64_t excess =
            ((field ? field->number : nm_node_size(root)) - limit.target) & limit.mask;
        if (excess == 0 || excess > NM_MIN(size, SAMPLE_SIZE))
            return;
        size -= excess;
    }
}

bool nm_fill_to_limit(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth)
{
    struct nm_node *original = nm_node_clone(edit->arena, node);
    struct limits limits = find_limits(edit, node);
    if (nth < limits.count)
        reach(edit, node, limits.items[nth]);
    else
        nm_node_replace(node, original);
    return nth < limits.count;
}

/* Varints */

bool nm_is_varint(const struct nm_node *node)
{
    return node->type->kind == NM_INTEGER && node->type->encoding >= NM_VARINT &&
           !nm_node_is_fixed(node);
}

static uint64_t settled_number(const struct nm_limit_edit *edit, const struct nm_node *field)
{
    const struct nm_node *root = edit->step->root;
    size_t place = 0;
    for (const struct nm_node *node = root; node != field; node = nm_node_walk(root, node))
        place++;
    /* A choice that follows an expression may take another alternative, with other fields. */
    const struct nm_node *settled = nm_node_at(nm_step_settle(edit->arena, edit->step), place);
    return settled != NULL && settled->type == field->type ? settled->number : field->number;
}

/* The number in `length` bytes, however few it needs. */
static void pad(const struct nm_limit_edit *edit, struct nm_node *node, size_t length)
{
    enum nm_encoding encoding = node->type->encoding;
    struct nm_span own = nm_integer_encode(edit->arena, node->type, settled_number(edit, node));
    size_t extra = length - NM_MIN(length, own.size);
    uint8_t *bytes = NM_NEW(edit->arena, uint8_t, own.size + extra);
    bool low_first = encoding == NM_VARINT || encoding == NM_ZIGZAG || encoding == NM_PREFIXED;
    memset(bytes, low_first || encoding == NM_BASE128 ? 0x80 : 0, own.size + extra);
    memcpy(bytes + (low_first ? 0 : extra), own.bytes, own.size);
    if (low_first && extra > 0) {
        bytes[own.size - 1] |= 0x80;
        bytes[length - 1] = 0;
    } else if (encoding == NM_BER_LENGTH && extra > 0) {
        bytes[extra] = own.size > 1 ? 0 : bytes[extra];
        bytes[0] = (uint8_t)(0x80 | (length - 1));
    }
    nm_node_set_bytes(edit->arena, node, nm_span_of(bytes, own.size + extra));
}

bool nm_stretch_varint(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth)
{
    if (nth < LONGEST_VARINT) {
        pad(edit, node, nth + 2); /* the last is too long for any reader */
        return true;
    }
    size_t length = (nth - LONGEST_VARINT) / 2 + 1;
    uint64_t greatest = greatest_in(edit->arena, node->type, length);
    if (length > 1 && greatest == greatest_in(edit->arena, node->type, length - 1))
        return false;
    nm_node_set_number(edit->arena, node, greatest + (nth - LONGEST_VARINT) % 2);
    return true;
}

/* Strategies */

struct change {
    bool (*takes)(const struct nm_node *node);
    bool (*make)(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);
    size_t most_ways;
};

static double weigh(const struct nm_node *node, const void *change)
{
    return ((const struct change *)change)->takes(node);
}

static bool apply(struct nm_mutation *mutation, struct change change)
{
    struct nm_node *node = nm_mutation_pick(mutation, weigh, &change);
    if (node == NULL)
        return false;
    struct nm_limit_edit edit = { mutation->test.protocol,
                                  &mutation->test.steps.items[mutation->focus], mutation->arena,
                                  NM_MAX_VALUE_SIZE };
    /* The list's length is not known, so a draw past its end is followed by a lower one. */
    for (size_t ways = change.most_ways; ways > 0;) {
        ways = nm_rng_below(mutation->mutator->rng, ways);
        if (change.make(&edit, node, ways))
            return true;
    }
    return false;
}

static bool drop_argument(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    return apply(mutation, (struct change){ nm_is_argument, nm_drop_argument, MOST_PARTS / 2 });
}

static bool fill_to_limit(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    return apply(mutation, (struct change){ nm_is_fillable, nm_fill_to_limit, MOST_LIMITS / 4 });
}

static bool stretch_varint(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    return apply(mutation,
                 (struct change){ nm_is_varint, nm_stretch_varint, (size_t)3 * LONGEST_VARINT });
}

/* A filled message costs as much as tens of others, and the sweep sends each once anyway. */
const struct nm_strategy nm_limit_strategies[] = {
    { "drop-argument", NM_LEVEL_STRUCTURE, 1.5, drop_argument },
    { "fill-to-limit", NM_LEVEL_STRUCTURE, 0.2, fill_to_limit },
    { "varint-length", NM_LEVEL_STRUCTURE, 0.5, stretch_varint },
    { 0 },
};
