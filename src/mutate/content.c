/* Byte mutations: on a content field for SPFuzz, and anywhere in a message for SATFuzz. */
#include "mutate/fields.h"

/* A whole group of fields is sometimes one value too, as a mail path is. */
static double weigh_content(const struct nm_node *node, const void *context)
{
    const struct nm_protocol *protocol = context;
    if (node->type->head != NM_CONTENT)
        return 0;
    if (nm_node_is_leaf(node))
        return node->type->derived != NULL ? 0.1 : 1;
    if (!protocol->textual || node->parent == NULL)
        return 0;
    for (const struct nm_node *in = node; in != NULL; in = nm_node_walk(node, in))
        if (in->type->derived || in->type->fixed || in->type->aside ||
            in->type->head == NM_HEAD_COMMAND || in->type->extent == NM_EXTENT_EOL)
            return 0;
    return 0.5;
}

static void change_integer(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_rng *rng = mutation->mutator->rng;
    unsigned bits = field->type->bits > 0 ? NM_MIN(field->type->bits, 64) : 64;
    uint64_t step = nm_rng_between(rng, 1, 35);
    const uint64_t numbers[] = {
        field->number ^ (uint64_t)1 << nm_rng_below(rng, bits),
        field->number + step,
        field->number - step,
        nm_boundary_integer(rng, bits),
        nm_rng_below(rng, 256),
        nm_rng_next(rng),
    };
    nm_node_set_number(mutation->arena, field, numbers[nm_rng_below(rng, NM_COUNT(numbers))]);
}

static bool is_number_alone(const struct nm_type *type)
{
    return type->kind == NM_INTEGER && type->encoding != NM_DECIMAL &&
           type->encoding != NM_HEXADECIMAL;
}

/* Another size would shift every later field, which the head strategies do already. */
static void keep_width(struct nm_buffer *value, const struct nm_node *field)
{
    if (field->type->kind != NM_BYTES || field->type->extent != NM_EXTENT_FIXED)
        return;
    if (value->size < field->bytes.size)
        nm_buffer_add(value, nm_span_slice(field->bytes, value->size, SIZE_MAX));
    value->size = field->bytes.size;
}

static bool change_content(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    struct nm_node *field = nm_mutation_pick(mutation, weigh_content, mutation->test.protocol);
    if (field == NULL)
        return false;
    struct nm_rng *rng = mutation->mutator->rng;
    if (field->type->derived != NULL && nm_rng_one_in(rng, 2)) {
        nm_node_pin(field, NM_PIN_FLIP, (int32_t)nm_rng_below(rng, 64));
        return true;
    }
    if (is_number_alone(field->type) ||
        (field->type->kind == NM_INTEGER && nm_rng_one_in(rng, 2))) {
        change_integer(mutation, field);
        return true;
    }
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    if (strategy->change_bytes == nm_bytes_splice || strategy->change_bytes == nm_bytes_token) {
        const struct nm_node *donor = nm_mutation_donor(mutation, field);
        if (donor != NULL)
            edit.donor = nm_node_bytes(mutation->arena, donor);
    }
    strategy->change_bytes(&edit);
    keep_width(edit.value, field);
    if (nm_span_equal(nm_buffer_span(edit.value), nm_node_bytes(mutation->arena, field)))
        return false;
    nm_mutation_set(mutation, field);
    return true;
}

static double weigh_by_size(const struct nm_node *node, const void *context)
{
    (void)context;
    return nm_node_is_leaf(node) ? (double)NM_MIN(node->bytes.size, 64) + 0.25 : 0;
}

/* Sizes and checksums stay as they were. Tokens stay live, or no test would get past them. */
static void freeze_derived(struct nm_mutation *mutation)
{
    struct nm_step *step = &mutation->test.steps.items[mutation->focus];
    step->root = nm_step_settle(mutation->arena, step);
    mutation->owns_focus = true;
    for (struct nm_node *node = step->root; node != NULL; node = nm_node_walk(step->root, node))
        if (node->type->derived != NULL && (node->type->derived->uses & NM_USES_SESSION) == 0)
            nm_node_pin(node, NM_PIN_VALUE, 0);
}

static bool change_any_bytes(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    if (mutation->focus >= mutation->test.steps.count)
        return false;
    freeze_derived(mutation);
    for (size_t left = nm_rng_one_in(mutation->mutator->rng, 4) ? 2 : 1; left > 0; left--) {
        struct nm_node *field = nm_mutation_pick(mutation, weigh_by_size, NULL);
        if (field == NULL)
            return false;
        if (field->type->kind == NM_INTEGER && field->type->encoding == NM_BITS) {
            change_integer(mutation, field);
            continue;
        }
        struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
        strategy->change_bytes(&edit);
        nm_mutation_set(mutation, field);
    }
    return true;
}

#define CONTENT(name, weight, change)                                                              \
    {                                                                                              \
        name, NM_LEVEL_CONTENT, weight, change_content, .change_bytes = (change)                   \
    }
#define BYTES(name, weight, change)                                                                \
    {                                                                                              \
        name, NM_LEVEL_BYTES, weight, change_any_bytes, .change_bytes = (change)                   \
    }

const struct nm_strategy nm_content_strategies[] = {
    CONTENT("bit-flip", 1, nm_bytes_flip),
    CONTENT("arithmetic", 1, nm_bytes_arithmetic),
    CONTENT("interesting", 1, nm_bytes_interesting),
    CONTENT("dictionary", 3, nm_bytes_dictionary),
    CONTENT("havoc", 4, nm_bytes_havoc),
    CONTENT("splice", 1, nm_bytes_splice),
    CONTENT("troublesome", 4, nm_bytes_troublesome),
    CONTENT("text-number", 1.5, nm_bytes_text_number),
    CONTENT("long-run", 1.5, nm_bytes_long_run),
    CONTENT("token", 3, nm_bytes_token),
    BYTES("bytes-flip", 2, nm_bytes_flip),
    BYTES("bytes-arithmetic", 1, nm_bytes_arithmetic),
    BYTES("bytes-interesting", 1, nm_bytes_interesting),
    BYTES("bytes-dictionary", 2, nm_bytes_dictionary),
    BYTES("bytes-havoc", 4, nm_bytes_havoc),
    BYTES("bytes-long-run", 0.5, nm_bytes_long_run),
    { 0 },
};
