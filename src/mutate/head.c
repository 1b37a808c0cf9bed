/* SPFuzz's Table 1: four changes for each of the four classes of head field. */
#include "mutate/fields.h"

#include <ctype.h>

static double weigh_head(const struct nm_node *node, const void *context)
{
    return nm_node_is_leaf(node) && node->type->head == ((const struct nm_strategy *)context)->head;
}

static bool change_head(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    struct nm_node *field = nm_mutation_pick(mutation, weigh_head, strategy);
    if (field != NULL)
        strategy->change_field(mutation, field);
    return field != NULL;
}

/* Half are near the true length, where a check that is off by one shows. */
static void random_length(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_rng *rng = mutation->mutator->rng;
    int32_t distance = (int32_t)nm_rng_between(rng, 1, nm_rng_one_in(rng, 2) ? 2 : 16);
    if (field->type->derived != NULL && nm_rng_one_in(rng, 2))
        nm_node_pin(field, NM_PIN_DELTA, nm_rng_one_in(rng, 2) ? distance : -distance);
    else
        nm_field_randomise(mutation, field);
}

static void large_length(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_rng *rng = mutation->mutator->rng;
    uint64_t largest = field->type->kind == NM_INTEGER ? nm_type_largest(field->type) : UINT64_MAX;
    if (largest > UINT32_MAX && nm_rng_one_in(rng, 2))
        largest = UINT32_MAX;
    /* Negative when taken as signed, and far from both ends, where a sum may wrap back to safety.
     */
    uint64_t negative = largest - nm_rng_below(rng, largest / 2 + 1);
    const uint64_t large[] = { largest,         largest - nm_rng_below(rng, 16),
                               largest / 2,     negative,
                               largest / 2 + 1, largest >> nm_rng_below(rng, 4) };
    nm_node_set_number(mutation->arena, field, large[nm_rng_below(rng, NM_COUNT(large))]);
}

static void special_marker(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_rng *rng = mutation->mutator->rng;
    if (field->type->kind == NM_INTEGER) {
        unsigned bits = NM_MAX(field->type->bits, 1);
        nm_node_set_number(mutation->arena, field, nm_boundary_integer(rng, bits));
        return;
    }
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    if (nm_rng_one_in(rng, 2))
        nm_bytes_repeat(&edit, 0, field->bytes, (size_t)1 << nm_rng_below(rng, 10));
    else
        nm_bytes_troublesome(&edit);
    nm_mutation_set(mutation, field);
}

static void version_in_range(struct nm_mutation *mutation, struct nm_node *field)
{
    if (field->type->values.count > 1 ||
        (field->type->values.count == 1 && field->type->values.items[0].last > field->number)) {
        nm_field_set_one_of(mutation, field, &field->type->values);
    } else if (field->type->kind == NM_INTEGER) {
        /* With one version described, the range is taken to be those just before it. */
        uint64_t back = nm_rng_between(mutation->mutator->rng, 1, 3);
        nm_node_set_number(mutation->arena, field, field->number - NM_MIN(back, field->number));
    } else {
        struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
        for (size_t i = 0; i < edit.value->size; i++)
            if (isdigit(edit.value->bytes[i]))
                edit.value->bytes[i] = (uint8_t)nm_rng_between(edit.rng, '0', '2');
        nm_mutation_set(mutation, field);
    }
}

static void version_out_of_range(struct nm_mutation *mutation, struct nm_node *field)
{
    if (field->type->kind != NM_INTEGER) {
        struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
        nm_bytes_text_number(&edit);
        nm_mutation_set(mutation, field);
        return;
    }
    struct nm_rng *rng = mutation->mutator->rng;
    uint64_t newest = field->number;
    for (size_t i = 0; i < field->type->values.count; i++)
        newest = NM_MAX(newest, field->type->values.items[i].last);
    uint64_t room = nm_rng_one_in(rng, 2) ? 4 : nm_type_largest(field->type) - newest;
    nm_node_set_number(mutation->arena, field, newest + 1 + nm_rng_below(rng, room));
}

static void command_in_range(struct nm_mutation *mutation, struct nm_node *field)
{
    if (mutation->mutator->commands.count > 0)
        nm_field_set_one_of(mutation, field, &mutation->mutator->commands);
}

static void command_out_of_range(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    if (field->type->kind == NM_INTEGER || nm_rng_one_in(edit.rng, 4)) {
        nm_field_randomise(mutation, field);
        return;
    }
    if (nm_rng_one_in(edit.rng, 4))
        nm_bytes_long_run(&edit);
    else
        nm_bytes_put(&edit, 0, SIZE_MAX, nm_bytes_pick_word(&edit));
    nm_mutation_set(mutation, field);
}

#define HEAD(name, weight, head, change)                                                           \
    {                                                                                              \
        name, NM_LEVEL_HEAD, weight, change_head, head, change                                     \
    }

const struct nm_strategy nm_head_strategies[] = {
    HEAD("length-random", 6, NM_HEAD_LENGTH, random_length),
    HEAD("length-large", 2, NM_HEAD_LENGTH, large_length),
    HEAD("length-zero", 1, NM_HEAD_LENGTH, nm_field_zero),
    HEAD("length-null", 1, NM_HEAD_LENGTH, nm_field_empty),
    HEAD("marker-random", 3, NM_HEAD_MARKER, nm_field_randomise),
    HEAD("marker-special", 4, NM_HEAD_MARKER, special_marker),
    HEAD("marker-zero", 1, NM_HEAD_MARKER, nm_field_zero),
    HEAD("marker-null", 2, NM_HEAD_MARKER, nm_field_empty),
    HEAD("version-in-range", 3, NM_HEAD_VERSION, version_in_range),
    HEAD("version-out-of-range", 3, NM_HEAD_VERSION, version_out_of_range),
    HEAD("version-zero", 1, NM_HEAD_VERSION, nm_field_zero),
    HEAD("version-null", 1, NM_HEAD_VERSION, nm_field_empty),
    HEAD("command-in-range", 5, NM_HEAD_COMMAND, command_in_range),
    HEAD("command-out-of-range", 4, NM_HEAD_COMMAND, command_out_of_range),
    HEAD("command-zero", 0.3, NM_HEAD_COMMAND, nm_field_zero),
    HEAD("command-null", 0.3, NM_HEAD_COMMAND, nm_field_empty),
    { 0 },
};
